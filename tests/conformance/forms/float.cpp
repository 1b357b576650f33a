// Floating-point arithmetic, exact and approximate.
#include <cmath>
#include <numbers>

#include "tests/conformance/forms/rounding.h"

namespace conformance {
namespace {

using In = const Inputs&;

struct Operation {
    const char* opcode;
    unsigned inputs;
    Real (*evaluate)(Real a, Real b, Real c);
};

constexpr Operation add{"add", 2, [](Real a, Real b, Real) { return a + b; }};
constexpr Operation sub{"sub", 2, [](Real a, Real b, Real) { return a - b; }};
constexpr Operation mul{"mul", 2, [](Real a, Real b, Real) { return a * b; }};
constexpr Operation fused{"fma", 3, [](Real a, Real b, Real c) { return std::fma(a, b, c); }};
constexpr Operation mad{"mad", 3, fused.evaluate};
constexpr Operation divide{"div", 2, [](Real a, Real b, Real) { return a / b; }};
constexpr Operation reciprocal{"rcp", 1, [](Real a, Real, Real) { return 1 / a; }};
constexpr Operation root{"sqrt", 1, [](Real a, Real, Real) { return std::sqrt(a); }};

void add_rounded(Family& family, const Operation& operation, const Type& t, const std::vector<Modifiers>& all) {
    for (const Modifiers m : all) {
        family.add(format("{}{}.{}", operation.opcode, m.text(), t.name), repeated(t.name, operation.inputs + 1),
                   elementwise(t, [=](In in) {
                       const Real a = m.input(t, in.a), b = m.input(t, in.b), c = m.input(t, in.c);
                       return m.result(t, [&] { return operation.evaluate(a, b, c); });
                   }));
    }
}

uint64_t extreme(const Type& type, uint64_t a, uint64_t b, bool maximum, bool keep_nan) {
    if (type.is_nan(a) || type.is_nan(b)) return keep_nan ? type.nan() : type.is_nan(a) ? b : a;
    const bool less = type.real(a) == type.real(b) ? a > b : type.real(a) < type.real(b);
    return less == maximum ? b : a;
}

void add_signs_and_extremes(Family& family, const Type& t, bool has_ftz) {
    for (const Modifiers m : all_modifiers(false, has_ftz, false)) {
        const auto input = [=](uint64_t value) { return m.ftz ? t.flush(value) : value; };
        family.add(format("abs{}.{}", m.flags(), t.name), repeated(t.name, 2),
                   elementwise(t, [=](In in) { return input(in.a) & ~t.sign_bit(); }));
        family.add(format("neg{}.{}", m.flags(), t.name), repeated(t.name, 2),
                   elementwise(t, [=](In in) { return input(in.a) ^ t.sign_bit(); }));
        for (const bool maximum : {false, true}) {
            for (const bool keep_nan : {false, true}) {
                if (keep_nan && t.bits == 64) continue;
                family.add(format("{}{}{}.{}", maximum ? "max" : "min", m.flags(), keep_nan ? ".NaN" : "", t.name),
                           repeated(t.name, 3), elementwise(t, [=](In in) {
                               return extreme(t, input(in.a), input(in.b), maximum, keep_nan);
                           }));
            }
        }
    }
}

FORM_FAMILY(float_arithmetic) {
    for (const std::string name : {"f32", "f64"}) {
        const Type& t = type_named(name);
        const bool single = t.bits == 32;
        for (const Operation& operation : {add, sub, mul, fused}) {
            add_rounded(family, operation, t, all_modifiers(true, single, single));
        }
        add_rounded(family, mad, t, all_modifiers(true, false, false));
        for (const Operation& operation : {divide, reciprocal, root}) {
            add_rounded(family, operation, t, all_modifiers(true, single, false));
        }
        add_signs_and_extremes(family, t, single);
        family.add("add." + name, repeated(name, 3),
                   [=](In in) { return t.round([&] { return t.real(in.a) + t.real(in.b); }, Rounding::rn); });
        // An explicit rounding forbids fusing the two.
        family.add(format("mul.rn.{0} d, a, b; add.rn.{0} d, d, c;", name), repeated(name, 4), [=](In in) {
            const uint64_t product = t.round([&] { return t.real(in.a) * t.real(in.b); }, Rounding::rn);
            return t.round([&] { return t.real(product) + t.real(in.c); }, Rounding::rn);
        });
        family.add("copysign." + name, repeated(name, 3),
                   [=](In in) { return (in.a & t.sign_bit()) | (in.b & ~t.sign_bit()); });
        const auto test = [&](const char* property, const Reference& reference) {
            family.add(format("testp.{}.{}", property, name), "pred " + name, reference);
        };
        test("finite", [=](In in) { return std::isfinite(t.real(in.a)); });
        test("infinite", [=](In in) { return std::isinf(t.real(in.a)); });
        test("number", [=](In in) { return !t.is_nan(in.a); });
        test("notanumber", [=](In in) { return t.is_nan(in.a); });
        test("normal", [=](In in) { return std::isfinite(t.real(in.a)) && t.flush(in.a) == in.a; });
        test("subnormal", [=](In in) { return t.flush(in.a) != in.a; });
    }
}

FORM_FAMILY(half_arithmetic) {
    for (const char* name : {"f16", "f16x2"}) {
        for (const Operation& operation : {add, sub, mul, fused}) {
            add_rounded(family, operation, type_named(name), all_modifiers(false, true, true));
        }
        add_signs_and_extremes(family, type_named(name), true);
    }
    for (const char* name : {"bf16", "bf16x2"}) {
        add_rounded(family, fused, type_named(name), {Modifiers{}});
        add_signs_and_extremes(family, type_named(name), false);
    }
}

FORM_FAMILY(approximations) {
    const Type t = type_named("f32");
    for (const Modifiers m : all_modifiers(false, true, false)) {
        const auto within = [=](Real value, Real relative, Real absolute = 0) {
            // Below the normal range, a result is rounded to a subnormal number or flushed.
            const Real floor = std::fabs(value) <= 0x1p-126 ? (m.ftz ? 0x1p-126 : 0x1p-148) : 0;
            return Expected::near(value, std::fabs(value) * relative + absolute + floor);
        };
        const auto unary = [&](const char* opcode, const std::function<Expected(Real)>& reference) {
            family.add(format("{}.approx{}.f32", opcode, m.flags()), "f32 f32",
                       [=](In in) { return reference(m.input(t, in.a)); });
        };
        const auto circular = [=](Real a, Real value) {
            if (std::isfinite(a) && std::fabs(a) > 100 * std::numbers::pi) return Expected::anything();
            return within(value, 0, std::exp2(std::fabs(a) <= 2 * std::numbers::pi ? -20.5 : -14.7));
        };
        unary("rcp", [=](Real a) { return within(1 / a, 0x1p-23); });
        unary("sqrt", [=](Real a) { return within(std::sqrt(a), 0x1p-23); });
        unary("rsqrt", [=](Real a) { return within(1 / std::sqrt(a), std::exp2(-22.9)); });
        unary("ex2", [=](Real a) { return within(std::exp2(a), 2.5 * 0x1p-23); });
        unary("lg2", [=](Real a) {
            return a > 0.5 && a < 2 ? within(std::log2(a), 0, 0x1p-22) : within(std::log2(a), 0x1p-22);
        });
        unary("sin", [=](Real a) { return circular(a, std::sin(a)); });
        unary("cos", [=](Real a) { return circular(a, std::cos(a)); });
        if (!m.ftz) unary("tanh", [=](Real a) { return within(std::tanh(a), 0x1p-11); });
        for (const bool full : {false, true}) {
            family.add(format("div.{}{}.f32", full ? "full" : "approx", m.flags()), "f32 f32 f32", [=](In in) {
                const Real a = m.input(t, in.a), b = m.input(t, in.b);
                const bool in_range = std::fabs(b) >= 0x1p-126 && std::fabs(b) <= 0x1p126;
                // So close to overflow, the permitted error may cross it.
                const bool borderline = std::fabs(std::fabs(a / b) / 0x1p128 - 1) < 0x1p-21;
                return (full || in_range) && !borderline ? within(a / b, 2.5 * 0x1p-23) : Expected::anything();
            });
        }
    }
    const Type d = type_named("f64");
    const auto coarse = [](Real value) { return Expected::near(value, std::fabs(value) * 0x1p-19 + 0x1p-1022); };
    family.add("rcp.approx.ftz.f64", "f64 f64", [=](In in) { return coarse(1 / d.real(d.flush(in.a))); });
    family.add("rsqrt.approx.ftz.f64", "f64 f64", [=](In in) { return coarse(1 / std::sqrt(d.real(d.flush(in.a)))); });
    family.add("rsqrt.approx.f64", "f64 f64", [=](In in) {
        const Real value = 1 / std::sqrt(d.real(in.a));
        return Expected::near(value, std::fabs(value) * 0x1p-51);
    });
}

/// A device may compile a kernel differently when all of it flushes.
FORM_FAMILY(only_flushing) {
    describe_float_arithmetic(family);
    describe_approximations(family);
    std::erase_if(family.forms, [](const Form& form) {
        const auto has = [&](const char* part) { return form.ptx.find(part) != std::string::npos; };
        const bool is_directed = has(".rz") || has(".rm") || has(".rp");
        return !has(".ftz") || !has(".f32") || (is_directed && !has("fma") && !has("add"));
    });
    const Type t = type_named("f32");
    family.add("setp.gt.ftz.f32", "pred f32 f32", [=](In in) { return t.real(t.flush(in.a)) > t.real(t.flush(in.b)); });
    family.add("cvt.ftz.f64.f32", "f64 f32", [=](In in) { return type_named("f64").encode(t.real(t.flush(in.a))); });
    family.add("selp.f32", "f32 f32 f32 pred", [](In in) { return in.c ? in.a : in.b; });
    family.add("mul.ftz.f32 d, a, 0f3F800000;", "f32 f32", [=](In in) { return t.flush(in.a); });
}

/// And when nearly all of it does: the rest must still see subnormal numbers, and nothing else may.
FORM_FAMILY(mostly_flushing) {
    const Type t = type_named("f32");
    describe_float_arithmetic(family);
    std::erase_if(family.forms, [](const Form& form) {
        const auto has = [&](const char* part) { return form.ptx.find(part) != std::string::npos; };
        const bool is_directed = has(".rz") || has(".rm") || has(".rp");
        return !has(".f32") || (has(".sat") && !has(".ftz")) || (is_directed && !has("add"));
    });
    family.add("setp.gt.f32", "pred f32 f32", [=](In in) { return t.real(in.a) > t.real(in.b); });
    family.add("setp.eq.ftz.f32 d, a, 0f00000000;", "pred f32", [=](In in) { return t.real(t.flush(in.a)) == 0; });
    family.add("abs.ftz.f32 r, a; setp.gt.ftz.f32 d, r, 0f00000000;", "pred f32",
               [=](In in) { return std::fabs(t.real(t.flush(in.a))) > 0; });
    family.add("mul.ftz.f32 r, 0f1C800000, 0f1C800000; mul.ftz.f32 d, r, 0f7E800000;", "f32", [](In) { return 0; });
    family.add("abs.ftz.f32 r, a; mul.rn.f32 d, r, 0f3F800000;", "f32 f32",
               [=](In in) { return t.flush(in.a) & ~t.sign_bit(); });
    family.add("cvt.rpi.f32.f32", "f32 f32", [=](In in) { return t.encode(std::ceil(t.real(in.a))); });
    family.add("cvt.rpi.ftz.f32.f32", "f32 f32", [=](In in) { return t.encode(std::ceil(t.real(t.flush(in.a)))); });
    family.add("neg.ftz.f32 r, a; selp.b32 d, r, b, c;", "f32 f32 f32 pred",
               [=](In in) { return in.c ? t.flush(in.a) ^ t.sign_bit() : in.b; });
    family.add(
        "and.b32 r, lane, 3; abs.ftz.f32 d, a; again: mul.rn.ftz.f32 d, d, 0f3F000000; setp.ne.u32 p, r, 0;"
        "sub.u32 r, r, 1; @p bra again;",
        "f32 f32", [=](In in) {
            const Real result = std::ldexp(std::fabs(t.real(t.flush(in.a))), -1 - static_cast<int>(in.lane() % 4));
            return Modifiers{.ftz = true}.result(t, [&] { return result; });
        });
    family.add("setp.lt.ftz.f32 p, a, b; selp.f32 d, a, b, p;", "f32 f32 f32",
               [=](In in) { return t.real(t.flush(in.a)) < t.real(t.flush(in.b)) ? in.a : in.b; });
    // A test of bits, on what a compiler knows to be a float.
    family.add("mul.rn.f32 r, a, 0f3F000000; and.b32 r, r, 0x7fffffff; setp.eq.u32 d, r, 0;", "pred f32",
               [=](In in) { return (in.a & ~t.sign_bit()) <= 1; });
    for (Form& form : family.forms) {
        form.ptx += " ld.volatile.global.b32 r, [global_slot];";
        for (int count = 0; count < 16; ++count) form.ptx += " mul.ftz.f32 r, r, r;";
        form.ptx += " st.global.b32 [global_slot], r;";
    }
}

}  // namespace
}  // namespace conformance
