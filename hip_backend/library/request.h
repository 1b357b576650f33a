// What a suspended lane waits for. See codegen/scheduler.h.
#pragma once

namespace zluda::hip {

enum class Request : unsigned { none, turn, shuffle, ballot, warp_sync, barrier, barrier_count, exited };

/// zluda_hip_meet gives the primitive's result in the low half, and these above it.
inline constexpr unsigned long long may_resume = 1ULL << 32, all_exited = 1ULL << 33;

}  // namespace zluda::hip
