// Kernels read unwritten shared and local memory as a matter of course, and ignore the value. So each value that may
// come from such a read gets a companion, its origin (checks/abi.h), and only its use is a finding.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace zluda::cpu::checks {

class Origins {
public:
    /// `loaded` maps each load that may read unwritten memory to its origin.
    Origins(llvm::Function& function, llvm::DenseMap<llvm::Value*, llvm::Value*> loaded);

    /// Null if the value is always defined.
    llvm::Value* of(llvm::Value* value) const { return origins_.lookup(value); }

private:
    llvm::Value* compute(llvm::Instruction& instruction, llvm::IRBuilder<>& builder) const;

    llvm::DenseMap<llvm::Value*, llvm::Value*> origins_;
};

}  // namespace zluda::cpu::checks
