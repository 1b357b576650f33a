// What the SPIR-V kernels and the Level Zero runtime agree on. docs/intel.md describes it for other hosts.
//
// A kernel has two arguments: a structure of HiddenArguments, two reciprocals and its own parameters, by value; and its
// shared memory. A work-group is a block's threads in one dimension, rounded up to whole warps.
#pragma once

#include <bit>
#include <cstdint>

#include "backend/device.h"
#include "support/bits.h"

namespace zluda::ze {

/// Two words, for the block's x and y, from which threads work out their ids without dividing.
inline constexpr uint32_t reciprocals_offset = sizeof(ptx::HiddenArguments);
constexpr uint32_t reciprocal_of(uint32_t size) { return (1U << 20) / size + 1; }

inline constexpr uint32_t parameters_offset = align_up(reciprocals_offset + 8, 16);
/// Larger parameters are in memory, and the structure holds their address in their place. Devices take 2048 bytes.
inline constexpr uint32_t max_inline_parameter_bytes = 1792;

constexpr uint32_t structure_bytes(uint32_t parameter_bytes) {
    return parameters_offset + (parameter_bytes > max_inline_parameter_bytes ? 8 : align_up(parameter_bytes, 8));
}

/// What a kernel may need of shared memory beside the program's own.
inline constexpr uint32_t reserved_shared_bytes = 1024;

/// This back end's meaning of backend::Variant. All zero suits any block.
struct Form {
    bool flat;         ///< y and z of the block are 1
    bool whole_warps;  ///< no thread was added to the block
    /// Shared memory is at HiddenArguments::spill. The grid is run in parts, in one dimension, from the block whose
    /// linear number is in the first two words of `first_block`.
    bool spills;
    uint8_t unused;
    uint32_t stack_bytes;  ///< for recursion and alloca, if more than `least_stack_bytes`

    static Form for_block(const backend::Extent& block) {
        return {.flat = block.y == 1 && block.z == 1, .whole_warps = block.count() % ptx::warp_size == 0};
    }
    backend::Variant variant() const { return std::bit_cast<backend::Variant>(*this); }
    static Form of(backend::Variant variant) { return std::bit_cast<Form>(variant); }
};

inline constexpr uint32_t least_stack_bytes = 4096;

/// Words of TargetName::features.
inline constexpr const char* no_doubles_feature = "-fp64";
inline constexpr const char* float_atomics_feature = "+float-atomics";

}  // namespace zluda::ze
