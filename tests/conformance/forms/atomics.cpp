// atom and red.
#include "tests/conformance/forms/atomics.h"

#include <algorithm>

#include "tests/conformance/forms/rounding.h"

namespace conformance {

using In = const Inputs&;

std::vector<Atomic> all_atomics() {
    std::vector<Atomic> all;
    for (const char* name : {"b32", "b64"}) {
        all.push_back({"and", name, [](In in) { return in.a & in.b; }});
        all.push_back({"or", name, [](In in) { return in.a | in.b; }});
        all.push_back({"xor", name, [](In in) { return in.a ^ in.b; }});
        all.push_back({"exch", name, [](In in) { return in.b; }});
    }
    for (const char* name : {"b16", "b32", "b64"}) {
        all.push_back({"cas", name, [](In in) { return in.a == in.b ? in.c : in.a; }});
    }
    for (const char* name : {"u32", "s32", "u64", "s64"}) {
        const Type t = type_named(name);
        if (t.name != "s64") all.push_back({"add", name, [](In in) { return in.a + in.b; }});
        all.push_back({"min", name, [=](In in) { return std::min(t.integer(in.a), t.integer(in.b)); }});
        all.push_back({"max", name, [=](In in) { return std::max(t.integer(in.a), t.integer(in.b)); }});
    }
    all.push_back({"inc", "u32", [](In in) { return in.a >= in.b ? 0 : in.a + 1; }});
    all.push_back({"dec", "u32", [](In in) { return in.a == 0 || in.a > in.b ? in.b : in.a - 1; }});
    for (const char* name : {"f16", "f16x2", "bf16", "bf16x2", "f32", "f64"}) {
        const Type t = type_named(name);
        all.push_back({t.bits == 16 ? "add.noftz" : "add", name, elementwise(t, [=](In in) {
                           const auto sum = [&](Modifiers m) {
                               return m.result(t, [&] { return m.input(t, in.a) + m.input(t, in.b); }).bits;
                           };
                           // Whether f32 is flushed depends on the state space and on the implementation.
                           return Expected::either(sum({}), sum({.ftz = t.bits == 32}));
                       })});
    }
    return all;
}

std::vector<Atomic> narrow_extremes() {
    std::vector<Atomic> all;
    for (const char* name : {"f16", "f16x2", "bf16", "bf16x2"}) {
        const Type t = type_named(name);
        for (const int sign : {-1, 1}) {
            all.push_back({sign < 0 ? "min" : "max", name,
                           elementwise(
                               t,
                               [=](In in) {
                                   const Real a = sign * t.real(in.a), b = sign * t.real(in.b);
                                   const uint64_t chosen = t.is_nan(in.a) || b > a ? in.b : in.a;
                                   return Expected::either(chosen, a == b ? in.b : chosen);
                               })});
        }
    }
    return all;
}

namespace {

struct Place {
    const char* space;
    const char* address;
};

/// `qualifiers` may ask for a cache hint.
void add_scalar(Family& family, const Atomic& atomic, std::string_view opcode, const std::string& qualifiers,
                const Place& place) {
    const unsigned bits = atomic.bits();
    const bool has_hint = qualifiers.ends_with("hint");
    const std::string address = format("[{}+{}]", place.address, bits / 8);
    const std::string start = format("{}st{}.b{} {}, a; {}{}{}.{}.{}", has_hint ? make_policy : "", place.space, bits,
                                     address, opcode, place.space, qualifiers, atomic.operation, atomic.type);
    const std::string rest = format("{}, b{}; ld{}.b{} d, {};", address,
                                    atomic.operation == "cas" ? ", c"
                                    : has_hint                ? ", w"
                                                              : "",
                                    place.space, bits, address);
    // A wrong old value spoils the result too.
    family.add(opcode == "red" ? start + " " + rest
                               : format("{{ .reg .b{0} old; {1} old, {2} xor.b{0} old, old, a; xor.b{0} d, d, old; }}",
                                        bits, start, rest),
               repeated(atomic.type, 4), atomic.update);
}

FORM_FAMILY(atomics) {
    family.target = "sm_90";
    unsigned turn = 0;
    for (const Atomic& atomic : all_atomics()) {
        for (const Place& place : {Place{".global", "global_slot"},
                                   {".shared", "shared_slot"},
                                   {"", "generic_global_slot"},
                                   {"", "generic_shared_slot"}}) {
            add_scalar(family, atomic, "atom",
                       in_turn(turn++, {"", ".relaxed.gpu", ".acquire.cta", ".release.sys", ".acq_rel.gpu"}), place);
            if (atomic.is_reduction() && *place.space) add_scalar(family, atomic, "red", "", place);
        }
    }
}

FORM_FAMILY(qualified_atomics) {
    family.target = "sm_90";
    for (const Atomic& atomic : all_atomics()) {
        constexpr std::string_view samples[] = {"xor.b64", "cas.b32", "add.s32",
                                                "max.u64", "inc.u32", "add.noftz.f16x2"};
        if (std::ranges::count(samples, atomic.operation + "." + atomic.type) == 0) continue;
        for (const char* opcode : {"atom", "red"}) {
            if (*opcode == 'r' && !atomic.is_reduction()) continue;
            add_scalar(family, atomic, opcode, ".relaxed.cta", {".shared::cta", "shared_slot"});
            add_scalar(family, atomic, opcode, ".release.cluster", {".shared::cluster", "shared_slot"});
            if (!atomic.is_reduction()) continue;
            add_scalar(family, atomic, opcode, ".gpu.L2::cache_hint", {".global", "global_slot"});
            add_scalar(family, atomic, opcode, ".sys", {"", "generic_global_slot"});
        }
    }
}

/// The last element is a in memory and b in the operand.
void add_vector(Family& family, const Atomic& atomic, bool returns, unsigned turn) {
    const unsigned bits = atomic.bits(), count = 2U << turn % (bits == 16 ? 3 : 2);
    const bool has_hint = turn % 3 == 0;
    std::string others, results;
    for (unsigned index = 1; index < count; ++index) {
        others += "c, ";
        results += format("old{}, ", index);
    }
    const std::string order =
        returns ? in_turn(turn, {"relaxed", "acquire", "release", "acq_rel"}) : in_turn(turn, {"relaxed", "release"});
    const std::string last = format("[global_slot+{}]", (count - 1) * bits / 8);
    family.add(format("{{ .reg .b{0} old<8>; {1}st.global.b{0} {2}, a; mov.b{0} old0, a; ", bits, make_policy, last) +
                   format("{}.{}.{}.global.{}{}{}.v{}.{} {}[global_slot], {{{}b}}{}; ", returns ? "atom" : "red", order,
                          in_turn(turn, {"cta", "cluster", "gpu", "sys"}), atomic.operation,
                          atomic.operation.starts_with('m') ? ".noftz" : "", has_hint ? ".L2::cache_hint" : "", count,
                          atomic.type, returns ? "{" + results + "old0}, " : "", others, has_hint ? ", w" : "") +
                   format("ld.global.b{0} d, {1}; xor.b{0} old0, old0, a; xor.b{0} d, d, old0; }}", bits, last),
               repeated(atomic.type, 4), atomic.update);
}

FORM_FAMILY(vector_atomics) {
    family.target = "sm_90";
    std::vector<Atomic> all = narrow_extremes();
    for (const Atomic& atomic : all_atomics()) {
        if (atomic.operation == "add.noftz") all.push_back(atomic);
        if (atomic.type == "f32") all.insert(all.end(), 4, atomic);
    }
    for (unsigned turn = 0; turn < all.size(); ++turn) {
        for (const bool returns : {false, true}) add_vector(family, all[turn], returns, turn);
    }
}

FORM_FAMILY(wide_atomics) {
    family.target = "sm_90";
    const auto wide = [&](const std::string& space, const std::string& body, const Reference& reference) {
        family.add(
            format("{{ .reg .b128 m, n, o; mov.b128 m, {{a, b}}; mov.b128 n, {{c, e}}; st.{0}.b128 [{0}_slot], m; {1} "
                   "mov.b128 {{x, y}}, o; ld.relaxed.gpu.{0}.b128 o, [{0}_slot]; mov.b128 {{z, w}}, o; "
                   "sub.u64 x, x, y; sub.u64 z, z, w; mad.lo.u64 d, x, 3, z; }}",
                   space, body),
            repeated("b64", 5), reference);
    };
    const auto replaced = [](In in) { return 3 * (in.a - in.b) + in.c - in.e; };
    wide("global", format("{}atom.acquire.sys.global.exch.L2::cache_hint.b128 o, [global_slot], n, w;", make_policy),
         replaced);
    for (const char* qualifiers : {"relaxed.cta.shared", "release.cluster.shared::cluster", "acq_rel.gpu.shared::cta"})
        wide("shared", format("atom.{}.exch.b128 o, [shared_slot], n;", qualifiers), replaced);
    wide("global", "atom.cas.b128 o, [generic_global_slot], m, n;", replaced);
    wide("global", "mov.b128 m, {a, a}; atom.global.cas.b128 o, [global_slot], m, n;",
         [=](In in) { return in.a == in.b ? replaced(in) : 4 * (in.a - in.b); });
}

}  // namespace
}  // namespace conformance
