// dp4a, for which x86 has instructions.
#pragma once

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {

/// Keeps the device library's function from being inlined, until a path has been chosen.
void keep_dot_products(llvm::Module& module);
/// Makes its calls wait for `emit_dot_product`.
void mark_dot_products(llvm::Module& module);
bool is_dot_product(const llvm::Instruction& instruction);
Parts emit_dot_product(Lanes& lanes, llvm::CallInst& call);

struct Bytes {
    llvm::Value* words;  ///< a vector, with four bytes in each element
    bool are_signed;
};

/// Adds the four products in each lane to its sum.
llvm::Value* add_dot_products(llvm::IRBuilder<>& builder, const Abilities& abilities, Bytes a, Bytes b,
                              llvm::Value* sums);

}  // namespace zluda::cpu
