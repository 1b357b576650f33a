#pragma once

#include "cpu_backend/codegen/vector/analysis.h"

namespace zluda::cpu {

/// Lays local arrays out as a GPU does, with the lanes' copies of each element side by side, so that a uniform index
/// is one vector access. Returns the arrays that allowed it: those whose address is used for nothing but accesses.
GroupVariables interleave_locals(llvm::Function& kernel, unsigned lanes);

}  // namespace zluda::cpu
