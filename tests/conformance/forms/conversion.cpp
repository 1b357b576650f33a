// cvt between integers and floats.
#include <algorithm>
#include <cmath>

#include "tests/conformance/forms/rounding.h"

namespace conformance {
namespace {

using In = const Inputs&;

constexpr const char* integer_types[] = {"s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64"};
constexpr const char* float_types[] = {"f16", "f32", "f64"};

/// Bytes live in 16-bit registers, extended as their type says.
std::string registers(const Type& to, const Type& from) {
    return format("{} {}", to.bits == 8 ? "b16" : to.name, from.bits == 8 ? "b16" : from.name);
}

Real to_whole(Real value, Rounding rounding) {
    switch (rounding) {
    case Rounding::rn: return std::nearbyint(value);
    case Rounding::rz: return std::trunc(value);
    case Rounding::rm: return std::floor(value);
    default: return std::ceil(value);
    }
}

FORM_FAMILY(integer_conversions) {
    for (const char* to_name : integer_types) {
        for (const char* from_name : integer_types) {
            const Type to = type_named(to_name), from = type_named(from_name);
            family.add(format("cvt.{}.{}", to.name, from.name), registers(to, from),
                       [=](In in) { return to.integer(from.integer(in.a)); });
            const bool fits =
                to.is_signed == from.is_signed ? to.bits >= from.bits : to.is_signed && to.bits > from.bits;
            if (fits) continue;
            family.add(format("cvt.sat.{}.{}", to.name, from.name), registers(to, from),
                       [=](In in) { return to.saturate(from.integer(in.a)); });
        }
    }
    family.add("cvt.s16.s8", "b64 b32", [](In in) { return type_named("s8").integer(in.a); });
    family.add("cvt.u16.s8", "b32 b64", [](In in) { return type_named("s8").integer(in.a) & 0xffff; });
}

FORM_FAMILY(integer_float_conversions) {
    for (const char* float_name : float_types) {
        for (const char* integer_name : integer_types) {
            const Type f = type_named(float_name), i = type_named(integer_name);
            for (const Modifiers m : all_modifiers(true, false, false)) {
                family.add(format("cvt{}.{}.{}", m.text(), f.name, i.name), registers(f, i),
                           [=](In in) { return f.encode(static_cast<Real>(i.integer(in.a)), m.rounding); });
            }
            for (const Modifiers m : all_modifiers(true, f.bits == 32 && i.bits >= 32, false)) {
                family.add(format("cvt{}i{}.{}.{}", m.rounding_name(), m.flags(), i.name, f.name), registers(i, f),
                           [=](In in) -> uint64_t {
                               if (f.is_nan(in.a)) return f.bits == 64 || i.bits == 64 ? i.integer(i.sign_bit()) : 0;
                               const Real whole = to_whole(m.input(f, in.a), m.rounding);
                               return i.saturate(static_cast<Wide>(std::clamp<Real>(whole, -0x1p65, 0x1p65)));
                           });
            }
        }
    }
}

FORM_FAMILY(float_conversions) {
    for (const char* to_name : float_types) {
        for (const char* from_name : float_types) {
            const Type to = type_named(to_name), from = type_named(from_name);
            const std::string suffix = format(".{}.{}", to.name, from.name);
            const bool narrows = to.bits < from.bits, has_single = to.bits == 32 || from.bits == 32;
            for (const Modifiers m : all_modifiers(narrows, has_single, true)) {
                // .ftz concerns only the f32 side.
                const Modifiers before{.ftz = m.ftz && from.bits == 32},
                    after{m.rounding, m.ftz && to.bits == 32, m.sat};
                family.add("cvt" + (narrows ? m.text() : m.flags()) + suffix, registers(to, from),
                           [=](In in) { return after.result(to, [&] { return before.input(from, in.a); }); });
            }
            if (to.bits != from.bits) continue;
            for (const Modifiers m : all_modifiers(true, has_single, false)) {
                family.add(format("cvt{}i{}{}", m.rounding_name(), m.flags(), suffix), registers(to, from),
                           [=](In in) { return to.encode(to_whole(m.input(from, in.a), m.rounding)); });
            }
        }
    }
    const Type single = type_named("f32");
    for (const Modifiers m : {Modifiers{Rounding::rn}, Modifiers{Rounding::rz}}) {
        const auto narrow = [=](const char* name, uint64_t value) {
            return type_named(name).encode(single.real(value), m.rounding);
        };
        family.add(format("cvt{}.bf16.f32", m.text()), "bf16 f32", [=](In in) { return narrow("bf16", in.a); });
        for (const char* name : {"f16", "bf16"}) {
            family.add(format("cvt{}.{}x2.f32", m.text(), name), format("{}x2 f32 f32", name),
                       [=](In in) { return narrow(name, in.a) << 16 | narrow(name, in.b); });
        }
    }
    family.add("cvt.f32.bf16", "f32 bf16", [](In in) { return in.a << 16; });
}

}  // namespace
}  // namespace conformance
