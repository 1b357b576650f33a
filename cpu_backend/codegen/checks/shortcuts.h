// The checker's calls, and the tests of checks::Shortcuts that stand in front of them.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "cpu_backend/checks/abi.h"

namespace zluda::cpu::checks {

/// Calls a function of namespace `service`, with the Block and the thread.
llvm::CallInst* call_checker(llvm::IRBuilderBase& builder, const char* name, llvm::Value* site,
                             llvm::ArrayRef<llvm::Value*> numbers = {});

class ShortcutBuilder : llvm::IRBuilder<> {
public:
    ShortcutBuilder(llvm::Function& function, bool keeps_history, bool has_barriers);

    /// `check` calls service::access.
    void add_to_access(llvm::CallInst& check, const Site& site);
    /// `approach` calls service::barrier just before `barrier`, and `released` service::released just after it.
    void add_to_barrier(llvm::CallInst& approach, llvm::CallInst& barrier, llvm::CallInst* released);
    /// Reads the origin of a shuffle's result, just after it.
    llvm::Value* origin_after(llvm::CallInst& shuffle);

private:
    llvm::Value* field(size_t offset);
    llvm::Value* number_at(size_t offset);
    void set_last_access(llvm::Value* site);
    llvm::Value* is_stamped(llvm::Value* offset, uint32_t bytes);
    void call_only_if(llvm::Value* condition, llvm::CallInst& call);

    llvm::Function& function_;
    const bool keeps_history_, has_barriers_;
    llvm::Value* shortcuts_;
};

}  // namespace zluda::cpu::checks
