// Comparisons and selections.
#include "ptx/lower/comparison.h"

#include "ptx/lower/floats.h"

namespace zluda::ptx {
namespace {

unsigned outcomes_of(const Spelling& spelling) {
    using namespace ir;
    constexpr std::pair<std::string_view, unsigned> relations[] = {
        {"eq", equal},
        {"ne", less | greater},
        {"lt", less},
        {"le", less | equal},
        {"gt", greater},
        {"ge", greater | equal},
        {"lo", less},
        {"ls", less | equal},
        {"hi", greater},
        {"hs", greater | equal},
        {"num", less | equal | greater},
        {"nan", unordered},
    };
    for (const std::string_view modifier : spelling.modifiers) {
        const bool or_unordered = modifier.size() == 3 && modifier.ends_with('u');
        for (const auto& [name, outcomes] : relations) {
            if (name == modifier.substr(0, modifier.size() - or_unordered))
                return outcomes | (or_unordered ? unordered : 0U);
        }
    }
    return 0;
}

/// One truth for each element.
Values compare(Translator& t, Type type) {
    if (!is_float(type)) return {compare_integers(t.spelling(), t.read(1), t.read(2), is_signed(type))};
    const Values a = unpack(t.read(1), type), b = unpack(t.read(2), type);
    const auto prepared = [&](Value value) { return widen(t.has("ftz") ? flush(value) : value, element_of(type)); };
    Values truths;
    for (size_t index = 0; index < a.size(); ++index) {
        truths.push_back(prepared(a[index]).compares(outcomes_of(t.spelling()), prepared(b[index])));
    }
    return truths;
}

Value combine(Translator& t, Value truth) {
    const std::string_view operation = t.spelling().which({"and", "or", "xor"});
    if (operation.empty() != (t.operand_count() == 3))
        t.reject(Status::invalid_ptx, "takes a predicate only with .and, .or or .xor");
    if (operation.empty()) return truth;
    return operation == "and" ? truth & t.read(3) : operation == "or" ? truth | t.read(3) : truth ^ t.read(3);
}

void set_predicates(Translator& t) {
    const Values truths = compare(t, t.type());
    const Value first = combine(t, truths[0]);
    if (t.operand(0).is(Operand::Kind::pair)) t.write_second(combine(t, truths.size() == 2 ? truths[1] : ~truths[0]));
    t.write(first);
}

Value set_value(Translator& t) {
    const Values truths = compare(t, t.type(1));
    const Type element = element_of(t.type());
    const int64_t yes = element == Type::f32    ? 0x3f80'0000
                        : element == Type::f16  ? 0x3c00
                        : element == Type::bf16 ? 0x3f80
                                                : -1;
    Values parts;
    for (const Value truth : truths) {
        parts.push_back(
            combine(t, truth).select(t.builder.constant(ir::integer(bits_of(t.type()) / truths.size()), yes), 0));
    }
    return pack(parts);
}

Value test_class(Translator& t) {
    const Value value = t.read(1);
    if (t.has("notanumber")) return value.is_nan();
    if (t.has("number")) return ~value.is_nan();
    const Value size = absolute(value);
    const double infinity = __builtin_inf();
    if (t.has("infinite")) return size.compares(ir::equal, infinity);
    const Value finite = size.compares(ir::less, infinity);
    if (t.has("finite")) return finite;
    const Value subnormal =
        size.compares(ir::greater, 0) & size.compares(ir::less, value.bits() == 32 ? 0x1p-126 : 0x1p-1022);
    return t.has("subnormal") ? subnormal : finite & ~subnormal;  // zero counts as normal
}

Value select_by_sign(Translator& t) {
    const Value key = t.read(3);
    const Value first = t.type(1) == Type::s32 ? key.above(-1, true)
                                               : (t.has("ftz") ? flush(key) : key).compares(ir::greater | ir::equal, 0);
    return first.select(t.read(1), t.read(2));
}

}  // namespace

Value compare_integers(const Spelling& spelling, Value a, Value b, bool is_signed) {
    switch (outcomes_of(spelling)) {
    case ir::equal: return a.equals(b);
    case ir::less: return a.below(b, is_signed);
    case ir::greater: return a.above(b, is_signed);
    case ir::less | ir::equal: return ~a.above(b, is_signed);
    case ir::greater | ir::equal: return ~a.below(b, is_signed);
    default: return a.differs(b);
    }
}

void translate_comparison(Translator& t) {
    if (t.is("setp")) return set_predicates(t);
    if (t.is("selp")) return t.write(t.read(3).select(t.read(1), t.read(2)));
    t.write(t.is("set") ? set_value(t) : t.is("testp") ? test_class(t) : select_by_sign(t));
}

}  // namespace zluda::ptx
