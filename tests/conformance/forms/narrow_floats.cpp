// f16, bf16, tf32 and fp8 beyond plain arithmetic, and the packed and mixed forms of newer targets.
#include <algorithm>
#include <cmath>

#include "tests/conformance/forms/rounding.h"

namespace conformance {
namespace {

using In = const Inputs&;
using namespace std::string_literals;

const Type& single() { return type_named("f32"); }

Real rectified(Real value, bool relu) { return relu && value <= 0 ? 0 : value; }

/// The manual does not say whether .relu keeps -0.
Expected rounded(const Type& type, Real value, Rounding rounding, bool relu, bool finite) {
    uint64_t bits = type.encode(rectified(value, relu), rounding);
    if (finite && std::isinf(type.real(bits))) --bits;
    return Expected::either(bits, relu && value == 0 ? type.encode(value) : bits);
}

Expected both_halves(const Expected& high, const Expected& low, unsigned bits) {
    return Expected::either(high.bits << bits | low.bits,
                            high.alternative.value_or(high.bits) << bits | low.alternative.value_or(low.bits));
}

Real fp8_value(uint64_t bits, bool e5m2) {
    if (e5m2) return type_named("f16").real(bits << 8 & 0xffff);
    if ((bits & 0x7f) == 0x7f) return NAN;
    const int exponent = static_cast<int>(bits >> 3 & 15);
    return (bits & 0x80 ? -1 : 1) *
           std::ldexp(static_cast<Real>((bits & 7) + (exponent ? 8 : 0)), std::max(exponent, 1) - 10);
}

/// By search among all the finite codes.
uint64_t nearest_fp8(Real value, bool e5m2) {
    if (std::isnan(value)) return 0x7f;
    uint64_t code = 0;
    for (; code < (e5m2 ? 0x7b : 0x7e); ++code) {
        const Real middle = (fp8_value(code, e5m2) + fp8_value(code + 1, e5m2)) / 2;
        if (std::fabs(value) < middle || (std::fabs(value) == middle && code % 2 == 0)) break;
    }
    return code | (std::signbit(value) ? 0x80 : 0);
}

void add_fp8_conversions(Family& family, bool e5m2, bool relu) {
    const std::string name = e5m2 ? "e5m2x2" : "e4m3x2", flag = relu ? ".relu" : "";
    const Type half = type_named("f16");
    const auto pair = [=](Real high, Real low) -> Expected {
        if (relu && ((high == 0 && std::signbit(high)) || (low == 0 && std::signbit(low)))) return Expected::anything();
        return nearest_fp8(rectified(high, relu), e5m2) << 8 | nearest_fp8(rectified(low, relu), e5m2);
    };
    family.add(format("cvt.rn.satfinite{}.{}.f32", flag, name), "b16 f32 f32",
               [=](In in) { return pair(single().real(in.a), single().real(in.b)); });
    family.add(format("cvt.rn.satfinite{}.{}.f16x2", flag, name), "b16 f16x2",
               [=](In in) { return pair(half.real(in.a >> 16), half.real(in.a & 0xffff)); });
    family.add(format("cvt.rn{}.f16x2.{}", flag, name), "f16x2 b16", [=](In in) {
        const auto one = [&](uint64_t bits) {
            return rounded(half, fp8_value(bits & 0xff, e5m2), Rounding::rn, relu, false);
        };
        return both_halves(one(in.a >> 8), one(in.a), 16);
    });
}

FORM_FAMILY(narrow_conversions) {
    family.target = "sm_90";
    const Type tf32{"tf32", 19, true, 10};
    for (const unsigned flags : {0, 1, 2, 3, 4, 5, 6, 7}) {
        const bool relu = flags & 1, finite = flags & 2;
        const Modifiers m{flags & 4 ? Rounding::rz : Rounding::rn};
        const std::string opcode = format("cvt{}{}{}", m.text(), relu ? ".relu" : "", finite ? ".satfinite" : "");
        for (const std::string name : {"f16", "bf16"}) {
            const auto one = [=](uint64_t bits) {
                return rounded(type_named(name), single().real(bits), m.rounding, relu, finite);
            };
            family.add(format("{}.{}.f32", opcode, name), name + " f32", [=](In in) { return one(in.a); });
            family.add(format("{}.{}x2.f32", opcode, name), name + "x2 f32 f32",
                       [=](In in) { return both_halves(one(in.a), one(in.b), 16); });
        }
        if (finite) continue;  // it needs sm_100
        family.add(opcode + ".tf32.f32", "f32 f32", [=](In in) {
            const Expected result = rounded(tf32, single().real(in.a), m.rounding, relu, false);
            return Expected::either(result.bits << 13, *result.alternative << 13);
        });
    }
    for (const bool finite : {false, true}) {
        // Only the upper 19 bits are defined.
        family.add(format("cvt.rna{}.tf32.f32 d, a; and.b32 d, d, 0xffffe000;", finite ? ".satfinite" : ""), "f32 f32",
                   [=](In in) -> Expected {
                       if (single().is_nan(in.a)) return Expected::anything();
                       const uint64_t bits = tf32.encode(single().real(in.a), Rounding::rn, true);
                       return (bits - (finite && std::isinf(tf32.real(bits)))) << 13;
                   });
    }
    for (const unsigned flags : {0, 1, 2, 3}) add_fp8_conversions(family, flags & 1, flags & 2);

    const Type brain = type_named("bf16");
    for (const Modifiers m : all_modifiers(true, false, false)) {
        for (const std::string name : {"f16", "f32", "f64", "u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"}) {
            const Type t = type_named(name);
            if (t.bits == 8 && m.rounding != Rounding::rn) continue;
            family.add(format("cvt{}.bf16.{}", m.text(), name), "bf16 " + name, [=](In in) {
                return brain.encode(t.is_float() ? t.real(in.a) : static_cast<Real>(t.integer(in.a)), m.rounding);
            });
        }
        const auto whole = [=](uint64_t bits) {
            const Real x = brain.real(bits);
            return m.rounding == Rounding::rn   ? std::nearbyint(x)
                   : m.rounding == Rounding::rz ? std::trunc(x)
                   : m.rounding == Rounding::rm ? std::floor(x)
                                                : std::ceil(x);
        };
        family.add(format("cvt{}.f16.bf16", m.text()), "f16 bf16",
                   [=](In in) { return type_named("f16").encode(brain.real(in.a), m.rounding); });
        family.add(format("cvt{}i.bf16.bf16", m.text()), "bf16 bf16", [=](In in) { return brain.encode(whole(in.a)); });
        for (const std::string name : {"f32", "f64"}) {
            family.add(format("cvt{}.{}.bf16", m.text(), name), name + " bf16",
                       [=](In in) { return type_named(name).encode(brain.real(in.a)); });
        }
        for (const std::string& name : {in_turn(static_cast<size_t>(m.rounding), {"u8", "s8", "u16", "s32"}),
                                        in_turn(static_cast<size_t>(m.rounding), {"s64", "u64"}), "s16"s, "u32"s}) {
            const Type t = type_named(name);
            family.add(format("cvt{}i.{}.bf16", m.text(), name), name + " bf16", [=](In in) -> uint64_t {
                if (brain.is_nan(in.a)) return t.bits == 64 ? t.sign_bit() : 0;
                return t.saturate(static_cast<Wide>(std::clamp<Real>(whole(in.a), -0x1p65, 0x1p65)));
            });
        }
    }
    for (const Modifiers m : all_modifiers(true, false, false)) {
        // How expf finds its exponent.
        family.add(
            format("cvt.sat.f32.f32 d, a; fma{}.f32 d, d, 0f437C0000, 0f4B400001;", m.text()), "f32 f32", [=](In in) {
                const Real a = single().real(in.a);
                return m.result(single(),
                                [&] { return std::fma(a > 0 ? std::min<Real>(a, 1) : 0, Real{252}, Real{12582913}); });
            });
    }
    family.add("cvt.f64.bf16", "f64 bf16", [=](In in) { return type_named("f64").encode(brain.real(in.a)); });
    for (const std::string name : {"f16", "f32", "f64"}) {
        family.add(format("cvt.rn.sat.{}.s32", name), name + " s32",
                   [=](In in) { return type_named(name).encode(type_named("s32").integer(in.a) > 0); });
    }
}

void add_extremes(Family& family, const Type& t, bool maximum, bool keep_nan) {
    family.add(format("{}{}.xorsign.abs.{}", maximum ? "max" : "min", keep_nan ? ".NaN" : "", t.name),
               repeated(t.name, 3), elementwise(t, [=](In in) {
                   const uint64_t a = in.a & ~t.sign_bit(), b = in.b & ~t.sign_bit();
                   if (keep_nan && (t.is_nan(a) || t.is_nan(b))) return t.nan();
                   return (t.is_nan(a)   ? b
                           : t.is_nan(b) ? a
                           : maximum     ? std::max(a, b)
                                         : std::min(a, b)) |
                          ((in.a ^ in.b) & t.sign_bit());
               }));
}

FORM_FAMILY(narrow_arithmetic) {
    family.target = "sm_90";
    for (const std::string name : {"bf16", "bf16x2"}) {
        const Type t = type_named(name);
        const auto add = [&](const char* opcode, Real (*operation)(Real, Real)) {
            family.add(format("{}.rn.{}", opcode, name), repeated(name, 3), elementwise(t, [=](In in) {
                           return t.round([&] { return operation(t.real(in.a), t.real(in.b)); }, Rounding::rn);
                       }));
        };
        add("add", [](Real a, Real b) { return a + b; });
        add("sub", [](Real a, Real b) { return a - b; });
        add("mul", [](Real a, Real b) { return a * b; });
    }
    for (const std::string name : {"f16", "f16x2", "bf16", "bf16x2"}) {
        const Type t = type_named(name);
        const auto fused = [=](In in) {
            return t.round([&] { return std::fma(t.real(in.a), t.real(in.b), t.real(in.c)); }, Rounding::rn);
        };
        family.add("fma.rn.relu." + name, repeated(name, 4),
                   elementwise(t, [=](In in) { return rounded(t, t.real(fused(in)), Rounding::rn, true, false); }));
        family.add("fma.rn.oob." + name, repeated(name, 4), elementwise(t, [=](In in) {
                       return (in.a & 0x7fff) == 0x7ff7 || (in.b & 0x7fff) == 0x7ff7 ? 0 : fused(in);
                   }));
        const bool saturates = name == "f16";
        family.add(format("fma.rn.oob.{}.{}", saturates ? "sat" : "relu", name), repeated(name, 4),
                   elementwise(t, [=](In in) -> Expected {
                       if ((in.a & 0x7fff) == 0x7ff7 || (in.b & 0x7fff) == 0x7ff7) return 0;
                       const Real exact = t.real(fused(in));
                       return saturates ? Modifiers{.sat = true}.result(t, [&] { return exact; })
                                        : rounded(t, exact, Rounding::rn, true, false);
                   }));
        for (const unsigned flags : {0, 1, 2, 3}) add_extremes(family, t, flags & 1, flags & 2);
    }
    for (const unsigned flags : {0, 1, 2, 3}) add_extremes(family, single(), flags & 1, flags & 2);
    family.add("max.ftz.xorsign.abs.f32", repeated("f32", 3), [](In in) {
        const auto size = [](uint64_t bits) { return std::fabs(single().real(single().flush(bits))); };
        return single().encode(std::fmax(size(in.a), size(in.b))) | ((in.a ^ in.b) & single().sign_bit());
    });

    for (const std::string name : {"f16", "bf16"}) {
        const Type t = type_named(name);
        const bool brain = name == "bf16";
        const auto add = [&](const std::string& opcode, const std::function<Expected(Real)>& reference) {
            family.add(format("{}.{}", opcode, name), repeated(name, 2),
                       [=](In in) { return reference(t.real(in.a)); });
            family.add(format("mov.b32 r, {{b, a}}; {}.{}x2 r, r; mov.b32 {{_, d}}, r;", opcode, name),
                       repeated(name, 3), [=](In in) { return reference(t.real(in.a)); });
        };
        add(brain ? "ex2.approx.ftz" : "ex2.approx", [=](Real a) {
            return Expected::near(std::exp2(a), std::exp2(a + (brain ? -7 : -9.9)) + (brain ? 0x1p-126 : 0x1p-24));
        });
        add("tanh.approx", [=](Real a) { return Expected::near(std::tanh(a), std::exp2(brain ? -8 : -10.987)); });
    }
}

FORM_FAMILY(narrow_comparisons) {
    family.target = "sm_90";
    for (const std::string name : {"f16", "bf16"}) {
        const Type t = type_named(name);
        const std::string one = repeated(name, 2), two = repeated(name + "x2", 2);
        const auto less = [=](In in, unsigned half = 0) {
            return t.real(in.a >> 16 * half & 0xffff) < t.real(in.b >> 16 * half & 0xffff);
        };
        const uint64_t unit = t.encode(1);
        family.add("setp.geu." + name, "pred " + one, [=](In in) { return !less(in); });
        family.add("setp.lt.xor." + name, "pred " + one + "pred", [=](In in) { return less(in) ^ in.c; });
        family.add(format("setp.lt.{}x2 d|p, a, b;", name), "pred " + two, [=](In in) { return less(in); });
        family.add(format("setp.lt.and.{}x2 p|d, a, b, c;", name), "pred " + two + "pred",
                   [=](In in) { return less(in, 1) && in.c; });
        family.add(format("set.lt.{0}.{0}", name), "b16 " + one, [=](In in) { return less(in) * unit; });
        family.add("set.lt.s16." + name, "b16 " + one, [=](In in) { return less(in) * 0xffff; });
        family.add("set.lt.or.u32." + name, "b32 " + one + "pred",
                   [=](In in) { return less(in) || in.c ? 0xffffffff : 0; });
        family.add(format("set.lt.{0}x2.{0}x2", name), "b32 " + two,
                   [=](In in) { return less(in, 1) * unit << 16 | less(in) * unit; });
        family.add(format("set.lt.u32.{}x2", name), "b32 " + two,
                   [=](In in) { return less(in, 1) * 0xffff0000 | less(in) * 0xffff; });
        family.add(format("set.lt.{}.f32", name), "b16 f32 f32",
                   [=](In in) { return (single().real(in.a) < single().real(in.b)) * unit; });
        family.add(format("set.ne.{}.b64", name), "b16 b64 b64", [=](In in) { return (in.a != in.b) * unit; });
    }
    family.add("setp.eq.or.b32", "pred b32 b32 pred", [](In in) { return in.a == in.b || in.c; });
}

FORM_FAMILY(newest_floats) {
    family.target = "sm_100";
    const Type t = single();
    for (const Modifiers m : all_modifiers(true, false, false)) {
        const auto of_halves = [=](In in, Real (*operation)(Real, Real, Real)) -> Expected {
            uint64_t bits = 0;
            for (const unsigned shift : {0, 32}) {
                const auto half = [&](uint64_t pair) { return t.real(pair >> shift & 0xffffffff); };
                const uint64_t result =
                    t.round([&] { return operation(half(in.a), half(in.b), half(in.c)); }, m.rounding);
                if (t.is_nan(result)) return Expected::anything();
                bits |= result << shift;
            }
            return bits;
        };
        family.add(format("add{}.f32x2", m.text()), repeated("b64", 3),
                   [=](In in) { return of_halves(in, [](Real a, Real b, Real) { return a + b; }); });
        family.add(format("mul{}.f32x2", m.text()), repeated("b64", 3),
                   [=](In in) { return of_halves(in, [](Real a, Real b, Real) { return a * b; }); });
        family.add(format("sub{}.f32x2", m.text()), repeated("b64", 3),
                   [=](In in) { return of_halves(in, [](Real a, Real b, Real) { return a - b; }); });
        family.add(format("fma{}.f32x2", m.text()), repeated("b64", 4),
                   [=](In in) { return of_halves(in, [](Real a, Real b, Real c) { return std::fma(a, b, c); }); });
        for (const std::string name : {"f16", "bf16"}) {
            const Type narrow = type_named(name);
            family.add(format("add{}.f32.{}", m.text(), name), format("f32 {} f32", name),
                       [=](In in) { return m.result(t, [&] { return narrow.real(in.a) + t.real(in.b); }); });
            family.add(format("sub{}.sat.f32.{}", m.text(), name), format("f32 {} f32", name), [=](In in) {
                return Modifiers{m.rounding, false, true}.result(t, [&] { return narrow.real(in.a) - t.real(in.b); });
            });
            family.add(format("fma{}.f32.{}", m.text(), name), format("f32 {0} {0} f32", name), [=](In in) {
                return m.result(t, [&] { return std::fma(narrow.real(in.a), narrow.real(in.b), t.real(in.c)); });
            });
        }
    }
    const Modifiers flushing{.ftz = true};
    family.add(
        "mov.b64 x, {b, a}; mov.b64 y, {a, b}; add.ftz.f32x2 x, x, y; mov.b64 {_, d}, x;", repeated("f32", 3),
        [=](In in) { return flushing.result(t, [&] { return flushing.input(t, in.a) + flushing.input(t, in.b); }); });
    family.add(
        "mov.b64 x, {a, b}; mov.b64 y, {b, c}; mov.b64 z, {c, a}; fma.rn.ftz.f32x2 x, x, y, z; mov.b64 {d, _}, x;",
        repeated("f32", 4), [=](In in) {
            return flushing.result(
                t, [&] { return std::fma(flushing.input(t, in.a), flushing.input(t, in.b), flushing.input(t, in.c)); });
        });
    family.add("fma.rn.sat.f32.f16", "f32 f16 f16 f32", [=](In in) {
        const Type& half = type_named("f16");
        return Modifiers{.sat = true}.result(t,
                                             [&] { return std::fma(half.real(in.a), half.real(in.b), t.real(in.c)); });
    });
    family.add("min.ftz.abs.f32", repeated("f32", 4), [=](In in) {
        const auto size = [&](uint64_t bits) { return std::fabs(flushing.input(t, bits)); };
        return t.encode(std::fmin(std::fmin(size(in.a), size(in.b)), size(in.c)));
    });
    family.add("min.NaN.abs.f32", repeated("f32", 4), [=](In in) {
        const auto [least, most] = std::minmax({in.a & ~t.sign_bit(), in.b & ~t.sign_bit(), in.c & ~t.sign_bit()});
        return t.is_nan(most) ? most : least;
    });
    family.add("max.abs.f32", repeated("f32", 4), [=](In in) {
        return t.encode(
            std::fmax(std::fmax(std::fabs(t.real(in.a)), std::fabs(t.real(in.b))), std::fabs(t.real(in.c))));
    });
    family.add(
        "st.global.v8.b32 [global_slot], {a, b, b, b, b, b, b, c}; ld.global.v4.b64 {x, y, z, w}, [global_slot]; "
        "xor.b64 d, x, w;",
        "b64 b32 b32 b32", [](In in) { return (in.b << 32 | in.a) ^ (in.c << 32 | in.b); });
    family.add(
        "st.global.L2::evict_last.v4.b64 [global_slot], {a, a, b, a}; ld.global.L2::evict_first.v4.b64 {x, _, d, w}, "
        "[global_slot];",
        "b64 b64 b64", [](In in) { return in.b; });
    family.add(
        "st.shared.v2.b64 [shared_slot], {a, a}; st.bulk.weak.shared::cta [shared_slot], 8, 0; "
        "ld.shared.v2.b64 {x, y}, [shared_slot]; sub.u64 d, y, x;",
        "b64 b64", [](In in) { return in.a; });
}

}  // namespace
}  // namespace conformance
