// The CPU's meaning of backend::Variant: what compiled code may assume about the shape of its blocks.
#pragma once

#include <bit>
#include <cstdint>

#include "backend/compile.h"

namespace zluda::cpu {

/// All zero assumes nothing.
struct Layout {
    uint16_t size[2];     ///< x and y of the exact shape, or 0
    uint8_t depth;        ///< likewise z
    uint8_t row;          ///< a power of two from 4 to 32 that divides x, or 0
    uint8_t flat;         ///< y and z are 1
    uint8_t whole_warps;  ///< 1 if the number of threads is a multiple of 32, 2 if also of 64

    uint32_t exact_size(unsigned dimension) const {
        if (dimension > 0 && flat) return 1;
        return dimension < 2 ? size[dimension] : depth;
    }
    uint32_t max_threads() const { return size[0] ? size[0] * size[1] * depth : ptx::max_block_threads; }
    backend::Variant variant() const { return std::bit_cast<backend::Variant>(*this); }
    /// All but those of the exact shape.
    static backend::Variant inexact_bits() { return Layout{{}, 0, 0xff, 0xff, 0xff}.variant(); }
    static Layout of(backend::Variant variant) { return std::bit_cast<Layout>(variant); }
};

}  // namespace zluda::cpu
