// Whether lanes pay. They do not where each thread chases its own data through memory and through the code.
#pragma once

#include "cpu_backend/codegen/vector/lanes.h"

namespace llvm {
class DominatorTree;
}

namespace zluda::cpu {

/// An estimate of the scalar path's time over the vector path's, for a kernel whose threads never meet.
double estimate_gain(const llvm::Function& kernel, const llvm::DominatorTree& dominators, const llvm::LoopInfo& loops,
                     const Schedule& schedule, const Shapes& shapes, const Abilities& abilities);

}  // namespace zluda::cpu
