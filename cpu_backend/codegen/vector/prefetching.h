// A processor fetches ahead along simple streams. Groups that take turns, tiles and loops over a whole grid are beyond
// it, but where they go next is known.
#pragma once

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {

/// For an access whose rows cover `bytes` from `start` after each base of the regular `address`.
void prefetch_ahead(Lanes& lanes, llvm::Instruction& access, llvm::Value* address, int64_t start, uint64_t bytes);
/// For an access whose varying address follows the thread's index.
void prefetch_ahead(Lanes& lanes, llvm::Instruction& access);

}  // namespace zluda::cpu
