// The modifiers that floating-point instructions share.
#pragma once

#include "tests/conformance/form.h"

namespace conformance {

struct Modifiers {
    Rounding rounding = Rounding::rn;
    bool ftz = false, sat = false;

    const char* rounding_name() const {
        constexpr const char* names[] = {".rn", ".rz", ".rm", ".rp"};
        return names[static_cast<int>(rounding)];
    }
    std::string flags() const { return format("{}{}", ftz ? ".ftz" : "", sat ? ".sat" : ""); }
    std::string text() const { return rounding_name() + flags(); }

    Real input(const Type& type, uint64_t value) const { return type.real(ftz ? type.flush(value) : value); }

    Expected result(const Type& type, const std::function<Real()>& operation) const {
        const auto clamp = [&](uint64_t value) {
            if (!sat) return value;
            return type.real(value) > 0 ? std::min(value, type.encode(1)) : 0;
        };
        const uint64_t value = type.round(operation, rounding);
        if (!ftz) return clamp(value);
        // The manual does not say whether a result that rounds up to the least normal number is flushed.
        const uint64_t truncated = type.flush(type.round(operation, Rounding::rz));
        const bool tiny = type.real(truncated) == 0 && type.real(value) != 0;
        return Expected::either(clamp(type.flush(value)), clamp(tiny ? truncated : type.flush(value)));
    }
};

inline std::vector<Modifiers> all_modifiers(bool roundings, bool ftz, bool sat) {
    std::vector<Modifiers> all;
    for (int rounding = 0; rounding < (roundings ? 4 : 1); ++rounding) {
        for (int flags = 0; flags < 4; ++flags) {
            const Modifiers modifiers{static_cast<Rounding>(rounding), (flags & 1) != 0, (flags & 2) != 0};
            if ((ftz || !modifiers.ftz) && (sat || !modifiers.sat)) all.push_back(modifiers);
        }
    }
    return all;
}

/// Applies the reference for one element to each element of a packed type.
inline Reference elementwise(const Type& type, Reference reference) {
    if (type.elements == 1) return reference;
    return [=](const Inputs& in) {
        const Expected low = reference({in.a & 0xffff, in.b & 0xffff, in.c & 0xffff});
        const Expected high = reference({in.a >> 16, in.b >> 16, in.c >> 16});
        return Expected::either(high.bits << 16 | low.bits,
                                high.alternative.value_or(high.bits) << 16 | low.alternative.value_or(low.bits));
    };
}

}  // namespace conformance
