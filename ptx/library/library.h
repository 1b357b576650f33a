// The functions of the device library that a target may want to override, because it has an instruction for them.
// Each is defined here portably, over the primitives. A `Rounding` is a constant at every call.
#pragma once

#include "ptx/library/rounding.h"

namespace zluda::ptx {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using s32 = int;
using s64 = long long;
using f16 = _Float16;

extern "C" {

/// A subnormal number becomes a zero of its sign.
float zluda_flush_f32(float x);
/// Into [0, 1], with NaN as 0.
float zluda_saturate_f32(float x);
f16 zluda_fma_f16(f16 a, f16 b, f16 c);

// The .approx and .full forms, within the manual's bounds. They keep subnormal numbers; .ftz is applied around them.
float zluda_approximate_reciprocal_f32(float x);
float zluda_approximate_sqrt_f32(float x);
float zluda_approximate_rsqrt_f32(float x);
float zluda_approximate_sin_f32(float x);
float zluda_approximate_cos_f32(float x);
float zluda_approximate_lg2_f32(float x);
float zluda_approximate_ex2_f32(float x);
float zluda_approximate_tanh_f32(float x);
float zluda_divide_approximately_f32(float a, float b);
float zluda_divide_full_f32(float a, float b);
double zluda_approximate_reciprocal_f64(double x);
double zluda_approximate_rsqrt_f64(double x);

// Rounding other than to nearest.
float zluda_rounded_add_f32(float a, float b, Rounding rounding);
float zluda_rounded_mul_f32(float a, float b, Rounding rounding);
float zluda_rounded_fma_f32(float a, float b, float c, Rounding rounding);
float zluda_rounded_div_f32(float a, float b, Rounding rounding);
float zluda_rounded_sqrt_f32(float x, Rounding rounding);
double zluda_rounded_add_f64(double a, double b, Rounding rounding);
double zluda_rounded_mul_f64(double a, double b, Rounding rounding);
double zluda_rounded_fma_f64(double a, double b, double c, Rounding rounding);
double zluda_rounded_div_f64(double a, double b, Rounding rounding);
double zluda_rounded_sqrt_f64(double x, Rounding rounding);
float zluda_round_to_f32(double x, Rounding rounding);
f16 zluda_round_to_f16(float x, Rounding rounding);
/// Also to nearest. Returns the bits, with 0x7fff for NaN.
u32 zluda_round_to_bf16(float x, Rounding rounding);

/// To nearest, saturating at the largest finite number.
u32 zluda_round_to_fp8(float x, u32 is_e5m2);
float zluda_fp8_to_f32(u32 bits, u32 is_e5m2);

u64 zluda_multiply_high_u64(u64 a, u64 b);
/// dp4a, and dp2a on the low two bytes of `b`. The signs are constants.
u32 zluda_dot4(u32 a, u32 b, u32 sum, u32 a_is_signed, u32 b_is_signed);
u32 zluda_dot2(u32 a, u32 b, u32 sum, u32 a_is_signed, u32 b_is_signed);

/// The members that hold the caller's value. The second gives 0 unless that is all of them.
u32 zluda_match_any(u32 members, u32 value);
u32 zluda_match_all(u32 members, u32 value);
u32 zluda_reduce_add(u32 members, u32 value);
u32 zluda_reduce_and(u32 members, u32 value);
u32 zluda_reduce_or(u32 members, u32 value);
u32 zluda_reduce_xor(u32 members, u32 value);
u32 zluda_reduce_min_u32(u32 members, u32 value);
u32 zluda_reduce_max_u32(u32 members, u32 value);
u32 zluda_reduce_min_s32(u32 members, u32 value);
u32 zluda_reduce_max_s32(u32 members, u32 value);

// mma.m16n8k<K> on a whole warp, with the registers of each fragment in an array: sums[4] += a[2 or 4] * b[1 or 2].
// Every other mma and wmma is made of these. `variant` is a constant: bits 0 and 1 say that A and B are signed or e5m2;
// for b1 it is 1 for xor; for f64 it is a Rounding.
// X(kind, K, type of a sum, type of a word, words of B)
#define ZLUDA_MMA_FUNCTIONS(X) \
    X(f16, 8, float, u32, 1)   \
    X(f16, 16, float, u32, 2)  \
    X(bf16, 8, float, u32, 1)  \
    X(bf16, 16, float, u32, 2) \
    X(tf32, 4, float, u32, 1)  \
    X(tf32, 8, float, u32, 2)  \
    X(fp8, 16, float, u32, 1)  \
    X(fp8, 32, float, u32, 2)  \
    X(i8, 16, u32, u32, 1)     \
    X(i8, 32, u32, u32, 2)     \
    X(i4, 32, u32, u32, 1)     \
    X(i4, 64, u32, u32, 2)     \
    X(b1, 128, u32, u32, 1)    \
    X(b1, 256, u32, u32, 2)    \
    X(f64, 4, double, u64, 1)  \
    X(f64, 8, double, u64, 2)
#define X(kind, k, Sum, Word, words) void zluda_mma_##kind##_k##k(Sum* sums, const Word* a, const Word* b, u32 variant);
ZLUDA_MMA_FUNCTIONS(X)
#undef X
}

}  // namespace zluda::ptx
