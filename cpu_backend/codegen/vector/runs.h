// Tiled kernels give a few neighbouring threads neighbouring elements, and the next few a place far away. Shapes cannot
// say that of an address whose distances are only known at run time.
#pragma once

#include "cpu_backend/codegen/vector/analysis.h"

namespace llvm {
class Instruction;
}

namespace zluda::cpu {

/// The longest aligned run of lanes in which the address grows by `stride`, or 1. This holds where all lanes are
/// active, unless an index overflows inside a run.
unsigned run_length(const llvm::Instruction& access, int64_t stride, const Shapes& shapes, const Schedule& schedule,
                    Geometry geometry);

/// A guess at how far an address is from the next lane's, in bytes. It is large if that follows data or a parameter.
uint64_t likely_step(const llvm::Value* address, const Shapes& shapes);
/// Whether the address comes from some bits of loaded data, as for a table. Its lanes are then in no order.
bool is_scrambled(const llvm::Value* address, const Shapes& shapes);

}  // namespace zluda::cpu
