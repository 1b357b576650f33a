#include "ptx/lower/floats.h"

namespace zluda::ptx {

Rounding rounding_of(const Spelling& spelling) {
    const std::string_view mode = spelling.which({"rz", "rm", "rp", "rzi", "rmi", "rpi"});
    if (mode.empty()) return Rounding::nearest;
    return mode[1] == 'z' ? Rounding::zero : mode[1] == 'm' ? Rounding::down : Rounding::up;
}

Values unpack(Value value, Type type) {
    if (!is_packed(type)) return {value};
    Values elements = ir::split(value, 2);
    for (Value& element : elements) element = element.as(ir_type_of(element_of(type)));
    return elements;
}

Value pack(const Values& elements) { return elements.size() == 1 ? elements[0] : ir::join(elements); }

Value widen(Value value, Type type) {
    if (type == Type::bf16) return (value.resize(32) << 16).as(ir::f32);
    return type == Type::f16 ? value.convert(ir::f32) : value;
}

Value narrow(Value value, Type type, Rounding rounding) {
    ir::Builder& builder = value.builder();
    if (value.type() == ir_type_of(type)) return value;
    if (value.bits() == 64 && type != Type::f32) return narrow(narrow(value, Type::f32, Rounding::odd), type, rounding);
    if (type != Type::bf16 && rounding == Rounding::nearest) return value.convert(ir_type_of(type));
    const Values arguments{value, builder.word(static_cast<uint32_t>(rounding))};
    if (type == Type::bf16) return builder.library("zluda_round_to_bf16", ir::i32, arguments).resize(16);
    return builder.library(type == Type::f16 ? "zluda_round_to_f16" : "zluda_round_to_f32", ir_type_of(type),
                           arguments);
}

Value flush(Value value) {
    if (value.bits() == 32) return value.builder().library("zluda_flush_f32", ir::f32, {value});
    const Value bits = value.as_integer();
    const uint64_t sign = uint64_t{1} << (bits.bits() - 1), exponent = bits.bits() == 16 ? 0x7c00 : 0x7ffULL << 52;
    return (bits & exponent).equals(0).select(bits & sign, bits).as(value.type());
}

Value saturate(Value value) {
    if (value.bits() == 32) return value.builder().library("zluda_saturate_f32", ir::f32, {value});
    const Value positive = value.compares(ir::greater, 0).select(value, 0);
    return positive.compares(ir::less, 1).select(positive, 1);
}

Value rectify(Value value) { return value.compares(ir::less | ir::equal, 0).select(0, value); }

Value with_canonical_nan(Value value, Type type) {
    const Value bits = value.as_integer();
    return (bits & 0x7fff).above(type == Type::f16 ? 0x7c00 : 0x7f80).select(0x7fff, bits).as(value.type());
}

Value absolute(Value value) { return value.builder().intrinsic("fabs", {value}); }

}  // namespace zluda::ptx
