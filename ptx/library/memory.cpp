// mbarrier objects, 128-bit atomics and small copies.
#include "ptx/library/device.h"
#include "ptx/message_header.h"

namespace zluda::ptx {
namespace {

// An mbarrier has, from its lowest bit: pending arrivals, expected arrivals, pending bytes, and in bit 63 its phase.
constexpr u32 count_bits = 20;
constexpr u64 count_mask = (1 << count_bits) - 1, bytes_mask = (1 << 23) - 1, phase_bit = 1ULL << 63;

}  // namespace

extern "C" void zluda_mbarrier_init(u64* barrier, u32 count) {
    __scoped_atomic_store_n(barrier, (count & count_mask) * (count_mask + 2), __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
}

/// Returns the state before.
extern "C" u64 zluda_mbarrier_update(u64* barrier, u32 arrivals, u32 drops, u32 more_bytes) {
    u64 before = __scoped_atomic_load_n(barrier, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
    for (;;) {
        const u64 pending = (before - arrivals) & count_mask, expected = ((before >> count_bits) - drops) & count_mask;
        const u64 bytes = ((before >> 2 * count_bits) + more_bytes) & bytes_mask;
        const bool completes = (pending | bytes) == 0;
        const u64 after = pick(completes, expected, pending) | expected << count_bits | bytes << 2 * count_bits |
                          (pick(completes, ~before, before) & phase_bit);
        if (__scoped_atomic_compare_exchange_n(barrier, &before, after, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED,
                                               __MEMORY_SCOPE_WRKGRP)) {
            return before;
        }
    }
}

extern "C" u32 zluda_mbarrier_pending(u64 state) { return state & count_mask; }

/// Whether the phase of this parity is over.
extern "C" u32 zluda_mbarrier_test(u64* barrier, u32 parity) {
    const bool is_over = __scoped_atomic_load_n(barrier, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_WRKGRP) >> 63 != parity;
    if (!is_over) yield();
    return is_over;
}

/// Few targets have atomics this wide, so they all take one lock. They are atomic only among themselves.
extern "C" void zluda_swap_b128(volatile u64* target, u64* old, u32 compares, u64 expected_low, u64 expected_high,
                                u64 low, u64 high) {
    u32* lock = &reinterpret_cast<MessageHeader*>(hidden_arguments()->messages)->padding;
    // The lock is given back within the round that took it, so lanes that run in step cannot wait for each other.
    for (volatile bool done = false; !done;) {
        if (__scoped_atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE) != 0) continue;
        old[0] = target[0];
        old[1] = target[1];
        if (!compares || (old[0] == expected_low && old[1] == expected_high)) {
            target[0] = low;
            target[1] = high;
        }
        __scoped_atomic_store_n(lock, 0, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
        done = true;
    }
}

/// The handle of a graph's conditional node is the address of its value.
extern "C" void zluda_set_conditional(u64 handle, u32 value) { *reinterpret_cast<GLOBAL u32*>(handle) = value; }

// Volatile keeps LLVM from turning these loops into calls of the C library.
extern "C" void zluda_copy_bytes(volatile u8* to, const u8* from, u32 bytes) {
#pragma nounroll
    for (u32 index = 0; index < bytes; ++index) to[index] = from[index];
}

extern "C" void zluda_zero_words(volatile u64* start, u32 bytes) {
    for (u32 index = 0; index < bytes / 8; ++index) start[index] = 0;
}

}  // namespace zluda::ptx
