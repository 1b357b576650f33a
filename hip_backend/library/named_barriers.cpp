// Barriers for a part of the block, which the hardware lacks. They are written over the primitives, as a loop that
// waits.
#include "hip_backend/library/wave.h"

namespace zluda::hip {
namespace {

/// A barrier's word. Threads are counted in whole warps, as PTX says.
struct Phase {
    u64 arrived : 11, trues : 11, last_trues : 11, number : 31;
};

HELPER Phase read(u32 barrier) {
    return ptx::bit_cast<Phase>(
        __scoped_atomic_load_n(&barrier_state().named[barrier], __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP));
}

/// Returns the number of the phase that the warp has arrived in.
HELPER u32 arrive(u32 barrier, u32 threads, u32 truth) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    const u32 leader = __builtin_ctz(ptx::ballot(whole_warp, 1));
    const u32 trues = __builtin_popcount(ptx::ballot(whole_warp, truth));
    auto seen = ptx::bit_cast<u64>(read(barrier));
    while (lane() == leader) {
        Phase next = ptx::bit_cast<Phase>(seen);
        next.arrived += 32;
        next.trues += trues;
        if (next.arrived >= threads) next = {0, 0, next.trues, next.number + 1ULL};
        if (__scoped_atomic_compare_exchange_n(&barrier_state().named[barrier], &seen, ptx::bit_cast<u64>(next), false,
                                               __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP)) {
            break;
        }
    }
    return ptx::shuffle(whole_warp, ptx::bit_cast<Phase>(seen).number, leader);
}

}  // namespace

extern "C" {

void zluda_hip_clear_named_barriers() {
    for (u32 barrier = 0; barrier < named_barriers; ++barrier) barrier_state().named[barrier] = 0;
    zluda_hip_barrier(0, 0);
}

void zluda_hip_named_arrive(u32 barrier, u32 threads) { arrive(barrier, threads, 0); }

u32 zluda_hip_named_count(u32 barrier, u32 threads, u32 truth) {
    const u32 phase = arrive(barrier, threads, truth);
    Phase now = read(barrier);
    for (; now.number == phase; now = read(barrier)) ptx::yield();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    warp_sync(whole_warp);
    return now.last_trues;
}

void zluda_hip_named_barrier(u32 barrier, u32 threads) { zluda_hip_named_count(barrier, threads, 0); }

}  // extern "C"
}  // namespace zluda::hip
