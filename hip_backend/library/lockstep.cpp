// The primitives, where all the lanes that take part are running the same instruction.
#include "hip_backend/library/wave.h"
#include "ptx/message_header.h"

namespace zluda::hip {

u32 move_within_row(u32 old, u32 value, u32 control, u32 rows, u32 banks, bool zero) asm("llvm.amdgcn.update.dpp.i32");

namespace {

/// Lane i reads lane i ^ distance without going through LDS, where DPP has a pattern for that.
template <u32 distance = 1>
HELPER u32 read_partner(u32 value, u32 source) {
    if constexpr (distance < 16) {
        constexpr u32 in_quad = distance | (distance ^ 1) << 2 | (distance ^ 2) << 4 | (distance ^ 3) << 6;
        constexpr u32 row_xmask = 0x160;
        if ((source ^ lane()) != distance || (distance >= 4 && generation() < 10))
            return read_partner<2 * distance>(value, source);
        return move_within_row(0, value, distance < 4 ? in_quad : row_xmask + distance, 15, 15, true);
    } else {
        return read_lane(value, source);
    }
}

}  // namespace

extern "C" {

u32 zluda_hip_shuffle(u32 /*members*/, u32 value, u32 source) { return read_lane(value, source); }

/// For a source that differs from the lane in constant bits.
u32 zluda_hip_butterfly(u32 /*members*/, u32 value, u32 distance) { return read_partner(value, lane() ^ distance); }

u32 zluda_hip_ballot(u32 members, u32 truth) { return warp_ballot(truth) & members; }

u32 zluda_hip_active_lanes() { return warp_ballot(true); }

void zluda_hip_warp_sync(u32 /*members*/) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

/// For the whole block. The hardware does not wait for waves that have ended.
void zluda_hip_barrier(u32 /*number*/, u32 /*threads*/) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

u32 zluda_hip_barrier_count(u32 /*number*/, u32 /*threads*/, u32 truth) {
    LDS u32* counter = &barrier_state().true_count;
    const u32 own = __builtin_popcount(warp_ballot(truth));
    const u32 before = *static_cast<volatile LDS u32*>(counter);
    zluda_hip_barrier(0, 0);
    if (is_first_running_lane()) __scoped_atomic_fetch_add(counter, own, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
    zluda_hip_barrier(0, 0);
    return *static_cast<volatile LDS u32*>(counter) - before;
}

/// `s_trap` would end the whole process, so a fault ends just its wave, and the waves that wait end themselves.
/// The compiler must think that this returns, or it would move it behind the loop in which other lanes wait.
void zluda_hip_abort() { asm volatile("s_endpgm" ::: "memory"); }

void zluda_hip_yield() {
    __builtin_amdgcn_s_sleep(1);
    if (!has_messages()) return;
    auto* fault =
        reinterpret_cast<GLOBAL u32*>(arguments().hidden.messages + __builtin_offsetof(ptx::MessageHeader, fault));
    if (__builtin_amdgcn_readfirstlane(__scoped_atomic_load_n(fault, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)))
        zluda_hip_abort();
}

void zluda_hip_check_stack(u32 top) {
    if (top <= arguments().stack_limit) return;
    auto* header = reinterpret_cast<GLOBAL ptx::MessageHeader*>(arguments().hidden.messages);
    header->fault = ptx::Fault::stack_overflow;
    header->faulting_grid_id = arguments().hidden.grid_id;
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
    zluda_hip_abort();
}

// The shader's cycle counter has only 20 bits on some processors, so both come from the 100 MHz reference clock.
u64 zluda_hip_clock() { return __builtin_readsteadycounter() * arguments().cycles_per_tick; }
u64 zluda_hip_time() { return __builtin_readsteadycounter() * 10; }

}  // extern "C"
}  // namespace zluda::hip
