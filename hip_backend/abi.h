// What the HIP runtime and the AMDGPU code generator agree on. The target's library includes it too.
//
// A kernel has one argument: its PTX parameters, padded to 16 bytes, and then `Arguments`.
// LDS holds static shared memory from address 0, then dynamic shared memory, then `BarrierState` if it is needed.
#pragma once

#include "ptx/hidden_arguments.h"

namespace zluda::hip {

struct Arguments {
    ptx::HiddenArguments hidden;
    unsigned barrier_state;    ///< its address in LDS
    unsigned stack_limit;      ///< the scratch address above which recursion and alloca fail
    unsigned cycles_per_tick;  ///< of the 100 MHz reference clock, from which %clock is derived
    unsigned padding;
};

constexpr unsigned arguments_offset(unsigned parameter_bytes) { return (parameter_bytes + 15) / 16 * 16; }

inline constexpr unsigned named_barriers = 16;

struct BarrierState {
    unsigned long long named[named_barriers];
    unsigned exited, at_block_barrier, is_deadlocked;  ///< threads, counted only in kernels with named barriers
    unsigned true_count;                               ///< only its growth matters, so it needs no start value
};

/// The most shared memory that stays in LDS.
inline constexpr unsigned lds_shared_bytes = 64 * 1024 - 256;

/// Bits of CompiledKernel::target_flags.
inline constexpr unsigned uses_barrier_state = 1, grows_stack = 2;

/// The meaning of a backend::Variant.
struct Form {
    bool in_parts = false;   ///< the grid takes several launches, so block ids have an offset
    bool spills = false;     ///< shared memory is in global memory; it implies `in_parts`
    unsigned block[3] = {};  ///< the only shape that it runs, or zeros

    static constexpr Form of(unsigned long long variant) {
        const auto size = [&](unsigned axis) { return static_cast<unsigned>(variant >> (16 + 16 * axis) & 0xffff); };
        return {(variant & 1) != 0, (variant & 2) != 0, {size(0), size(1), size(2)}};
    }
    constexpr unsigned long long variant() const {
        unsigned long long bits = (in_parts ? 1 : 0) | (spills ? 2 : 0);
        for (unsigned axis = 0; axis < 3; ++axis) bits |= (0ULL + block[axis]) << (16 + 16 * axis);
        return bits;
    }
};

/// Words of TargetName::features.
inline constexpr const char* always_schedule_feature = "schedule-lanes";
inline constexpr const char* device_atomics_feature = "device-atomics";

}  // namespace zluda::hip
