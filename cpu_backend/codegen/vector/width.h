// How many threads a group has, where the kernel leaves a choice.
#pragma once

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {

/// The number of registers for each value: 1, 2 or 4. More of them hide the latency of a chain of operations and share
/// the scalar work, until they spill. `shapes` are for any number of lanes.
unsigned registers_per_value(const llvm::Function& kernel, const llvm::LoopInfo& loops, const Shapes& shapes,
                             const Abilities& abilities);

}  // namespace zluda::cpu
