// dp4a, for which x86 has instructions.
#pragma once

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {

struct Bytes {
    llvm::Value* words;  ///< a vector, with four bytes in each element
    bool are_signed;
};

/// Adds the four products in each lane to its sum.
llvm::Value* add_dot_products(llvm::IRBuilder<>& builder, const Abilities& abilities, Bytes a, Bytes b,
                              llvm::Value* sums);

}  // namespace zluda::cpu
