#pragma once

#include "zluda/maths/kernels/element.h"

namespace zluda::maths {

/// Division of numbers below 2^31 by a multiplication, which vector units have.
struct Divisor {
    unsigned value = 1, multiplier = 0x80000000, shift = 31;

    constexpr Divisor() = default;
    constexpr explicit Divisor(Index by) : value(static_cast<unsigned>(by)) {
        while (Index{1} << (shift - 31) < by) ++shift;
        multiplier = static_cast<unsigned>(((1ULL << shift) + by - 1) / by);
    }
    /// Leaves the quotient in `rest`.
    int take_digit(int& rest) const {
        const auto quotient = static_cast<int>(1ULL * static_cast<unsigned>(rest) * multiplier >> shift);
        const int digit = rest - quotient * static_cast<int>(value);
        rest = quotient;
        return digit;
    }
};

}  // namespace zluda::maths
