#include "ptx/passes/reducible.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>

namespace zluda::ptx {

void make_reducible(llvm::Module& module, const Toolchain& toolchain) {
    const auto is_irreducible = [](llvm::Function& function) {
        if (function.isDeclaration()) return false;
        const llvm::DominatorTree dominators(function);
        llvm::ReversePostOrderTraversal<const llvm::Function*> order(&function);
        return llvm::containsIrreducibleCFG<const llvm::BasicBlock*>(order, llvm::LoopInfo(dominators));
    };
    // fix-irreducible loses a phi's value when one block branches to two entries of a cycle, unless edges are split.
    if (llvm::any_of(module, is_irreducible))
        toolchain.optimise(module, "function(lower-switch,break-crit-edges,fix-irreducible)");
}

}  // namespace zluda::ptx
