// Accesses of 16 bytes in each lane, at places far apart. One instruction moves each lane's bytes, and a transposition
// turns four of those into four vectors, for a fraction of the cost of four gathers.
#pragma once

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {

struct Quads {
    Parts stored;  ///< four vectors of 32-bit numbers, or nothing for a load
    llvm::Align alignment;
    llvm::function_ref<llvm::Value*()> addresses;
    /// If set, gives a lane's address more cheaply, where `is_regular` holds.
    llvm::function_ref<llvm::Value*(unsigned lane)> regular_address;
    llvm::Value* is_regular;
};

/// Returns what a load has read, like `stored`.
Parts move_quads(Lanes& lanes, const Quads& quads);

}  // namespace zluda::cpu
