// IEEE 754 doubles in integer registers, rounded to nearest, for GPUs that have none. Values are their bits.
#include "ptx/library/device.h"

namespace zluda::ptx {
namespace {

using u128 = unsigned __int128;

constexpr u64 sign_bit = 1ULL << 63, infinite = 0x7ffULL << 52, not_a_number = 0xfff8ULL << 48;

HELPER u64 magnitude(u64 x) { return x & ~sign_bit; }
HELPER bool is_nan(u64 x) { return magnitude(x) > infinite; }
HELPER bool is_infinite(u64 x) { return magnitude(x) == infinite; }

/// A finite number is `digits` times 2^`exponent`. Unless it is zero, bit 52 leads.
struct Parts {
    u64 digits;
    s32 exponent;
};

HELPER Parts parts_of(u64 x) {
    const s32 biased = x >> 52 & 0x7ff;
    const u64 digits = (x & ((1ULL << 52) - 1)) | static_cast<u64>(biased != 0) << 52;
    const s32 shift = __builtin_clzg(digits, 11) - 11;
    return {digits << shift, max(biased, 1) - 1075 - shift};
}

/// Bit 0 remembers whether anything was lost.
template <typename Word>
HELPER Word shift_right(Word value, s32 count) {
    count = min<s32>(count, sizeof(Word) * 8 - 1);
    return value >> count | (value >> count << count != value);
}

/// The bits of `digits` times 2^`exponent` in a format with so many bits of fraction and exponent, without its sign.
HELPER u64 round_to(u64 digits, s32 exponent, s32 fraction_bits, s32 exponent_bits) {
    if (!digits) return 0;
    const s32 spare = __builtin_clzg(digits), highest = (1 << exponent_bits) - 1;
    const s32 biased = exponent + 63 - spare + highest / 2;
    if (biased >= highest) return static_cast<u64>(highest) << fraction_bits;
    const u64 guarded = shift_right(digits << spare, 61 - fraction_bits + max(1 - biased, 0));
    const u64 rounded = (guarded + 1 + (guarded >> 2 & 1)) >> 2;
    return rounded + (static_cast<u64>(max(biased - 1, 0)) << fraction_bits);
}

HELPER u64 round_to_double(u64 digits, s32 exponent) { return round_to(digits, exponent, 52, 11); }

HELPER u64 narrow(u64 x, s32 fraction_bits, s32 exponent_bits) {
    const u64 sign = x >> 63 << (fraction_bits + exponent_bits);
    if (is_nan(x))
        return sign | ((2ULL << exponent_bits) - 1) << (fraction_bits - 1) | (x << 12 >> (64 - fraction_bits));
    const Parts parts = parts_of(x);
    return sign | round_to(parts.digits, parts.exponent, fraction_bits, exponent_bits);
}

}  // namespace

#define SOFT extern "C" [[gnu::noinline]]

SOFT u64 zluda_soft_fma(u64 a, u64 b, u64 c) {
    if (is_nan(a) || is_nan(b) || is_nan(c)) return pick(is_nan(a), a, pick(is_nan(b), b, c)) | 1ULL << 51;
    const u64 sign = (a ^ b) & sign_bit;
    const bool is_zero = !magnitude(a) || !magnitude(b), subtracts = sign != (c & sign_bit);
    if (is_infinite(a) || is_infinite(b))
        return pick(is_zero || (is_infinite(c) && subtracts), not_a_number, sign | infinite);
    if (is_infinite(c)) return c;
    if (is_zero) return pick(!magnitude(c) && subtracts, 0ULL, c);

    // Both terms lead at about bit 125, which leaves room for a carry above and for rounding below.
    const Parts x = parts_of(a), y = parts_of(b), z = parts_of(c);
    const s32 product_exponent = x.exponent + y.exponent - 20;
    const s32 addend_exponent = pick(z.digits != 0, z.exponent - 73, product_exponent);
    const s32 exponent = max(product_exponent, addend_exponent);
    const u128 product = shift_right(static_cast<u128>(x.digits) * y.digits << 20, exponent - product_exponent);
    const u128 addend = shift_right(static_cast<u128>(z.digits) << 73, exponent - addend_exponent);
    const bool flips = subtracts && addend > product;
    const u128 sum = pick(subtracts, pick(flips, addend - product, product - addend), product + addend);
    if (!sum) return 0;
    const s32 excess = 64 - __builtin_clzg(static_cast<u64>(sum >> 64), 64);
    return (sign ^ pick(flips, sign_bit, 0ULL)) |
           round_to_double(static_cast<u64>(shift_right(sum, excess)), exponent + excess);
}

SOFT u64 zluda_soft_divide(u64 a, u64 b) {
    if (is_nan(a) || is_nan(b)) return pick(is_nan(a), a, b) | 1ULL << 51;
    const u64 sign = (a ^ b) & sign_bit;
    if (magnitude(a) == magnitude(b) && (is_infinite(a) || !magnitude(a))) return not_a_number;
    if (is_infinite(a) || !magnitude(b)) return sign | infinite;
    if (is_infinite(b)) return sign;
    const Parts x = parts_of(a), y = parts_of(b);
    u64 quotient = 0, rest = x.digits;
#pragma nounroll
    for (u32 step = 0; step < 58; ++step) {
        quotient = quotient << 1 | (rest >= y.digits);
        rest = (rest - pick(rest >= y.digits, y.digits, 0ULL)) << 1;
    }
    return sign | round_to_double(quotient | (rest != 0), x.exponent - y.exponent - 57);
}

SOFT u64 zluda_soft_sqrt(u64 a) {
    if (is_nan(a)) return a | 1ULL << 51;
    if (!magnitude(a) || a == infinite) return a;
    if (a & sign_bit) return not_a_number;
    const Parts x = parts_of(a);
    // Two bits of the radicand come down from the top of `pending` for each bit of the root.
    const s32 shift = 10 + (x.exponent & 1);
    u64 pending = x.digits << shift, root = 0, rest = 0;
#pragma nounroll
    for (u32 step = 0; step < 58; ++step, pending <<= 2) {
        rest = rest << 2 | pending >> 62;
        const u64 trial = root << 2 | 1;
        root = root << 1 | (rest >= trial);
        rest -= pick(rest >= trial, trial, 0ULL);
    }
    return round_to_double(root | (rest != 0), (x.exponent - shift) / 2 - 26);
}

/// To an integral value. `away` is 0 for never, 1 for always, 2 for nearest with ties to even, 3 with ties away.
SOFT u64 zluda_soft_integral(u64 a, u32 away) {
    const s32 exponent = static_cast<s32>(a >> 52 & 0x7ff) - 1023;
    if (exponent >= 52) return a | static_cast<u64>(is_nan(a)) << 51;
    constexpr u64 one = 0x3ffULL << 52, half = 0x3feULL << 52;
    const u64 unit = pick(exponent < 0, one, 1ULL << (52 - max(exponent, 0)));
    const u64 fraction = pick(exponent < 0, magnitude(a), a & (unit - 1)), middle = pick(exponent < 0, half, unit / 2);
    const bool tie_rises = away == 3 || (exponent >= 0 && (a & unit));
    const bool rises = pick(away < 2, away && fraction, fraction > middle || (fraction == middle && tie_rises));
    return a - fraction + pick(rises, unit, 0ULL);
}

/// 1 if equal, 2 if greater, 4 if less and 8 if unordered: the bits of LLVM's predicates.
SOFT u32 zluda_soft_compare(u64 a, u64 b) {
    const s64 x = pick<s64>(a & sign_bit, -magnitude(a), a), y = pick<s64>(b & sign_bit, -magnitude(b), b);
    return pick(is_nan(a) || is_nan(b), 8, pick(x == y, 1, pick(x > y, 2, 4)));
}

SOFT u64 zluda_soft_from_integer(u64 value, u32 is_signed) {
    const u64 sign = pick(is_signed, value & sign_bit, 0ULL);
    return sign | round_to_double(pick(sign, -value, value), 0);
}

/// Towards zero, for a value in range.
SOFT u64 zluda_soft_to_integer(u64 a) {
    const Parts x = parts_of(a);
    const u64 value = pick(x.exponent >= 0, x.digits << (x.exponent & 63), x.digits >> clamp(-x.exponent, 0, 63));
    return pick(a & sign_bit, -value, value);
}

SOFT u64 zluda_soft_from_float(u32 bits) {
    const u64 sign = static_cast<u64>(bits >> 31) << 63, fraction = bits & 0x7fffff;
    const s32 biased = bits >> 23 & 0xff;
    if (biased == 0xff) return sign | infinite | fraction << 29 | static_cast<u64>(fraction != 0) << 51;
    return sign | round_to_double(fraction | static_cast<u64>(biased != 0) << 23, max(biased, 1) - 150);
}

SOFT u32 zluda_soft_to_float(u64 a) { return narrow(a, 23, 8); }
SOFT u32 zluda_soft_to_half(u64 a) { return narrow(a, 10, 5); }

}  // namespace zluda::ptx
