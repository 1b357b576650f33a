// The order in which a sub-group visits a kernel's blocks. Lanes that part come together again at the first block that
// they share, and those that leave a loop wait for the rest, as on a GPU.
#pragma once

#include <optional>

#include "tests/intel/interpreter/module.h"

namespace spirv {

struct Step {
    const Block* block;
    /// Set at the end of a loop, whose header is then `block`: the step to go back to if any lane waits there.
    std::optional<size_t> loop_start;
};

/// Throws zluda::Error if a loop has two entries.
std::vector<Step> schedule(const Kernel& kernel);

}  // namespace spirv
