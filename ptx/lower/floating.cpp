// Float arithmetic. An f16 is computed as one; a bf16 is computed as an f32 and rounded.
#include "ptx/lower/floats.h"

namespace zluda::ptx {
namespace {

Value call_by_size(std::string_view operation, const Values& arguments) {
    const Value first = arguments[0];
    return first.builder().library(format("zluda_{}_f{}", operation, first.bits()), first.type(), arguments);
}

Value approximate(Translator& t, const Values& x) {
    if (t.is("div")) return call_by_size(t.has("full") ? "divide_full" : "divide_approximately", x);
    const std::string_view name = t.is("rcp") ? "reciprocal" : t.spelling().opcode;
    if (x[0].bits() == 16)
        return call_by_size(format("approximate_{}", name), {widen(x[0], Type::f16)}).convert(ir::f16);
    if (x[0].bits() < 64 || !t.has("ftz")) return call_by_size(format("approximate_{}", name), x);
    // These two read and write only the upper word.
    const auto upper_word = [](Value value) { return (value.as_integer() & ~0xffff'ffffLL).as(ir::f64); };
    const Value result = call_by_size(format("approximate_{}", name), {upper_word(x[0])});
    return (x[0].is_nan() | result.is_nan())
        .select(x[0].builder().constant(ir::i64, 0x7fff'ffffLL << 32).as(ir::f64), upper_word(result));
}

Value extreme(Translator& t, Values x) {
    const ir::Type type = x[0].type();
    const std::string name = format("{}imum{}", t.spelling().opcode, t.has("NaN") ? "" : "num");
    for (Value& each : x) each = each.bits() == 16 ? each.convert(ir::f32) : each;
    const auto prepared = [&](Value value) { return t.has("abs") ? absolute(value) : value; };
    Value result = prepared(x[0]);
    for (size_t index = 1; index < x.size(); ++index) result = t.builder.intrinsic(name, {result, prepared(x[index])});
    if (t.has("xorsign")) {
        const Value sign = (x[0].as_integer() ^ x[1].as_integer()).as(ir::f32);
        result = result.is_nan().select(result, t.builder.intrinsic("copysign", {result, sign}));
    }
    return result.convert(type);
}

Value round_directed(Translator& t, Values x, Rounding rounding) {
    std::string_view operation = t.spelling().opcode;
    if (t.is("sub")) x[1] = -x[1];
    if (t.is("rcp")) x.insert(x.begin(), x[0].like(1));
    operation = t.is("sub") ? "add" : t.is("rcp") ? "div" : t.is("mad") ? "fma" : operation;
    x.push_back(t.builder.word(static_cast<uint32_t>(rounding)));
    return call_by_size(format("rounded_{}", operation), x);
}

Value compute(Translator& t, const Values& x, Type type) {
    if (t.has("approx") || t.has("full")) return approximate(t, x);
    if (t.is("min") || t.is("max")) return extreme(t, x);
    if (t.is("abs")) return absolute(x[0]);
    if (t.is("neg")) return -x[0];
    if (t.is("copysign")) return t.builder.intrinsic("copysign", {x[1], x[0]});
    // Rounding to odd first makes the second rounding, to bf16, right.
    const Rounding rounding =
        t.is("fma") && type == Type::bf16 && t.has("rn") ? Rounding::odd : rounding_of(t.spelling());
    if (rounding != Rounding::nearest) return round_directed(t, x, rounding);
    if (t.is("add")) return x[0] + x[1];
    if (t.is("sub")) return x[0] - x[1];
    if (t.is("mul")) return x[0] * x[1];
    if (t.is("div")) return x[0] / x[1];
    if (t.is("rcp")) return x[0].like(1) / x[0];
    if (t.is("sqrt")) return t.builder.intrinsic("sqrt", x);
    return type == Type::f16 ? call_by_size("fma", x) : t.builder.intrinsic("fma", x);
}

Value compute_element(Translator& t, const Values& inputs) {
    const Type type = element_of(t.type());
    const bool is_mixed = t.spelling().types.size() == 2;
    Values x;
    for (Value input : inputs) {
        if (input.bits() == 16 && (is_mixed || type == Type::bf16)) input = widen(input, is_mixed ? t.type(1) : type);
        x.push_back(t.has("ftz") ? flush(input) : input);
    }
    Value result = compute(t, x, type);
    if (t.has("ftz")) result = flush(result);
    if (t.has("sat")) result = saturate(result);
    if (t.has("relu")) result = rectify(result);
    if (t.has("oob")) {
        constexpr uint32_t out_of_bounds_nan = 0x7ff7;
        const auto is_marked = [](Value input) { return (input.as_integer() & 0x7fff).equals(out_of_bounds_nan); };
        result = (is_marked(inputs[0]) | is_marked(inputs[1])).select(0, result);
    }
    if (type == Type::bf16) return narrow(result, type, rounding_of(t.spelling()));
    const bool promises_canonical_nan = t.has("NaN") || t.has("relu");
    if (!promises_canonical_nan) return result;
    if (type == Type::f16) return with_canonical_nan(result, type);
    return result.is_nan().select(t.builder.word(0x7fff'ffff).as(ir::f32), result);
}

}  // namespace

void translate_floating(Translator& t) {
    std::vector<Values> inputs(describe(t.type()).elements);
    for (size_t index = 1; index < t.operand_count(); ++index) {
        const Values elements = unpack(t.read(index), t.type());
        for (size_t element = 0; element < elements.size(); ++element) inputs[element].push_back(elements[element]);
    }
    Values results;
    for (const Values& each : inputs) results.push_back(compute_element(t, each));
    t.write(pack(results));
}

}  // namespace zluda::ptx
