// A barrier waits for threads that are on their way out, so the others may then read what those wrote last. In
// lockstep, the side of a branch that only leads out may run after the other, even after the loop that holds both.
// Here it is made to join the other side first, and its lanes leave from there.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Function.h>

#include <optional>

namespace zluda::ptx {

/// What a target knows of a kernel. It is asked before anything changes.
struct Lockstep {
    llvm::function_ref<bool(const llvm::BasicBlock*)> is_divergent;
    llvm::function_ref<bool(const llvm::Instruction&)> is_barrier, meets_others;
};

/// Returns the blocks where they join, which must not be copied for each path. If the kernel would grow too much, this
/// returns nothing and leaves it unchanged. It must have no unreachable blocks, and no meeting across branches.
std::optional<llvm::SmallVector<llvm::BasicBlock*>> order_last_writes(llvm::Function& kernel, const Lockstep& lockstep);

}  // namespace zluda::ptx
