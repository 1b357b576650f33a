// Runs a grid.
#pragma once

#include <array>

#include "tests/amd/interpreter/code_object.h"

namespace amdgpu {

inline constexpr unsigned compute_units = 3, groups_per_compute_unit = 2, max_lds_bytes = 65536;

struct Dispatch {
    const Kernel* kernel;
    std::array<uint32_t, 3> grid, block;  ///< in groups, and in threads
    uint32_t dynamic_lds_bytes = 0, stack_bytes = 0;
    std::vector<std::byte> arguments;  ///< the whole segment; the hidden ones are filled in here
};

/// Instructions executed by waves, by Category.
using Counts = std::array<uint64_t, static_cast<size_t>(Category::count)>;

/// Throws Fault or Violation, naming the kernel and the instruction. Call it with the memory unlocked.
Counts run(Dispatch dispatch, const Processor& processor, Memory& memory);

}  // namespace amdgpu
