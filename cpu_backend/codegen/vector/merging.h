// A thread that has a structure or a run of elements to itself reads and writes them one by one. Each such access would
// be a gather or a scatter, so neighbours are merged into accesses of 4, 8 or 16 bytes.
#pragma once

#include "cpu_backend/codegen/vector/analysis.h"

namespace zluda::cpu {

/// Returns whether it changed anything. The shapes are then out of date.
bool merge_accesses(llvm::Function& kernel, const Shapes& shapes);

}  // namespace zluda::cpu
