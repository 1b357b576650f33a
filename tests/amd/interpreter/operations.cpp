#include "tests/amd/interpreter/operations.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>
#include <numbers>

namespace amdgpu {
namespace {

using L = Lane&;
using Table = std::map<std::string, Operation>;
__extension__ using Wide = unsigned __int128;

#define INTEGER(expression) [](L l) -> uint64_t { return expression; }, nullptr
#define REAL(expression) nullptr, [](L l) -> double { return expression; }

uint64_t carrying(L l, uint64_t value) {
    l.carry = value >> 32;
    return value;
}

uint64_t permute_bytes(L l) {
    const uint64_t bytes = l.a << 32 | l.b;
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; ++i) {
        const unsigned selector = l.c >> (8 * i) & 255;
        const uint64_t byte = selector < 8    ? bytes >> (8 * selector) & 255
                              : selector < 12 ? (bytes >> (16 * (selector - 8) + 15) & 1) * 255
                                              : (selector > 12) * 255;
        result |= byte << (8 * i);
    }
    return result;
}

uint64_t dot(L l, unsigned bits, bool a_signed, bool b_signed) {
    uint64_t sum = l.c;
    for (unsigned shift = 0; shift < 32; shift += bits) {
        const auto element = [&](uint64_t word, bool is_signed) -> uint64_t {
            return is_signed ? sign_extend(word >> shift, bits) : word >> shift & low_bits(bits);
        };
        sum += element(l.a, a_signed) * element(l.b, b_signed);
    }
    return sum;
}

int64_t median(L l) { return std::max(std::min(l.sa(), l.sb()), std::min(std::max(l.sa(), l.sb()), l.sc())); }

void add_integers(Table& table) {
    constexpr unsigned in = Operation::reads_mask, out = Operation::writes_mask;
    table.insert({
        {"mov_b16", {"ww", INTEGER(l.a)}},
        {"mov_b32", {"uu", INTEGER(l.a)}},
        {"mov_b64", {"UU", INTEGER(l.a)}},
        {"cndmask_b16", {"www", INTEGER(l.carry ? l.b : l.a), in}},
        {"cndmask_b32", {"uuu", INTEGER(l.carry ? l.b : l.a), in}},
        {"add_co_u32", {"uuu", INTEGER(carrying(l, l.a + l.b)), out}},
        {"sub_co_u32", {"uuu", INTEGER(carrying(l, l.a - l.b)), out}},
        {"subrev_co_u32", {"uuu", INTEGER(carrying(l, l.b - l.a)), out}},
        {"add_co_ci_u32", {"uuu", INTEGER(carrying(l, l.a + l.b + l.carry)), in | out}},
        {"sub_co_ci_u32", {"uuu", INTEGER(carrying(l, l.a - l.b - l.carry)), in | out}},
        {"subrev_co_ci_u32", {"uuu", INTEGER(carrying(l, l.b - l.a - l.carry)), in | out}},
        {"mad_u64_u32", {"UuuU", INTEGER((l.carry = (Wide{l.a * l.b} + l.c) >> 64, l.a * l.b + l.c)), out}},
        {"mad_i64_i32", {"IiiI", INTEGER((l.carry = false, l.a * l.b + l.c)), out}},
        {"mul_hi_u32", {"uuu", INTEGER(l.a * l.b >> 32)}},
        {"mul_hi_i32", {"iii", INTEGER(l.a * l.b >> 32)}},
        {"mul_u32_u24", {"uuu", INTEGER((l.a & 0xffffff) * (l.b & 0xffffff))}},
        {"mul_i32_i24", {"iii", INTEGER(sign_extend(l.a, 24) * sign_extend(l.b, 24))}},
        {"mul_hi_u32_u24", {"uuu", INTEGER((l.a & 0xffffff) * (l.b & 0xffffff) >> 32)}},
        {"mul_hi_i32_i24", {"iii", INTEGER(sign_extend(l.a, 24) * sign_extend(l.b, 24) >> 32)}},
        {"mad_u32_u24", {"uuuu", INTEGER((l.a & 0xffffff) * (l.b & 0xffffff) + l.c)}},
        {"mad_i32_i24", {"iiii", INTEGER(sign_extend(l.a, 24) * sign_extend(l.b, 24) + l.c)}},
        {"mad_u32_u16", {"uwwu", INTEGER(l.a * l.b + l.c)}},
        {"mad_i32_i16", {"issi", INTEGER(l.a * l.b + l.c)}},
        {"add3_u32", {"uuuu", INTEGER(l.a + l.b + l.c)}},
        {"xad_u32", {"uuuu", INTEGER((l.a ^ l.b) + l.c)}},
        {"lshl_add_u32", {"uuuu", INTEGER((l.a << l.b % 32) + l.c)}},
        {"lshl_add_u64", {"UUuU", INTEGER((l.a << l.b % 8) + l.c)}},
        {"add_lshl_u32", {"uuuu", INTEGER((l.a + l.b) << l.c % 32)}},
        {"lshl_or_b32", {"uuuu", INTEGER(l.a << l.b % 32 | l.c)}},
        {"and_or_b32", {"uuuu", INTEGER((l.a & l.b) | l.c)}},
        {"or3_b32", {"uuuu", INTEGER(l.a | l.b | l.c)}},
        {"xor3_b32", {"uuuu", INTEGER(l.a ^ l.b ^ l.c)}},
        {"xnor_b32", {"uuu", INTEGER(~(l.a ^ l.b))}},
        {"bfi_b32", {"uuuu", INTEGER((l.a & l.b) | (~l.a & l.c))}},
        {"bfm_b32", {"uuu", INTEGER(low_bits(l.a % 32) << l.b % 32)}},
        {"bfe_u32", {"uuuu", INTEGER(l.a >> l.b % 32 & low_bits(l.c % 32))}},
        {"bfe_i32", {"iiuu", INTEGER(sign_extend(l.sa() >> l.b % 32, l.c % 32))}},
        {"alignbit_b32", {"uuuu", INTEGER((l.a << 32 | l.b) >> l.c % 32)}},
        {"alignbyte_b32", {"uuuu", INTEGER((l.a << 32 | l.b) >> (l.c % 4 * 8))}},
        {"perm_b32", {"uuuu", permute_bytes}},
        {"bfrev_b32", {"uu", INTEGER(__builtin_bitreverse32(l.a))}},
        {"bcnt_u32_b32", {"uuu", INTEGER(std::popcount(l.a) + l.b)}},
        {"clz_i32_u32", {"uu", INTEGER(l.a ? 32 - std::bit_width(l.a) : ~0U)}},
        {"ctz_i32_b32", {"uu", INTEGER(l.a ? std::countr_zero(l.a) : -1)}},
        {"cls_i32", {"ui", INTEGER(l.a + 1 > 1 ? 32 - std::bit_width(l.sa() < 0 ? ~l.a : l.a) : ~0U)}},
        {"mbcnt_lo_u32_b32", {"uuu", INTEGER(std::popcount(l.a & low_bits(l.number)) + l.b)}},
        {"mbcnt_hi_u32_b32", {"uuu", INTEGER(std::popcount(l.a << 32 & low_bits(l.number)) + l.b)}},
        {"sad_u32", {"uuuu", INTEGER(std::abs(l.sa() - l.sb()) + l.c)}},
        {"cvt_u32_u16", {"uw", INTEGER(l.a)}},
        {"cvt_i32_i16", {"is", INTEGER(l.a)}},
        {"cvt_pk_u16_u32", {"uuu", INTEGER(std::min<uint64_t>(l.a, 0xffff) | std::min<uint64_t>(l.b, 0xffff) << 16)}},
        {"cvt_pk_i16_i32",
         {"uii", INTEGER((std::clamp<int64_t>(l.sa(), -32768, 32767) & 0xffff) |
                         std::clamp<int64_t>(l.sb(), -32768, 32767) << 16)}},
        {"dot4_u32_u8", {"uuuu", INTEGER(dot(l, 8, false, false))}},
        {"dot4_i32_i8", {"iuui", INTEGER(dot(l, 8, true, true))}},
        {"dot4c_i32_i8", {"iuui", INTEGER(dot(l, 8, true, true)), Operation::accumulates}},
        {"dot4_i32_iu8", {"iuui", INTEGER(dot(l, 8, l.parameter & 1, l.parameter & 2))}},
        {"dot8_u32_u4", {"uuuu", INTEGER(dot(l, 4, false, false))}},
        {"dot8_i32_i4", {"iuui", INTEGER(dot(l, 4, true, true))}},
        {"dot8c_i32_i4", {"iuui", INTEGER(dot(l, 4, true, true)), Operation::accumulates}},
        {"dot8_i32_iu4", {"iuui", INTEGER(dot(l, 4, l.parameter & 1, l.parameter & 2))}},
        {"dot2_u32_u16", {"uuuu", INTEGER(dot(l, 16, false, false))}},
        {"dot2_i32_i16", {"iuui", INTEGER(dot(l, 16, true, true))}},
        {"dot2c_i32_i16", {"iuui", INTEGER(dot(l, 16, true, true)), Operation::accumulates}},
    });
    const std::pair<const char*, char> types[] = {{"u16", 'w'}, {"i16", 's'}, {"u32", 'u'}, {"i32", 'i'}, {"b16", 'w'},
                                                  {"b32", 'u'}, {"b64", 'U'}, {"i64", 'I'}, {"u64", 'U'}};
    // The disassembler never names the combinations that do not exist.
    for (const auto& [type, letter] : types) {
        const unsigned bits = Format{letter}.bits();
        const auto add = [&](const char* stem, unsigned sources, uint64_t (*evaluate)(L), std::nullptr_t) {
            table[format("{}_{}", stem, type)] = {std::string(sources + 1, letter), evaluate, nullptr, 0, bits};
        };
        add("add", 2, INTEGER(l.a + l.b));
        add("sub", 2, INTEGER(l.a - l.b));
        add("subrev", 2, INTEGER(l.b - l.a));
        add("mul_lo", 2, INTEGER(l.a * l.b));
        add("mad", 3, INTEGER(l.a * l.b + l.c));
        add("mad_legacy", 3, INTEGER(l.a * l.b + l.c));
        add("min", 2, INTEGER(std::min(l.sa(), l.sb())));
        add("max", 2, INTEGER(std::max(l.sa(), l.sb())));
        add("min3", 3, INTEGER(std::min({l.sa(), l.sb(), l.sc()})));
        add("max3", 3, INTEGER(std::max({l.sa(), l.sb(), l.sc()})));
        add("med3", 3, INTEGER(median(l)));
        add("minmax", 3, INTEGER(std::max(std::min(l.sa(), l.sb()), l.sc())));
        add("maxmin", 3, INTEGER(std::min(std::max(l.sa(), l.sb()), l.sc())));
        add("not", 1, INTEGER(~l.a));
        add("and", 2, INTEGER(l.a & l.b));
        add("or", 2, INTEGER(l.a | l.b));
        add("xor", 2, INTEGER(l.a ^ l.b));
        const std::string shift{letter, bits == 16 ? 'w' : 'u', letter};
        table[format("lshlrev_{}", type)] = {shift, INTEGER(l.b << l.a % l.parameter), 0, bits};
        table[format("lshrrev_{}", type)] = {shift, INTEGER(l.b >> l.a % l.parameter), 0, bits};
        table[format("ashrrev_{}", type)] = {shift, INTEGER(l.sb() >> l.a % l.parameter), 0, bits};
        for (const auto& [name, orders] : integer_comparisons) {
            Operation& compare = table[format("cmp_{}_{}", name, type)];
            compare = {{'-', letter, letter}, INTEGER(l.carry = order_of(l.a, l.b) & l.parameter), out, orders};
            if (type[0] == 'i')
                compare.integer = [](L l) -> uint64_t { return l.carry = order_of(l.sa(), l.sb()) & l.parameter; };
        }
    }
}

// For floats, `parameter` is the width.

unsigned fraction_bits(L l) { return l.parameter == 16 ? 10 : l.parameter == 32 ? 23 : 52; }
bool is_signalling(L l, uint64_t bits, double value) {
    return std::isnan(value) && !(bits >> (fraction_bits(l) - 1) & 1);
}
int exponent_field(L l, uint64_t bits) {
    return static_cast<int>((bits & low_bits(l.parameter - 1)) >> fraction_bits(l));
}

double smaller(double x, double y) {
    return std::isnan(x) ? y : std::isnan(y) || x < y || (x == y && std::signbit(x)) ? x : y;
}
double larger(double x, double y) { return -smaller(-x, -y); }
double or_nan(bool is_nan, double value) { return is_nan ? std::numeric_limits<double>::quiet_NaN() : value; }
double unless_signalling(L l, double value) {
    return or_nan(l.quiets_nans && (is_signalling(l, l.a, l.x) || is_signalling(l, l.b, l.y)), value);
}
bool any_nan(L l) { return std::isnan(l.x) || std::isnan(l.y) || std::isnan(l.z); }

double fused(L l) {
    if (l.parameter != 32) return std::fma(l.x, l.y, l.z);
    return std::fma(static_cast<float>(l.x), static_cast<float>(l.y), static_cast<float>(l.z));
}

/// The f64 estimates are only promised to about half of the bits.
double estimate(L l, double value) {
    // Newton's iteration cannot round the reciprocal of a fraction of all ones, so that estimate must be right already.
    if (l.parameter != 64 || !std::isnormal(value) || (~l.a & low_bits(52)) == 0) return value;
    return std::bit_cast<double>(std::bit_cast<uint64_t>(value) & ~low_bits(26));
}

/// The sine of a number of revolutions, exact at the quarters.
double sine(double turns) {
    const double near = std::remainder(turns, 1);
    return std::sin(2 * std::numbers::pi * (std::fabs(near) > 0.25 ? std::copysign(0.5, near) - near : near));
}

double fraction(L l) {
    return std::min(l.x - std::floor(l.x), 1 - std::ldexp(1, -1 - static_cast<int>(fraction_bits(l))));
}

uint64_t classify(L l) {
    const bool negative = std::signbit(l.x);
    const unsigned size = l.x == 0 ? 0 : exponent_field(l, l.a) == 0 ? 1 : std::isinf(l.x) ? 3 : 2;
    const unsigned bit = std::isnan(l.x) ? !is_signalling(l, l.a, l.x) : negative ? 5 - size : 6 + size;
    return l.carry = l.b >> bit & 1;
}

/// The first step of a division of z by y: scales x, which is one of them, away from the ends of the range.
/// The mask says that the quotient needs scaling back.
double scale_for_division(L l) {
    const int step = l.parameter == 32 ? 64 : 128;
    const long double least = l.parameter == 32 ? 0x1p-126 : 0x1p-1022;
    const bool tiny_reciprocal = std::fabs(1.0L / l.y) < least;
    const bool tiny_quotient = std::fabs(static_cast<long double>(l.z) / l.y) < least;
    l.carry = false;
    if (l.y == 0 || l.z == 0) return or_nan(true, 0);
    if (exponent_field(l, l.c) - exponent_field(l, l.b) >= (l.parameter == 32 ? 96 : 768)) {
        l.carry = true;
        return l.x == l.y ? std::ldexp(l.x, step) : l.x;
    }
    if (exponent_field(l, l.b) == 0) return std::ldexp(l.x, step);
    l.carry = tiny_quotient;
    if (tiny_reciprocal) return !tiny_quotient || l.x == l.y ? std::ldexp(l.x, -step) : l.x;
    if (tiny_quotient) return l.x == l.z ? std::ldexp(l.x, step) : l.x;
    return exponent_field(l, l.c) <= (l.parameter == 32 ? 23 : 53) ? std::ldexp(l.x, step) : l.x;
}

double fused_and_scaled(L l) {
    if (!l.carry) return fused(l);
    // Rounding to odd first makes the two roundings one.
    const int rounding = std::fegetround();
    const auto sum = [&](int direction) {
        std::fesetround(direction);
        const volatile long double value = std::fma(static_cast<long double>(l.x), l.y, l.z);
        return value;
    };
    const long double below = sum(FE_DOWNWARD), above = sum(FE_UPWARD);
    std::fesetround(rounding);
    const int last_bit = std::numeric_limits<long double>::digits - 1;
    const bool is_odd = std::isnormal(below) && std::fmod(std::ldexp(below, last_bit - std::ilogb(below)), 2) != 0;
    const int step = (l.parameter == 32 ? 64 : 128) * (std::fabs(l.z) >= 2 ? 1 : -1);
    const long double scaled = std::ldexp(is_odd ? below : above, step);
    return l.parameter == 32 ? static_cast<float>(scaled) : static_cast<double>(scaled);
}

double finish_division(L l) {
    if (!std::isfinite(l.y) || !std::isfinite(l.z) || l.y == 0 || l.z == 0) return l.z / l.y;
    const double sign = std::signbit(l.y) != std::signbit(l.z) ? -1 : 1;
    if (exponent_field(l, l.c) - exponent_field(l, l.b) < (l.parameter == 64 ? -1075 : -150)) return sign * 0;
    return sign * (std::isfinite(l.x) ? std::fabs(l.x) : std::numeric_limits<double>::infinity());
}

void add_floats(Table& table, char letter) {
    const unsigned bits = Format{letter}.bits(), flushes = Operation::flushes;
    const char integer = bits == 16 ? 's' : 'i';
    const auto add = [&](const char* stem, unsigned sources, std::nullptr_t, double (*evaluate)(L),
                         unsigned flags = 0) {
        table[format("{}_f{}", stem, bits)] = {std::string(sources + 1, letter), nullptr, evaluate, flags, bits};
    };
    add("add", 2, REAL(l.x + l.y));
    add("sub", 2, REAL(l.x - l.y));
    add("subrev", 2, REAL(l.y - l.x));
    add("mul", 2, REAL(l.x * l.y));
    for (const char* stem : {"fma", "fmaak", "fmamk"}) add(stem, 3, nullptr, fused);
    add("fmac", 3, nullptr, fused, Operation::accumulates);
    add("min", 2, REAL(unless_signalling(l, smaller(l.x, l.y))));
    add("max", 2, REAL(unless_signalling(l, larger(l.x, l.y))));
    add("min3", 3, REAL(smaller(unless_signalling(l, smaller(l.x, l.y)), l.z)));
    add("max3", 3, REAL(larger(unless_signalling(l, larger(l.x, l.y)), l.z)));
    add("minmax", 3, REAL(larger(unless_signalling(l, smaller(l.x, l.y)), l.z)));
    add("maxmin", 3, REAL(smaller(unless_signalling(l, larger(l.x, l.y)), l.z)));
    add("med3", 3,
        REAL(any_nan(l) ? smaller(smaller(l.x, l.y), l.z) : larger(smaller(l.x, l.y), smaller(larger(l.x, l.y), l.z))));
    add("minimum", 2, REAL(or_nan(any_nan(l), smaller(l.x, l.y))));
    add("maximum", 2, REAL(or_nan(any_nan(l), larger(l.x, l.y))));
    add("minimum3", 3, REAL(or_nan(any_nan(l), smaller(smaller(l.x, l.y), l.z))));
    add("maximum3", 3, REAL(or_nan(any_nan(l), larger(larger(l.x, l.y), l.z))));
    add("minimummaximum", 3, REAL(or_nan(any_nan(l), larger(smaller(l.x, l.y), l.z))));
    add("maximumminimum", 3, REAL(or_nan(any_nan(l), smaller(larger(l.x, l.y), l.z))));
    add("trunc", 1, REAL(std::trunc(l.x)));
    add("floor", 1, REAL(std::floor(l.x)));
    add("ceil", 1, REAL(std::ceil(l.x)));
    add("rndne", 1, REAL(std::isinf(l.x) ? l.x : std::copysign(l.x - std::remainder(l.x, 1), l.x)));
    add("fract", 1, nullptr, fraction);
    add("frexp_mant", 1, REAL(std::isfinite(l.x) && l.x != 0 ? std::ldexp(l.x, -1 - std::ilogb(l.x)) : l.x));
    add("rcp", 1, REAL(estimate(l, 1 / l.x)), flushes);
    add("rcp_iflag", 1, REAL(1 / l.x), flushes);
    add("rsq", 1, REAL(estimate(l, 1 / std::sqrt(l.x))), flushes);
    add("sqrt", 1, REAL(estimate(l, std::sqrt(l.x))), flushes);
    add("exp", 1, REAL(std::exp2(l.x)), flushes);
    add("log", 1, REAL(std::log2(l.x)), flushes);
    add("sin", 1, REAL(sine(l.x)));
    add("cos", 1, REAL(sine(0.25 - std::fabs(std::remainder(l.x, 1)))));
    add("div_scale", 3, nullptr, scale_for_division, Operation::writes_mask | Operation::keeps_subnormals);
    add("div_fmas", 3, nullptr, fused_and_scaled, Operation::reads_mask);
    add("div_fixup", 3, nullptr, finish_division);
    table[format("ldexp_f{}", bits)] = {
        {letter, letter, integer},
        REAL(std::ldexp(l.x, l.parameter == 64 ? l.sb() : std::clamp<int64_t>(l.sb(), -400, 400))),
        0,
        bits};
    table[format("frexp_exp_i{}_f{}", bits == 16 ? 16 : 32, bits)] = {
        {integer, letter}, INTEGER(std::isfinite(l.x) && l.x != 0 ? std::ilogb(l.x) + 1 : 0)};
    table[format("cmp_class_f{}", bits)] = {
        {'-', letter, 'u'}, classify, nullptr, Operation::writes_mask | Operation::keeps_subnormals, bits};
    // The encoding's order: each name's place is its set of orders.
    constexpr const char* comparisons[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge", "o",
                                           "u", "nge", "nlg", "ngt", "nle", "neq", "nlt"};
    for (unsigned orders = 0; orders < std::size(comparisons); ++orders) {
        table[format("cmp_{}_f{}", comparisons[orders], bits)] = {
            {'-', letter, letter}, INTEGER(l.carry = order_of(l.x, l.y) & l.parameter), Operation::writes_mask, orders};
    }
}

uint64_t truncate(double value, double lowest, double highest) {
    return std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, lowest, highest));
}

uint64_t halves_toward_zero(L l) {
    const int rounding = std::fegetround();
    std::fesetround(FE_TOWARDZERO);
    const uint64_t halves = half_bits(l.x) | uint64_t{half_bits(l.y)} << 16;
    std::fesetround(rounding);
    return halves;
}

void add_conversions(Table& table) {
    const std::pair<const char*, char> floats[] = {{"f16", 'h'}, {"f32", 'f'}, {"f64", 'd'}};
    for (const auto& [type, letter] : floats) {
        for (const auto& [from, from_letter] : floats)
            table[format("cvt_{}_{}", type, from)] = {{letter, from_letter}, REAL(l.x)};
        table[format("cvt_{}_i32", type)] = {{letter, 'i'}, REAL(l.sa())};
        table[format("cvt_{}_u32", type)] = {{letter, 'u'}, REAL(l.sa())};
        table[format("cvt_i32_{}", type)] = {{'i', letter}, INTEGER(truncate(l.x, -0x1p31, 0x1p31 - 1))};
        table[format("cvt_u32_{}", type)] = {{'u', letter}, INTEGER(truncate(l.x, 0, 0x1p32 - 1))};
    }
    for (const unsigned byte : {0, 1, 2, 3}) {
        table[format("cvt_f32_ubyte{}", byte)] = {"fu", REAL(l.a >> l.parameter & 255), 0, 8 * byte};
    }
    table.insert({
        {"cvt_f16_i16", {"hs", REAL(l.sa())}},
        {"cvt_f16_u16", {"hw", REAL(l.sa())}},
        {"cvt_i16_f16", {"sh", INTEGER(truncate(l.x, -32768, 32767))}},
        {"cvt_u16_f16", {"wh", INTEGER(truncate(l.x, 0, 65535))}},
        {"cvt_hi_f32_f16", {"fu", REAL(half_value(l.a >> 16))}},
        {"cvt_pk_rtz_f16_f32", {"uff", halves_toward_zero}},
        {"pack_b32_f16", {"uhh", INTEGER(l.a | l.b << 16)}},
    });
    // The unfused forms of the older processors.
    for (const std::string stem : {"mad", "madak", "madmk", "mac"}) {
        table[stem + "_f32"] = {"ffff", REAL(static_cast<float>(l.x * l.y) + l.z),
                                Operation::flushes | (stem == "mac" ? Operation::accumulates : 0U), 32};
    }
}

}  // namespace

const Operation* find_operation(const std::string& name) {
    static const Table table = [] {
        Table all;
        add_integers(all);
        for (const char letter : {'h', 'f', 'd'}) add_floats(all, letter);
        add_conversions(all);
        return all;
    }();
    const auto found = table.find(name);
    return found == table.end() ? nullptr : &found->second;
}

}  // namespace amdgpu
