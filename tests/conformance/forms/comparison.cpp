// Comparison and predication.
#include <cmath>

#include "tests/conformance/forms/rounding.h"

namespace conformance {
namespace {

using In = const Inputs&;

enum Order : uint8_t { less = 1, equal = 2, greater = 4, unordered = 8 };

struct Comparison {
    std::string_view name;
    unsigned orders;
};

constexpr Comparison comparisons[] = {
    {"eq", equal}, {"ne", less | greater}, {"lt", less}, {"le", less | equal}, {"gt", greater}, {"ge", greater | equal},
};

unsigned order_of(const Type& type, In in, bool ftz = false) {
    const auto value = [&](uint64_t bits) {
        return type.is_float() ? Modifiers{.ftz = ftz}.input(type, bits) : static_cast<Real>(type.integer(bits));
    };
    const Real a = value(in.a), b = value(in.b);
    return a < b ? less : a == b ? equal : a > b ? greater : unordered;
}

FORM_FAMILY(comparisons) {
    const auto add_setp = [&](std::string_view comparison, unsigned orders, const std::string& name, bool ftz = false) {
        const Type t = type_named(name);
        family.add(format("setp.{}{}.{}", comparison, ftz ? ".ftz" : "", name), "pred " + repeated(name, 2),
                   [=](In in) { return (order_of(t, in, ftz) & orders) != 0; });
    };
    for (const auto& [comparison, orders] : comparisons) {
        for (const char* name : {"s16", "u16", "s32", "u32", "s64", "u64"}) add_setp(comparison, orders, name);
        for (const char* name : {"f16", "f32", "f64"}) {
            add_setp(comparison, orders, name);
            add_setp(format("{}u", comparison), orders | unordered, name);
        }
        add_setp(comparison, orders, "f32", true);
    }
    for (const char* name : {"f16", "f32", "f64"}) {
        add_setp("num", less | equal | greater, name);
        add_setp("nan", unordered, name);
    }
    add_setp("lo", less, "u32");
    add_setp("ls", less | equal, "u32");
    add_setp("hi", greater, "u64");
    add_setp("hs", greater | equal, "u16");
    add_setp("eq", equal, "b64");
    add_setp("ne", less | greater, "b16");
    for (const std::string name : {"s32", "u64", "f32", "f64"}) {
        const Type t = type_named(name);
        const auto is_less = [=](In in) { return order_of(t, in) == less; };
        const std::string inputs = repeated(name, 2), types = "pred " + inputs + "pred";
        family.add("setp.lt.and." + name, types, [=](In in) { return is_less(in) && in.c; });
        family.add(format("setp.lt.or.{} d, a, b, !c;", name), types, [=](In in) { return is_less(in) || !in.c; });
        family.add(format("setp.lt.xor.{} p|d, a, b, c;", name), types, [=](In in) { return !is_less(in) ^ in.c; });
        family.add("set.lt.u32." + name, "u32 " + inputs, [=](In in) { return is_less(in) ? 0xffffffff : 0; });
        family.add("set.lt.and.f32." + name, "f32 " + inputs + "pred",
                   [=](In in) { return is_less(in) && in.c ? 0x3f800000 : 0; });
    }
    family.add("mov.b32 d, a; @c add.u32 d, d, b;", "u32 u32 u32 pred", [](In in) { return in.a + in.c * in.b; });
    family.add("mov.b32 d, a; @!c mov.b32 d, b;", "u32 u32 u32 pred", [](In in) { return in.c ? in.a : in.b; });
}

}  // namespace
}  // namespace conformance
