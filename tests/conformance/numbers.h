// PTX's types, and their arithmetic on the host.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "tests/conformance/case.h"

namespace conformance {

using Real = long double;
__extension__ using Wide = __int128;

enum class Rounding : uint8_t { rn, rz, rm, rp };

struct Type {
    std::string_view name;
    unsigned bits;  ///< of one element
    bool is_signed = false;
    unsigned fraction_bits = 0;  ///< 0 for integers
    unsigned elements = 1;

    uint64_t mask() const { return ~uint64_t{0} >> (64 - bits); }
    uint64_t sign_bit() const { return uint64_t{1} << (bits - 1); }
    bool is_float() const { return fraction_bits != 0; }

    // Integers.
    Wide integer(uint64_t value) const;
    uint64_t saturate(Wide value) const;

    // Floats.
    uint64_t infinity() const { return (sign_bit() - 1) >> fraction_bits << fraction_bits; }
    uint64_t nan() const { return sign_bit() - 1; }
    bool is_nan(uint64_t value) const { return is_float() && (value & (sign_bit() - 1)) > infinity(); }
    /// A subnormal number becomes a zero of its sign.
    uint64_t flush(uint64_t value) const { return value & infinity() ? value : value & sign_bit(); }
    Real real(uint64_t value) const;
    /// `inexact` says that the true value is a little further from zero than `value`.
    uint64_t encode(Real value, Rounding rounding = Rounding::rn, bool inexact = false) const;
    /// The exact result of one IEEE operation on long doubles, rounded once.
    uint64_t round(const std::function<Real()>& operation, Rounding rounding) const;

    std::vector<uint64_t> edge_values() const;
    uint64_t random_value(Random& random) const;
};

/// A PTX type without its dot, or "count": a u32 whose values are mostly bit positions.
const Type& type_named(std::string_view name);

}  // namespace conformance
