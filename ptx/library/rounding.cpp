// Directed rounding, on targets that only round to nearest: find on which side of that result the exact one lies.
#include "ptx/library/device.h"

namespace zluda::ptx {
namespace {

HELPER bool rounds_away(Rounding rounding, bool is_negative) {
    return rounding == pick(is_negative, Rounding::down, Rounding::up);
}

/// `near` is one of the two floats around the exact result, and `error` has the sign of exact - near. NaN means exact.
template <typename Bits, typename Float, typename Error>
HELPER Float correct(Float near, Error error, Rounding rounding) {
    const Bits bits = bit_cast<Bits>(near);
    const bool is_negative = bits >> (8 * sizeof bits - 1);
    const bool too_large = pick(is_negative, error > 0, error < 0), is_inexact = (error > 0) | (error < 0);
    const Bits truncated = bits - too_large;
    return bit_cast<Float>(pick<Bits>(rounding == Rounding::odd, truncated | is_inexact,
                                      truncated + (is_inexact & rounds_away(rounding, is_negative))));
}

template <typename Float>
struct ExactSum {
    Float sum, error;
};

template <typename Float>
HELPER ExactSum<Float> add_exactly(Float a, Float b) {
    const Float sum = a + b;
    const Float b_part = sum - a;
    return {sum, (a - (sum - b_part)) + (b - b_part)};
}

/// A sum that is exactly zero is -0 when rounding down, unless both terms are +0.
template <typename Float>
HELPER Float with_sign_of_zero(Float result, bool is_zero, double a, double b, Rounding rounding) {
    const bool any_negative = (bit_cast<u64>(a) | bit_cast<u64>(b)) >> 63;
    return pick(is_zero & any_negative & (rounding == Rounding::down), static_cast<Float>(-0.0), result);
}

HELPER bool is_finite(double x) { return abs(x) < infinity; }

/// mantissa * 2^exponent, with the mantissa's size in [1, 2) or zero. Arithmetic on these cannot overflow or underflow.
struct Split {
    double mantissa;
    s32 exponent;

    HELPER explicit Split(double x) {
        const bool is_small = abs(x) < 0x1p-1022;
        const u64 bits = bit_cast<u64>(pick(is_small, x * 0x1p64, x));
        exponent = static_cast<s32>(bits >> 52 & 0x7ff) - pick(is_small, 1023 + 64, 1023);
        mantissa = pick(x == 0, 0.0, bit_cast<double>((bits & ~(0x7ffULL << 52)) | 1023ULL << 52));
    }

    /// The number divided by 2^scale. Beyond 2^±300 only its sign and its rank matter.
    HELPER double relative_to(s32 scale) const {
        return mantissa * bit_cast<double>(static_cast<u64>(clamp(exponent - scale, -300, 300) + 1023) << 52);
    }
};

/// For finite inputs, `error` holds unless the result overflowed.
HELPER double finish(double near, double error, bool inputs_are_finite, Rounding rounding) {
    return correct<u64>(near, pick(inputs_are_finite, pick(is_finite(near), error, -near), 0.0), rounding);
}

template <typename Float, typename Bits, u32 precision>
HELPER Float round_integer(u64 value, bool is_signed, Rounding rounding) {
    const bool is_negative = is_signed & (value >> 63);
    const u64 size = pick(is_negative, -value, value);
    const u32 dropped = 64 - precision - min<u32>(__builtin_clzll(size | 1), 64 - precision);
    const u64 kept = size >> dropped << dropped;
    const Float near = static_cast<Float>(kept);
    return correct<Bits>(pick(is_negative, -near, near), pick(kept == size, 0, pick(is_negative, -1, 1)), rounding);
}

}  // namespace

float zluda_round_to_f32(double x, Rounding rounding) {
    const auto near = static_cast<float>(x);
    return correct<u32>(near, x - near, rounding);
}

f16 zluda_round_to_f16(float x, Rounding rounding) {
    const auto near = static_cast<f16>(x);
    return correct<u16>(near, x - static_cast<float>(near), rounding);
}

u32 zluda_round_to_bf16(float x, Rounding rounding) {
    const u32 bits = bit_cast<u32>(x);
    const u32 directed = pick(rounds_away(rounding, bits >> 31), 0xffffU, 0U);
    const u32 bias = pick(rounding == Rounding::nearest, 0x7fff + (bits >> 16 & 1), directed);
    return pick(is_nan(x), 0x7fffU, (bits + bias) >> 16);
}

extern "C" float zluda_round_integer_to_f32(u64 value, u32 is_signed, Rounding rounding) {
    return round_integer<float, u32, 24>(value, is_signed, rounding);
}

extern "C" double zluda_round_integer_to_f64(u64 value, u32 is_signed, Rounding rounding) {
    return round_integer<double, u64, 53>(value, is_signed, rounding);
}

/// For a mode in which the processor reads subnormal numbers as zero.
extern "C" double zluda_widen_by_bits(float x) {
    const u32 bits = bit_cast<u32>(x);
    const double small = static_cast<s32>(bits & 0x7f'ffff) * 0x1p-149;
    return pick((bits & 0x7f80'0000) == 0, pick(bits >> 31, -small, small), static_cast<double>(x));
}

/// For f32 values, so that narrowing the result gives their fma.
extern "C" double zluda_fma_to_odd(double a, double b, double c) {
    const auto exact = add_exactly(a * b, c);
    return correct<u64>(exact.sum, exact.error, Rounding::odd);
}

f16 zluda_fma_f16(f16 a, f16 b, f16 c) {
    const auto exact = add_exactly(static_cast<float>(a) * static_cast<float>(b), static_cast<float>(c));
    return static_cast<f16>(correct<u32>(exact.sum, exact.error, Rounding::odd));
}

float zluda_rounded_add_f32(float a, float b, Rounding rounding) {
    const bool a_is_larger = abs(a) > abs(b);
    const float sum = a + b;
    // After an overflow this is infinite, with the right sign; with an infinite input it is NaN.
    const float error = pick(a_is_larger, b, a) - (sum - pick(a_is_larger, a, b));
    const bool any_negative = (bit_cast<u32>(a) | bit_cast<u32>(b)) >> 31;
    return pick((sum == 0) & any_negative & (rounding == Rounding::down), -0.0F, correct<u32>(sum, error, rounding));
}

float zluda_rounded_fma_f32(float a, float b, float c, Rounding rounding) {
    const double product = static_cast<double>(a) * b;
    const auto exact = add_exactly<double>(product, c);
    const auto near = static_cast<float>(exact.sum);
    // The first term is zero, or larger than the second.
    const float result = correct<u32>(near, (exact.sum - near) + exact.error, rounding);
    return with_sign_of_zero(result, exact.sum == 0, product, c, rounding);
}

/// For a result within a factor of two of `c`, so that their difference is exact, and a `b` too large for underflow.
extern "C" float zluda_rounded_fma_near_addend_f32(float a, float b, float c, Rounding rounding) {
    const float near = fma(a, b, c);
    return correct<u32>(near, fma(a, b, c - near), rounding);
}

// In f64 these are exact, or too far from any f32 to be mistaken for one.
float zluda_rounded_mul_f32(float a, float b, Rounding rounding) {
    return zluda_round_to_f32(static_cast<double>(a) * b, rounding);
}
float zluda_rounded_div_f32(float a, float b, Rounding rounding) {
    return zluda_round_to_f32(static_cast<double>(a) / b, rounding);
}
float zluda_rounded_sqrt_f32(float x, Rounding rounding) { return zluda_round_to_f32(__builtin_sqrt(x), rounding); }

double zluda_rounded_add_f64(double a, double b, Rounding rounding) {
    const bool a_is_larger = abs(a) > abs(b);
    const double sum = a + b;
    const double error = pick(a_is_larger, b, a) - (sum - pick(a_is_larger, a, b));
    return with_sign_of_zero(correct<u64>(sum, error, rounding), sum == 0, a, b, rounding);
}

double zluda_rounded_mul_f64(double a, double b, Rounding rounding) {
    const double near = a * b;
    const Split x(a), y(b);
    const double error = fma(x.mantissa, y.mantissa, -Split(near).relative_to(x.exponent + y.exponent));
    return finish(near, error, is_finite(a) && is_finite(b), rounding);
}

double zluda_rounded_fma_f64(double a, double b, double c, Rounding rounding) {
    const double near = fma(a, b, c);
    const Split x(a), y(b);
    const s32 scale = x.exponent + y.exponent;
    const double high = x.mantissa * y.mantissa, low = fma(x.mantissa, y.mantissa, -high);
    // low + high + c - near, as four parts that do not overlap. The largest that is not zero has the sign.
    const auto c0 = add_exactly(Split(c).relative_to(scale), low), c1 = add_exactly(c0.sum, high);
    const auto d0 = add_exactly(-Split(near).relative_to(scale), c0.error), d1 = add_exactly(d0.sum, c1.error);
    const auto d2 = add_exactly(d1.sum, c1.sum);
    const double error =
        pick(d2.sum != 0, d2.sum, pick(d2.error != 0, d2.error, pick(d1.error != 0, d1.error, d0.error)));
    const double result = finish(near, error, is_finite(a) && is_finite(b) && is_finite(c), rounding);
    return with_sign_of_zero(result, (near == 0) & (error == 0), a * b, c, rounding);
}

double zluda_rounded_div_f64(double a, double b, Rounding rounding) {
    const double near = a / b;
    const Split x(a), y(b);
    const double rest = fma(-Split(near).relative_to(x.exponent - y.exponent), y.mantissa, x.mantissa);
    return finish(near, rest * y.mantissa, is_finite(a) && is_finite(b) && b != 0, rounding);
}

double zluda_rounded_sqrt_f64(double x, Rounding rounding) {
    const double near = __builtin_sqrt(x);
    const Split root(near);
    const double error = fma(-root.mantissa, root.mantissa, Split(x).relative_to(2 * root.exponent));
    return finish(near, error, is_finite(near), rounding);
}

u32 zluda_round_to_fp8(float x, u32 is_e5m2) {
    const u32 dropped = pick(is_e5m2, 21, 20), bias = pick(is_e5m2, 15, 7);
    const float size = min(abs(x), pick(is_e5m2, 57344.0F, 448.0F));
    const u32 bits = bit_cast<u32>(size) - ((127 - bias) << 23);
    const u32 normal = (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    // Next to this number, the last bit of an f32 is worth the smallest subnormal number.
    const float rounder = pick(is_e5m2, 0x1p7F, 0x1p14F);
    const u32 subnormal = bit_cast<u32>(size + rounder) - bit_cast<u32>(rounder);
    const u32 result = pick(size < pick(is_e5m2, 0x1p-14F, 0x1p-6F), subnormal, normal);
    return pick(is_nan(x), 0x7fU, result | (bit_cast<u32>(x) >> 24 & 0x80));
}

float zluda_fp8_to_f32(u32 bits, u32 is_e5m2) {
    const float e4m3 = half_to_float((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 0x1p8F;
    return pick(is_e5m2, half_to_float(bits << 8), pick((bits & 0x7f) == 0x7f, __builtin_nanf(""), e4m3));
}

}  // namespace zluda::ptx
