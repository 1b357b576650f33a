// What the vector unit computes in one lane.
#pragma once

#include "tests/amd/interpreter/wave.h"

namespace amdgpu {

struct Lane {
    uint64_t a, b, c;  ///< the sources, extended as their formats say
    double x, y, z;    ///< their values, where they are floats
    bool carry;        ///< the lane's bit of the mask that is read, and then of the one that is written
    unsigned number;
    unsigned parameter;  ///< the operation's
    bool quiets_nans;    ///< whether min and max return a NaN for a signalling one

    int64_t sa() const { return static_cast<int64_t>(a); }
    int64_t sb() const { return static_cast<int64_t>(b); }
    int64_t sc() const { return static_cast<int64_t>(c); }
};

struct Operation {
    enum Flags : uint8_t {
        reads_mask = 1,   ///< the last operand, or else VCC
        writes_mask = 2,  ///< the operand after the destination
        accumulates = 4,  ///< the destination is the third source
        flushes = 8,      ///< subnormal f32 numbers are zero whatever the mode
        keeps_subnormals = 16,
    };

    std::string formats;  ///< of the destination ('-' for none) and the sources
    // One of the two. An integer result is exact, so that it can be clamped.
    uint64_t (*integer)(Lane&) = nullptr;
    double (*real)(Lane&) = nullptr;
    unsigned flags = 0, parameter = 0;
};

/// By name, without the "v_".
const Operation* find_operation(const std::string& name);

enum Order : uint8_t { less = 1, equal = 2, greater = 4, unordered = 8 };

template <typename T>
unsigned order_of(T a, T b) {
    return a < b ? less : a == b ? equal : a > b ? greater : unordered;
}

inline constexpr std::pair<const char*, unsigned> integer_comparisons[] = {
    {"lt", less},           {"eq", equal},          {"le", less | equal},    {"gt", greater},
    {"ne", less | greater}, {"lg", less | greater}, {"ge", greater | equal},
};

}  // namespace amdgpu
