// Cuts a function at chosen calls, so that control can leave there and come back from elsewhere.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace zluda::ptx {

struct Cut {
    llvm::CallInst* call;
    llvm::BasicBlock* before = nullptr;  ///< ends with a branch to `after`, for the caller to replace
    llvm::BasicBlock* after = nullptr;   ///< begins with the call, for the caller to replace
    /// The call's arguments as they are in `before`.
    llvm::SmallVector<llvm::WeakTrackingVH, 4> arguments;
};

/// Saves `values` with the first builder, and returns them as restored with the second.
using Carrier = llvm::function_ref<llvm::SmallVector<llvm::Value*>(
    const Cut& cut, llvm::ArrayRef<llvm::Value*> values, llvm::IRBuilder<>& save, llvm::IRBuilder<>& restore)>;

/// Afterwards no value reaches across a cut except through `carry`, or from the entry block if `entry_stays`.
/// Each call has lost its arguments' values to `Cut::arguments`.
void cut_at(llvm::Function& function, llvm::MutableArrayRef<Cut> cuts, bool entry_stays, Carrier carry);

}  // namespace zluda::ptx
