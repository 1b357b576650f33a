#include "ptx/passes/reducible.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ptx/passes/meetings.h"

namespace zluda::ptx {

bool make_reducible(llvm::Module& module, const Toolchain& toolchain) {
    const auto is_irreducible = [](llvm::Function& function) {
        if (function.isDeclaration()) return false;
        const llvm::DominatorTree dominators(function);
        llvm::ReversePostOrderTraversal<const llvm::Function*> order(&function);
        return llvm::containsIrreducibleCFG<const llvm::BasicBlock*>(order, llvm::LoopInfo(dominators));
    };
    if (llvm::none_of(module, is_irreducible)) return false;
    // fix-irreducible loses a phi's value when one block branches to two entries of a cycle, unless edges are split.
    toolchain.optimise(module, "function(lower-switch,break-crit-edges,fix-irreducible)");
    return true;
}

void nest_loops_around_meetings(llvm::Function& function) {
    using namespace llvm;
    const auto meets = [](const BasicBlock* block) {
        return any_of(*block, [](const Instruction& call) { return is_barrier(call) || is_warp_meeting(call); });
    };
    const DominatorTree dominators(function);
    const LoopInfo loops(dominators);
    SmallVector<std::pair<BasicBlock*, SmallVector<BasicBlock*>>> splits;
    for (const Loop* loop : loops.getLoopsInPreorder()) {
        if (loop->getLoopLatch()) continue;
        SmallPtrSet<const BasicBlock*, 16> quiet;
        for (SmallVector<const BasicBlock*> pending{loop->getHeader()}; !pending.empty();) {
            const BasicBlock* block = pending.pop_back_val();
            if (loop->contains(block) && !meets(block) && quiet.insert(block).second)
                append_range(pending, successors(block));
        }
        SmallSetVector<BasicBlock*, 4> outer(from_range, predecessors(loop->getHeader()));
        const bool has_quiet_latch = outer.remove_if([&](BasicBlock* block) { return quiet.contains(block); });
        if (has_quiet_latch && any_of(outer, [&](BasicBlock* block) { return loop->contains(block); })) {
            splits.emplace_back(loop->getHeader(), outer.takeVector());
        }
    }
    for (const auto& [header, outer] : splits) SplitBlockPredecessors(header, outer, ".outer");
}

}  // namespace zluda::ptx
