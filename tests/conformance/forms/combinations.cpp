// The less common combinations of modifiers and types, of instructions whose common forms the other files test.
#include <algorithm>
#include <cmath>
#include <span>

#include "tests/conformance/forms/rounding.h"

namespace conformance {
namespace {

using In = const Inputs&;

struct Relation {
    std::string_view name;
    bool less, equal, greater, unordered = false;
};

/// Two for all types, four more for numbers, and then eight for floats.
constexpr Relation relations[] = {
    {"eq", false, true, false},        {"ne", true, false, true},          {"lt", true, false, false},
    {"le", true, true, false},         {"gt", false, false, true},         {"ge", false, true, true},
    {"equ", false, true, false, true}, {"neu", true, false, true, true},   {"ltu", true, false, false, true},
    {"leu", true, true, false, true},  {"gtu", false, false, true, true},  {"geu", false, true, true, true},
    {"num", true, true, true},         {"nan", false, false, false, true},
};

constexpr Relation unsigned_relations[] = {
    {"lo", true, false, false}, {"ls", true, true, false}, {"hi", false, false, true}, {"hs", false, true, true}};

void add_set(Family& family, const Relation& relation, const Type& from, const Type& to, unsigned turn) {
    constexpr const char* combinations[] = {".and", ".or", ".xor"};
    const Modifiers m{.ftz = (from.name == "f32" || from.name.starts_with("f16")) && to.name != "bf16" && turn % 2};
    const auto truth = [=](In in, unsigned element) {
        const auto value = [&](uint64_t bits) {
            bits = bits >> 16 * element & from.mask();
            return from.is_float() ? m.input(from, bits) : static_cast<Real>(from.integer(bits));
        };
        const Real a = value(in.a), b = value(in.b);
        const bool holds = a < b    ? relation.less
                           : a == b ? relation.equal
                           : a > b  ? relation.greater
                                    : relation.unordered;
        return turn % 3 == 0 ? holds && in.c : turn % 3 == 1 ? holds || in.c : holds != (in.c != 0);
    };
    const std::string modifiers = format("{}{}{}", relation.name, combinations[turn % 3], m.flags());
    const std::string inputs = repeated(from.name, 2) + "pred";
    const uint64_t yes = to.is_float() ? to.encode(1) : to.mask() >> 16 * (from.elements - 1);
    family.add(format("set.{}.{}.{}", modifiers, to.name, from.name), format("{} {}", to.name, inputs),
               [=](In in) { return truth(in, 0) * yes | (from.elements == 2 && truth(in, 1) ? yes << 16 : 0); });
    if (from.elements == 1)
        family.add(format("setp.{}.{}", modifiers, from.name), "pred " + inputs, [=](In in) { return truth(in, 0); });
}

FORM_FAMILY(combined_comparisons) {
    family.target = "sm_90";
    unsigned turn = 0;
    for (const std::string name :
         {"b16", "b32", "b64", "s16", "s64", "u16", "u32", "f16", "bf16", "f16x2", "bf16x2", "f32", "f64"}) {
        const Type& from = type_named(name);
        const std::vector<std::string> results = from.elements == 2 ? std::vector<std::string>{"s32", name}
                                                 : from.is_float() && from.bits == 16
                                                     ? std::vector<std::string>{"u16", "s32", name}
                                                     : std::vector<std::string>{"s32", "f32", "f16", "bf16", "u32"};
        for (size_t index = 0; index < (from.is_float() ? 14 : name[0] == 'b' ? 2 : 6); ++index, ++turn) {
            add_set(family, relations[index], from, type_named(results[turn / 2 % results.size()]), turn);
        }
    }
    for (const Relation& relation : relations) {
        add_set(family, relation, type_named(in_turn(turn, {"f16", "f32"})), type_named("bf16"), turn);
        add_set(family, relation, type_named("f32"), type_named(in_turn(turn, {"u32", "s32", "f32", "f16"})), turn);
        ++turn;
    }
    for (const Relation& relation : unsigned_relations)
        add_set(family, relation, type_named("u64"), type_named("u32"), turn++);
    for (const char* result : {"u32", "f32"})
        add_set(family, relations[turn % 2], type_named("b64"), type_named(result), turn);
}

FORM_FAMILY(rare_combinations) {
    family.target = "sm_90";
    const Type single = type_named("f32"), brain = type_named("bf16"), real = type_named("f64");
    for (const Modifiers m : all_modifiers(true, false, false)) {
        family.add(format("fma{}.bf16", m.text()), repeated("bf16", 4), [=](In in) {
            return m.result(brain, [&] { return std::fma(brain.real(in.a), brain.real(in.b), brain.real(in.c)); });
        });
        family.add(format("rcp{}.ftz.f64", m.text()), "f64 f64", [=](In in) {
            const Modifiers flushing{m.rounding, true};
            return flushing.result(real, [&] { return 1 / flushing.input(real, in.a); });
        });
        family.add(format("cvt{}.ftz.bf16.f32", m.text()), "bf16 f32",
                   [=](In in) { return brain.encode(single.real(single.flush(in.a)), m.rounding); });
    }
    family.add("cvt.rn.ftz.f32.s8", "f32 b16", [=](In in) { return single.encode(type_named("s8").integer(in.a)); });
    family.add("cvt.rzi.sat.u32.f64", "u32 f64", [=](In in) -> uint64_t {
        return real.is_nan(in.a) ? 0x8000'0000
                                 : static_cast<uint64_t>(std::clamp<Real>(real.real(in.a), 0, UINT32_MAX));
    });
    for (const char* name : {"b16", "b32"})
        family.add(format("shr.{}", name), repeated(name, 2) + "count",
                   [](In in) { return in.b < 32 ? in.a >> in.b : 0; });
    family.add("cvt.ftz.f32.bf16", "f32 bf16", [=](In in) { return single.flush(in.a << 16); });
    family.add("cvt.rzi.sat.s32.f32", "s32 f32", [=](In in) -> uint64_t {
        return single.is_nan(in.a) ? 0
                                   : static_cast<int64_t>(std::clamp<Real>(single.real(in.a), INT32_MIN, INT32_MAX));
    });
    family.add("vshr.u32.u32.u32.sat.clamp.min", "u32 u32 count u32",
               [](In in) { return std::min(in.a >> std::min<uint64_t>(in.b, 32), in.c); });
    family.add("vshr.u32.u32.u32.wrap.max", "u32 u32 count u32",
               [](In in) { return std::max(in.a >> in.b % 32, in.c); });
    family.add("vabsdiff.u32.u32.u32.min", repeated("u32", 4),
               [](In in) { return std::min(std::max(in.a, in.b) - std::min(in.a, in.b), in.c); });
    for (const Relation& relation : std::span(relations, 6)) {
        const auto holds = [=](uint64_t a, uint64_t b) -> uint64_t {
            return a < b ? relation.less : a == b ? relation.equal : relation.greater;
        };
        family.add(format("vset.u32.u32.{}.{}", relation.name, relation.equal ? "min" : "max"), "u32 u32 u32 count",
                   [=](In in) {
                       return relation.equal ? std::min(holds(in.a, in.b), in.c) : std::max(holds(in.a, in.b), in.c);
                   });
        family.add(format("vset2.u32.u32.{}", relation.name), repeated("u32", 4),
                   [=](In in) { return holds(in.a >> 16, in.b >> 16) << 16 | holds(in.a & 0xffff, in.b & 0xffff); });
    }
    // The product of two unsigned words does not fit in a signed 64-bit number.
    const Type word = type_named("s32");
    family.add("vmad.s32.u32.u32.sat.shr15 d, a, b, -c;", repeated("u32", 4),
               [=](In in) { return word.saturate((Wide{in.a} * in.b - word.integer(in.c)) >> 15); });
    family.add("vmad.s32.u32.u32.sat.shr7 d, -a, b, c;", repeated("u32", 4),
               [=](In in) { return word.saturate((word.integer(in.c) - Wide{in.a} * in.b) >> 7); });
    family.add("vmad.u32.u32.u32.shr15 d, a.h0, b.h0, c;", repeated("u32", 4),
               [](In in) { return ((in.a & 0xffff) * (in.b & 0xffff) + in.c) >> 15; });
    family.add("membar.proxy.alias; setp.gt.u32 p, lane, 31; @p brkpt; mov.b32 d, a;", "b32 b32",
               [](In in) { return in.a; });

    family.declarations = ".const .u32 known = 17;\n";
    const std::string constant = "cvta.const.u64 x, known; selp.b64 x, x, generic_global_slot, a; ";
    family.add(constant + "isspacep.const d, x;", "pred pred", [](In in) { return in.a; });
    const std::string parameter = "mov.u64 y, slots_; cvta.param.u64 x, y; ";
    family.add(parameter + "selp.b64 x, x, generic_local_slot, a; isspacep.param d, x;", "pred pred",
               [](In in) { return in.a; });
    family.add(parameter + "ld.u64 y, [x]; sub.u64 d, generic_global_slot, y;", "u64",
               [](In in) { return 32 * in.thread; });
}

FORM_FAMILY(call_targets) {
    family.declarations = R"(
.func (.reg .b32 out) increment(.reg .b32 in) { add.u32 out, in, 1; }
.func (.reg .b32 out) invert(.reg .b32 in) { not.b32 out, in; ret.uni; }
.func (.reg .b32 out) successor(.reg .b32 in);
.alias successor, increment;
.func (.reg .b32 out) sum_of(.reg .b32 count, .param .align 4 .b8 rest[]) {
    .reg .b32 other;
    ld.param.b32 out, [rest]; ld.param.b32 other, [rest+8]; mad.lo.u32 out, other, count, out;
}
.global .u64 table[2] = {increment, invert};
)";
    const auto chosen = [](In in) { return in.b ? ~in.a : in.a + 1; };
    const std::string choose = "mov.u64 x, increment; @b mov.u64 x, invert; ";
    family.add(choose + "either: .calltargets increment, invert; call (d), x, (a), either;", "u32 u32 pred", chosen);
    family.add(choose + "call (d), x, (a), table;", "u32 u32 pred", chosen);
    family.add("call (d), successor, (a);", "u32 u32", [](In in) { return in.a + 1; });
    family.add(
        "{ .param .align 4 .b8 more[12]; st.param.b32 [more], a; st.param.b32 [more+8], b; call (d), sum_of, (3, "
        "more); }",
        "u32 u32 u32", [](In in) { return in.a + 3 * in.b; });
}

}  // namespace
}  // namespace conformance
