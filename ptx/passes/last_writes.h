// A barrier waits for threads that are on their way out, so the others may then read what those wrote last. In
// lockstep, the side of a branch that only leads out may run after the other, even after the loop that holds both.
// Here it is made to join the other side first, and its lanes leave from there.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Function.h>

namespace zluda::ptx {

/// Returns the blocks where they join, which must not be copied for each path. The kernel has no unreachable blocks,
/// and no meeting across its branches. `is_divergent` is asked before anything changes. A way out is left alone if
/// threads that come to it at other times or by other paths could be awaited there by one that `meets_others`.
llvm::SmallVector<llvm::BasicBlock*> order_last_writes(llvm::Function& kernel,
                                                       llvm::function_ref<bool(const llvm::BasicBlock*)> is_divergent,
                                                       llvm::function_ref<bool(const llvm::Instruction&)> meets_others);

}  // namespace zluda::ptx
