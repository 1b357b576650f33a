// The approximate functions, without branches.
#include "ptx/library/device.h"
#include "ptx/library/series.h"

namespace zluda::ptx {
namespace {

constexpr float log2_e = 1.44269504F;

/// The coefficients run from the constant term up.
template <typename... Higher>
HELPER float polynomial(float x, float constant, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
        return constant;
    } else {
        return fma(polynomial(x, higher...), x, constant);
    }
}

/// Adding this to a small number rounds it, and leaves the integer in the low bits.
constexpr float rounder = 0x1.8p23F;

HELPER float power_of_two(s32 exponent) { return bit_cast<float>(static_cast<u32>(exponent + 127) << 23); }

struct Angle {
    float rest;  ///< within a quarter turn of 0
    u32 sign;    ///< set after an odd number of half turns
};

HELPER Angle reduce(float x) {
    const float marked = fma(x, 0.318309886F, rounder);
    const float half_turns = marked - rounder;
    const float rest = fma(half_turns, 8.74227766e-8F, fma(half_turns, -3.14159274F, x));
    // Nothing is promised for huge arguments, but the result should stay a sine.
    return {pick(abs(rest) > 1.6F, 0.0F, rest), bit_cast<u32>(marked) << 31};
}

HELPER float with_sign(float value, u32 sign) {
    return bit_cast<float>(bit_cast<u32>(pick(abs(value) > 1, __builtin_copysignf(1, value), value)) ^ sign);
}

}  // namespace

float zluda_flush_f32(float x) {
    const u32 bits = bit_cast<u32>(x);
    return bit_cast<float>(bits & pick(abs(x) < 0x1p-126F, 0x8000'0000U, ~0U));
}

float zluda_saturate_f32(float x) { return clamp(x, 0.0F, 1.0F); }

float zluda_approximate_reciprocal_f32(float x) { return 1 / x; }
float zluda_approximate_sqrt_f32(float x) { return __builtin_sqrtf(x); }
float zluda_approximate_rsqrt_f32(float x) { return 1 / __builtin_sqrtf(x); }
float zluda_divide_full_f32(float a, float b) { return a / b; }
double zluda_approximate_reciprocal_f64(double x) { return 1 / x; }
double zluda_approximate_rsqrt_f64(double x) { return 1 / __builtin_sqrt(x); }

float zluda_divide_approximately_f32(float a, float b) {
    // It multiplies by the reciprocal, which is zero for the largest divisors.
    return a / pick(abs(b) > 0x1p126F, __builtin_copysignf(infinity, b), b);
}

float zluda_approximate_sin_f32(float x) {
    const Angle angle = reduce(x);
    const float r = angle.rest;
    const float series = polynomial(r * r, 1, -1 / 6.0F, 1 / 120.0F, -1 / 5040.0F, 1 / 362880.0F, -1 / 39916800.0F);
    return pick(x == 0, x, with_sign(r * series, angle.sign));
}

float zluda_approximate_cos_f32(float x) {
    const Angle angle = reduce(x);
    const float square = angle.rest * angle.rest;
    return with_sign(
        polynomial(square, 1, -0.5F, 1 / 24.0F, -1 / 720.0F, 1 / 40320.0F, -1 / 3628800.0F, 1 / 479001600.0F),
        angle.sign);
}

float zluda_approximate_ex2_f32(float x) {
    const float limited = pick(x < -160, -160.0F, pick(x > 160, 160.0F, x));
    const float marked = limited + rounder;
    const float fraction = limited - (marked - rounder);
    const s32 whole = static_cast<s32>(bit_cast<u32>(marked) - bit_cast<u32>(rounder));
    const float power = polynomial(fraction, ZLUDA_EX2_SERIES);
    // In two steps, which reach both the subnormal numbers and infinity.
    return power * power_of_two(whole >> 1) * power_of_two(whole - (whole >> 1));
}

float zluda_approximate_lg2_f32(float x) {
    constexpr u32 root_of_half = 0x3f35'04f3;
    const bool is_subnormal = x < 0x1p-126F;
    const u32 bits = bit_cast<u32>(pick(is_subnormal, x * 0x1p24F, x));
    const s32 exponent = static_cast<s32>(bits - root_of_half) >> 23;
    const float mantissa = bit_cast<float>(bits - (static_cast<u32>(exponent) << 23));
    // log(m) = 2 atanh((m - 1) / (m + 1))
    const float t = (mantissa - 1) / (mantissa + 1);
    const float series = polynomial(t * t, 2 * log2_e, 2 * log2_e / 3, 2 * log2_e / 5, 2 * log2_e / 7, 2 * log2_e / 9);
    const float result = fma(t, series, static_cast<float>(exponent - pick(is_subnormal, 24, 0)));
    return pick(x > 0, pick(x == infinity, x, result), pick(x == 0, -infinity, __builtin_nanf("")));
}

float zluda_approximate_tanh_f32(float x) {
    const float near_zero = x * polynomial(x * x, 1, -1 / 3.0F, 2 / 15.0F, -17 / 315.0F, 62 / 2835.0F);
    const float elsewhere =
        1 - 2 * zluda_approximate_reciprocal_f32(zluda_approximate_ex2_f32(abs(x) * (2 * log2_e)) + 1);
    return pick(abs(x) < 0.25F, near_zero, __builtin_copysignf(elsewhere, x));
}

}  // namespace zluda::ptx
