// What the device library is written with: the primitives of ptx/lower/primitives.h, and a few helpers.
// It must define no variables, tables or string constants, which clang would put in an address space of its target.
#pragma once

#include "ptx/hidden_arguments.h"
#include "ptx/library/library.h"

/// A helper. It is inlined when the library is built.
#define HELPER [[gnu::always_inline]] inline
#define GLOBAL __attribute__((address_space(1)))

namespace zluda::ptx {

u32 thread_id(u32 dimension) asm("zluda.thread_id");
u32 block_id(u32 dimension) asm("zluda.block_id");
u32 thread_index() asm("zluda.thread_index");
const HiddenArguments __attribute__((address_space(4))) * hidden_arguments() asm("zluda.hidden_arguments");
u32 shuffle(u32 members, u32 value, u32 source) asm("zluda.shuffle");
u32 ballot(u32 members, u32 truth) asm("zluda.ballot");
void barrier(u32 number, u32 threads) asm("zluda.barrier");
void yield() asm("zluda.yield");
[[noreturn]] void abort_launch() asm("zluda.abort");

extern "C" [[noreturn]] void zluda_trap();

constexpr u32 whole_warp = ~0U;
HELPER u32 lane() { return thread_index() % 32; }

template <typename To, typename From>
HELPER To bit_cast(From value) {
    return __builtin_bit_cast(To, value);
}

/// Both values are computed, so that this is a select and not a branch.
template <typename T>
HELPER T pick(bool condition, T if_true, T if_false) {
    return condition ? if_true : if_false;
}

template <typename T>
HELPER T min(T a, T b) {
    return pick(a < b, a, b);
}
template <typename T>
HELPER T max(T a, T b) {
    return pick(a > b, a, b);
}
/// A NaN becomes `low`.
template <typename T>
HELPER T clamp(T value, T low, T high) {
    return min(max(value, low), high);
}

HELPER float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
HELPER double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
HELPER float abs(float x) { return __builtin_fabsf(x); }
HELPER double abs(double x) { return __builtin_fabs(x); }
HELPER bool is_nan(float x) { return __builtin_isunordered(x, x); }
HELPER float half_to_float(u32 bits) { return bit_cast<f16>(static_cast<u16>(bits)); }

/// `bits` bits of `word` from `first`, extended.
HELPER s32 field(u32 word, u32 first, u32 bits, bool is_signed) {
    const u32 at_top = word << (32 - bits - first);
    return pick<s32>(is_signed, static_cast<s32>(at_top) >> (32 - bits), at_top >> (32 - bits));
}

constexpr float infinity = __builtin_inff();

}  // namespace zluda::ptx
