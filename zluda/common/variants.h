// Which variants of a kernel are compiled. The driver and `zluda precompile` must agree on it.
#pragma once

#include <algorithm>

#include "backend/device.h"

namespace zluda {

/// A block shape is worth a compilation of its own after this many threads.
inline constexpr uint64_t busy_weight = uint64_t{1} << 21;

/// For a question about a kernel that has not been launched: its variant then suits most first launches too.
inline constexpr uint32_t likely_block_threads = 256;

/// A variant that suits any block, and this launch in other respects.
inline backend::Variant variant_for_any_block(const backend::Device& device, backend::LaunchShape shape,
                                              uint32_t static_shared_bytes) {
    // Nothing about this one is regular, so a back end can assume nothing.
    shape.block = {3, 3, 3};
    return device.variant_for(shape, static_shared_bytes, false);
}

/// What the driver asks the compiler for.
inline backend::CompileRequest request_for(const backend::Device& device, backend::Variant variant,
                                           std::string source) {
    return {device.info().target, variant, backend::Output::code, {std::move(source)}, true};
}

/// The weight of a block shape after one more launch, up to `busy_weight`.
inline uint64_t weight_after(uint64_t weight, const backend::LaunchShape& shape) {
    // A small grid that is launched again and again is busy too.
    constexpr uint64_t least_launch_weight = 1024;
    const uint64_t threads = std::min(shape.grid.count(), busy_weight) * shape.block.count();
    return std::min(busy_weight, weight + std::max(threads, least_launch_weight));
}

}  // namespace zluda
