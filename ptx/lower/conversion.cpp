// cvt
#include <algorithm>
#include <cmath>
#include <utility>

#include "ptx/lower/floats.h"

namespace zluda::ptx {
namespace {

int64_t lowest_of(Type type) { return is_signed(type) ? -(uint64_t{1} << (bits_of(type) - 1)) : 0; }
uint64_t highest_of(Type type) { return ~uint64_t{0} >> (64 - bits_of(type) + is_signed(type)); }

Value clamp_integer(Value value, Type from, Type to) {
    if (lowest_of(to) > lowest_of(from)) value = value.max(lowest_of(to), true);
    if (highest_of(to) < highest_of(from)) value = value.min(highest_of(to), is_signed(from));
    return value.resize(bits_of(to), is_signed(from));
}

Value round_to_integral(Value value, Rounding rounding) {
    constexpr std::string_view names[] = {"roundeven", "trunc", "floor", "ceil"};
    return value.builder().intrinsic(names[static_cast<size_t>(rounding)], {value});
}

Value float_to_integer(Value value, Type to, Rounding rounding) {
    if (rounding != Rounding::zero) value = round_to_integral(value, rounding);
    const uint32_t bits = bits_of(to);
    const Value too_high = value.compares(ir::greater | ir::equal, std::ldexp(1.0, bits - is_signed(to)));
    // Clamped first, so that the conversion is defined for every input.
    const Value raised = value.compares(ir::greater, lowest_of(to)).select(value, lowest_of(to));
    const Value number =
        too_high.select(0, raised).convert(ir::integer(std::max(bits, 32U)), is_signed(to) || bits < 32);
    const uint64_t for_nan = value.bits() == 64 || bits == 64 ? uint64_t{1} << (bits - 1) : 0;
    const Value result = too_high.select(highest_of(to), number.resize(bits));
    return for_nan == (static_cast<uint64_t>(lowest_of(to)) & ~uint64_t{0} >> (64 - bits))
               ? result
               : value.is_nan().select(for_nan, result);
}

Value integer_to_float(Value value, Type from, Type to, Rounding rounding) {
    ir::Builder& builder = value.builder();
    const ir::Type first = to == Type::f64 ? ir::f64 : ir::f32;
    const bool is_exact = value.bits() <= first.size / 2;
    // Whatever an f32 cannot hold exactly is beyond the range of an f16.
    if (is_exact || to == Type::f16 || (rounding == Rounding::nearest && to != Type::bf16)) {
        return narrow(value.resize(std::max(value.bits(), 32U), is_signed(from)).convert(first, is_signed(from)), to,
                      rounding);
    }
    const Value first_rounding = builder.word(static_cast<uint32_t>(to == Type::bf16 ? Rounding::odd : rounding));
    return narrow(builder.library(format("zluda_round_integer_to_f{}", first.size), first,
                                  {value.resize(64, is_signed(from)), builder.word(is_signed(from)), first_rounding}),
                  to, rounding);
}

Value to_tf32(Translator& t, Value value) {
    constexpr uint32_t dropped = 0x1fff, infinity = 0x7f80'0000;
    const Value bits = value.as_integer();
    const Value half_step = t.has("rz") ? bits.like(0) : t.has("rna") ? bits.like(0x1000) : (bits >> 13 & 1) + 0xfff;
    Value size = ((bits & 0x7fff'ffff) + half_step) & ~dropped;
    if (t.has("satfinite")) size = size.min((infinity - 1) & ~dropped);
    return value.is_nan().select(0x7fff'ffff & ~dropped, size | (bits & 0x8000'0000));
}

Value float_to_float(Translator& t, Value value, Type to) {
    const Spelling& spelling = t.spelling();
    Rounding rounding = rounding_of(spelling);
    if (!spelling.which({"rni", "rzi", "rmi", "rpi"}).empty()) {
        value = round_to_integral(value, std::exchange(rounding, Rounding::nearest));
    }
    if (t.has("sat")) value = saturate(value);
    if (t.has("relu")) value = rectify(value);
    if (to == Type::tf32) return to_tf32(t, value);
    if (bits_of(to) == 8) {
        return t.builder.library("zluda_round_to_fp8", ir::i32, {value, t.builder.word(to == Type::e5m2)}).resize(8);
    }
    if (t.has("satfinite")) {
        const double largest = to == Type::f16 ? 65504.0 : 0x1.fep127;
        const Value limit = t.builder.intrinsic("copysign", {value.like(largest), value});
        value = absolute(value).compares(ir::greater, largest).select(limit, value);
    }
    if (to == Type::f64) return value.convert(ir::f64);
    const Value result = narrow(value, to, rounding);
    if (to == Type::f16) return with_canonical_nan(result, to);
    return to == Type::f32 && t.has("ftz") && value.bits() == 64 ? flush(result) : result;
}

Value convert(Translator& t, Value value, Type from, Type to) {
    if (!is_float(from)) {
        if (!is_float(to))
            return t.has("sat") ? clamp_integer(value, from, to) : value.resize(bits_of(to), is_signed(from));
        const Value result = integer_to_float(value, from, to, rounding_of(t.spelling()));
        return t.has("sat") ? saturate(result) : result;
    }
    if (bits_of(from) == 8) {
        value = t.builder.library("zluda_fp8_to_f32", ir::f32, {value.resize(32), t.builder.word(from == Type::e5m2)});
    }
    value = widen(value, from);
    if (t.has("ftz") && value.bits() == 32) value = flush(value);
    return is_float(to) ? float_to_float(t, value, to) : float_to_integer(value, to, rounding_of(t.spelling()));
}

Value pack_saturated(Translator& t) {
    const Value pair =
        ir::join({clamp_integer(t.read(2), Type::s32, t.type()), clamp_integer(t.read(1), Type::s32, t.type())});
    return pair.bits() == 32 ? pair : pair.resize(32) | t.read(3) << pair.bits();
}

}  // namespace

void translate_conversion(Translator& t) {
    if (t.has("pack")) return t.write(pack_saturated(t));
    Values elements = t.operand_count() == 3 ? Values{t.read(2), t.read(1)} : unpack(t.read(1), t.type(1));
    for (Value& element : elements) element = convert(t, element, element_of(t.type(1)), element_of(t.type(0)));
    t.write(pack(elements));
}

}  // namespace zluda::ptx
