// How a value differs between the lanes of a group.
//
// A group is one or more rows: runs of lanes whose threads are neighbours in x. A regular value is a scalar for each
// row, its base, plus a constant offset for each lane. Only varying values need vector registers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace zluda::cpu {

struct Geometry {
    unsigned lanes, row;

    unsigned rows() const { return lanes / row; }
};

/// A regular number was widened, and may have overflowed in the middle of a row. Each base then comes with its room,
/// and the lanes whose distance exceeds the room are off by `delta`.
struct Wrap {
    std::vector<uint64_t> distances;
    int64_t delta = 0;
    bool is_signed = false;

    bool operator==(const Wrap&) const = default;
};

struct Shape {
    enum class Kind : uint8_t { unknown, regular, varying };

    Kind kind = Kind::unknown;
    bool per_row = false;          ///< the rows' bases may differ
    std::vector<int64_t> offsets;  ///< from the row's first lane; empty if all are 0
    unsigned known_bits = 0;       ///< with offsets: every base ends in this many bits of `residue`
    uint64_t residue = 0;
    std::optional<Wrap> wrap;

    static Shape varying() { return {.kind = Kind::varying}; }
    static Shape uniform() { return {.kind = Kind::regular}; }

    bool is_varying() const { return kind == Kind::varying; }
    bool is_level() const { return kind == Kind::regular && offsets.empty() && !wrap; }  ///< the same along a row
    bool is_uniform() const { return is_level() && !per_row; }
    int64_t offset(unsigned lane) const { return offsets.empty() ? 0 : offsets[lane]; }
    bool operator==(const Shape&) const = default;
};

}  // namespace zluda::cpu
