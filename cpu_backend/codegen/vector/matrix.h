// Tensor-core products as routines over a whole warp's registers. Inlined as shuffles, a few hundred of them would
// take minutes to compile, and convert every element eight times over.
#pragma once

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {

/// Keeps the device library's common mma functions out of line, with their fragments in registers. Both paths need it.
void pass_fragments_by_value(llvm::Module& module);

/// Replaces those functions' bodies with a call that emit_matrix_product understands.
void mark_matrix_products(llvm::Module& module);

bool is_matrix_product(const llvm::Instruction& instruction);
Parts emit_matrix_product(Lanes& lanes, llvm::CallInst& call);

}  // namespace zluda::cpu
