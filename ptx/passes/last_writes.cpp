#include "ptx/passes/last_writes.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "ptx/passes/calls.h"
#include "ptx/passes/meetings.h"

namespace zluda::ptx {
namespace {

using namespace llvm;
using Matches = function_ref<bool(const Instruction&)>;

/// In instructions, for a way out that other paths share, and that therefore has to be copied.
constexpr size_t longest_shared_way = 100;

struct WayOut {
    BranchInst* branch;
    unsigned side;
    SmallVector<BasicBlock*> blocks;
};

bool others_may_see(const Instruction& instruction) {
    if (const auto* store = dyn_cast<StoreInst>(&instruction)) return store->getPointerAddressSpace() != space::local;
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (!call) return isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction);
    // After a fault the results do not count.
    const Function* callee = call->getCalledFunction();
    return call->mayWriteToMemory() && !call->isLifetimeStartOrEnd() && !primitive_of(call) &&
           !(callee && reports_fault(*callee));
}

bool needs_ordering(const WayOut& way, const DominatorTree& dominators, Matches meets_others) {
    const BasicBlockEdge edge(way.branch->getParent(), way.blocks.front());
    size_t shared = 0;
    bool writes = false;
    for (const BasicBlock* block : way.blocks) {
        if (!dominators.dominates(edge, block)) shared += block->size();
        for (const Instruction& instruction : *block) {
            if (meets_others(instruction) || primitive_of(&instruction) == Primitive::yield) return false;
            writes |= others_may_see(instruction);
        }
    }
    return writes && shared <= longest_shared_way;
}

std::vector<WayOut> find_ways_out(Function& kernel, Matches meets_others) {
    df_iterator_default_set<BasicBlock*> before_barrier;
    for (Instruction& instruction : instructions(kernel)) {
        if (!is_barrier(instruction)) continue;
        for ([[maybe_unused]] BasicBlock* block : inverse_depth_first_ext(instruction.getParent(), before_barrier)) {
        }
    }
    if (before_barrier.empty()) return {};
    const DominatorTree dominators(kernel);
    std::vector<WayOut> ways;
    for (BasicBlock& block : kernel) {
        auto* branch = dyn_cast<BranchInst>(block.getTerminator());
        if (!branch || !branch->isConditional()) continue;
        const unsigned side = before_barrier.contains(branch->getSuccessor(0));
        BasicBlock* first = branch->getSuccessor(side);
        if (before_barrier.contains(first) || !before_barrier.contains(branch->getSuccessor(1 - side))) continue;
        WayOut way{branch, side, to_vector(depth_first(first))};
        if (needs_ordering(way, dominators, meets_others)) ways.push_back(std::move(way));
    }
    return ways;
}

/// The branch is left as the only way into the copy.
SmallVector<BasicBlock*> copy_for_branch(const WayOut& way) {
    BasicBlock* fork = way.branch->getParent();
    ValueToValueMapTy twins;
    SmallVector<BasicBlock*> copies;
    for (BasicBlock* block : way.blocks)
        twins[block] = copies.emplace_back(CloneBasicBlock(block, twins, "", fork->getParent()));
    for (BasicBlock* copy : copies) {
        for (PHINode& phi : copy->phis()) {
            const auto is_foreign = [&](unsigned index) {
                const BasicBlock* from = phi.getIncomingBlock(index);
                return !twins.count(from) && (from != fork || copy != copies.front());
            };
            phi.removeIncomingValueIf(is_foreign, false);
        }
    }
    remapInstructionsInBlocks(copies, twins);
    way.blocks.front()->removePredecessor(fork, true);
    way.branch->setSuccessor(way.side, copies.front());
    return copies;
}

BasicBlock* join_before_leaving(const WayOut& way) {
    LLVMContext& context = way.branch->getContext();
    BasicBlock *fork = way.branch->getParent(), *onward = way.branch->getSuccessor(1 - way.side);
    BasicBlock* join = BasicBlock::Create(context, "join", fork->getParent());
    BasicBlock* exit = BasicBlock::Create(context, "exit", fork->getParent());
    ReturnInst::Create(context, exit);
    IRBuilder<> builder(join);
    PHINode* leaves = builder.CreatePHI(builder.getInt1Ty(), 2);
    builder.CreateCondBr(leaves, exit, onward);

    for (BasicBlock* block : copy_for_branch(way)) {
        if (!isa<ReturnInst>(block->getTerminator())) continue;
        block->getTerminator()->eraseFromParent();
        BranchInst::Create(join, block);
        leaves->addIncoming(builder.getTrue(), block);
    }
    way.branch->setSuccessor(1 - way.side, join);
    leaves->addIncoming(builder.getFalse(), fork);
    onward->replacePhiUsesWith(fork, join);
    return join;
}

}  // namespace

SmallVector<BasicBlock*> order_last_writes(Function& kernel, function_ref<bool(const BasicBlock*)> is_divergent,
                                           Matches meets_others) {
    std::vector<WayOut> ways = find_ways_out(kernel, meets_others);
    std::erase_if(ways, [&](const WayOut& way) { return !is_divergent(way.branch->getParent()); });
    SmallVector<BasicBlock*> joins = map_to_vector(ways, join_before_leaving);
    if (!joins.empty()) EliminateUnreachableBlocks(kernel);
    return joins;
}

}  // namespace zluda::ptx
