// Barriers for a part of the block, which the hardware lacks. They are written over the primitives, as a loop that
// waits. Every thread that cannot go on is counted somewhere, so the loop can tell when it would never end.
#include "hip_backend/library/wave.h"
#include "ptx/library/faults.h"

namespace zluda::hip {

u32 block_size(u32 dimension) asm("zluda.block_size");

namespace {

constexpr u32 polls_between_deadlock_checks = 64;

/// A barrier's word. Arrivals are counted in whole warps, as PTX says, and those who wait one by one.
struct Phase {
    u64 arrived : 11, waiting : 11, trues : 11, last_trues : 11, number : 20;

    HELPER Phase completed() const { return {0, 0, 0, trues, number + 1ULL}; }
};

HELPER u32 block_threads() { return block_size(0) * block_size(1) * block_size(2); }

template <typename Word>
HELPER Word load(LDS Word& word) {
    return __scoped_atomic_load_n(&word, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_WRKGRP);
}

HELPER void add(LDS u32& counter, u32 amount) {
    __scoped_atomic_fetch_add(&counter, amount, __ATOMIC_RELEASE, __MEMORY_SCOPE_WRKGRP);
}

HELPER Phase read(u32 barrier) { return ptx::bit_cast<Phase>(load(barrier_state().named[barrier])); }

/// If the word is no longer `seen`, it is left alone and `seen` is updated.
HELPER bool replace(u32 barrier, u64& seen, Phase next) {
    return __scoped_atomic_compare_exchange_n(&barrier_state().named[barrier], &seen, ptx::bit_cast<u64>(next), false,
                                              __ATOMIC_ACQ_REL, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
}

/// Returns the number of the phase that the warp has arrived in.
HELPER u32 arrive(u32 barrier, u32 threads, u32 truth, bool waits) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    const u32 lanes = ptx::ballot(whole_warp, 1), leader = __builtin_ctz(lanes);
    const u32 trues = __builtin_popcount(ptx::ballot(whole_warp, truth));
    auto seen = ptx::bit_cast<u64>(read(barrier));
    while (lane() == leader) {
        Phase next = ptx::bit_cast<Phase>(seen);
        next.arrived += 32;
        next.waiting += pick(waits, __builtin_popcount(lanes), 0);
        next.trues += trues;
        if (next.arrived >= pick(threads, threads, block_threads())) next = next.completed();
        if (replace(barrier, seen, next)) break;
    }
    return ptx::shuffle(whole_warp, ptx::bit_cast<Phase>(seen).number, leader);
}

/// The words are read twice, since a warp that moves from one barrier to another could be counted at both.
HELPER bool is_deadlocked() {
    u32 stopped = load(barrier_state().exited) + load(barrier_state().at_block_barrier), changes = 0;
#pragma nounroll
    for (u32 index = 0; index < 2 * named_barriers; ++index) {
        const Phase phase = read(index % named_barriers);
        const u32 number = phase.number;
        stopped += pick<u32>(index < named_barriers, phase.waiting, 0);
        changes += pick(index < named_barriers, -number, number);
    }
    return stopped == block_threads() && changes == 0;
}

/// A barrier that has all the threads that are left is complete, whatever its count.
HELPER bool has_everyone(Phase phase) { return phase.waiting + load(barrier_state().exited) == block_threads(); }

/// Each wave at a named barrier comes to this by itself, and their end releases those at the block's.
HELPER void end_in_deadlock() {
    add(barrier_state().is_deadlocked, 1);
    ptx::record_fault(ptx::Fault::deadlock);
    zluda_hip_abort();
}

}  // namespace

extern "C" {

void zluda_hip_clear_named_barriers() {
    for (u32 barrier = 0; barrier < named_barriers; ++barrier) barrier_state().named[barrier] = 0;
    barrier_state().exited = barrier_state().at_block_barrier = barrier_state().is_deadlocked = 0;
    zluda_hip_barrier(0, 0);
}

/// Shows the compiler where a named barrier waits.
void zluda_hip_mark_barrier() {}

void zluda_hip_count_exit() { add(barrier_state().exited, 1); }
void zluda_hip_enter_block_barrier() { add(barrier_state().at_block_barrier, 1); }

/// No thread goes on while another still counts as waiting.
void zluda_hip_leave_block_barrier() {
    if (load(barrier_state().is_deadlocked)) zluda_hip_abort();
    add(barrier_state().at_block_barrier, ~0U);
    ptx::barrier(0, 0);
}

void zluda_hip_named_arrive(u32 barrier, u32 threads) { arrive(barrier, threads, 0, false); }

u32 zluda_hip_named_count(u32 barrier, u32 threads, u32 truth) {
    const u32 phase = arrive(barrier, threads, truth, true);
    Phase now = read(barrier);
    for (u32 polls = 1; now.number == phase; now = read(barrier), ++polls) {
        const bool is_stuck = polls % polls_between_deadlock_checks == 0 && is_deadlocked();
        // Read anew, so that it is no older than what made the block look stuck.
        const Phase latest = read(barrier);
        auto seen = ptx::bit_cast<u64>(latest);
        if (latest.number == phase && has_everyone(latest)) {
            replace(barrier, seen, latest.completed());
        } else if (latest.number == phase && is_stuck) {
            end_in_deadlock();
        }
        ptx::yield();
    }
    warp_sync(whole_warp);
    return now.last_trues;
}

void zluda_hip_named_barrier(u32 barrier, u32 threads) { zluda_hip_named_count(barrier, threads, 0); }

}  // extern "C"
}  // namespace zluda::hip
