#include "ptx/passes/last_writes.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/CycleInfo.h>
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
    /// A branch or a switch.
    Instruction* choice;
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

bool needs_ordering(const WayOut& way, const DominatorTree& dominators, const CycleInfo& cycles, Matches meets_others) {
    const BasicBlock *fork = way.choice->getParent(), *first = way.blocks.front();
    const bool has_one_entry = all_of(
        predecessors(first), [&](const BasicBlock* from) { return from == fork || dominators.dominates(first, from); });
    size_t shared = 0;
    bool writes = false;
    for (const BasicBlock* block : way.blocks) {
        const bool is_shared = !has_one_entry || !dominators.dominates(first, block);
        // Lanes that come by another path, or on another turn of a loop, would miss a meeting in the copy.
        const bool gathers_others = is_shared || cycles.getCycle(fork);
        if (is_shared) shared += block->size();
        if (shared > longest_shared_way) return false;
        for (const Instruction& instruction : *block) {
            if (gathers_others && meets_others(instruction)) return false;
            if (primitive_of(&instruction) == Primitive::yield) return false;
            writes |= others_may_see(instruction);
        }
    }
    return writes;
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
    CycleInfo cycles;
    cycles.compute(kernel);
    const auto goes_on = [&](BasicBlock* block) { return before_barrier.contains(block); };
    std::vector<WayOut> ways;
    for (BasicBlock& block : kernel) {
        if (none_of(successors(&block), goes_on)) continue;
        for (BasicBlock* first : SmallSetVector<BasicBlock*, 2>(succ_begin(&block), succ_end(&block))) {
            if (goes_on(first)) continue;
            WayOut way{block.getTerminator(), to_vector(depth_first(first))};
            if (needs_ordering(way, dominators, cycles, meets_others)) ways.push_back(std::move(way));
        }
    }
    return ways;
}

/// Takes the cases that lead to `first` out of the switch, and tests for them ahead of it.
BranchInst* branch_ahead_of(SwitchInst* choice, BasicBlock* first) {
    BasicBlock *fork = choice->getParent(), *rest = fork->splitBasicBlock(choice);
    fork->getTerminator()->eraseFromParent();
    IRBuilder<> builder(fork);
    const bool is_default = choice->getDefaultDest() == first;
    Value* matches = builder.getFalse();
    for (auto each = choice->case_begin(); each != choice->case_end();) {
        const bool leaves = each->getCaseSuccessor() == first;
        if (leaves != is_default)
            matches = builder.CreateOr(builder.CreateICmpEQ(choice->getCondition(), each->getCaseValue()), matches);
        each = leaves ? choice->removeCase(each) : std::next(each);
    }
    if (is_default) {
        choice->setDefaultDest(choice->case_begin()->getCaseSuccessor());
        choice->removeCase(choice->case_begin());
    }
    for (PHINode& phi : first->phis()) {
        phi.addIncoming(phi.getIncomingValueForBlock(rest), fork);
        phi.removeIncomingValueIf([&](unsigned index) { return phi.getIncomingBlock(index) == rest; });
    }
    return builder.CreateCondBr(matches, is_default ? rest : first, is_default ? first : rest);
}

/// The branch is left as the only way into the copy.
SmallVector<BasicBlock*> copy_for_branch(const WayOut& way, BranchInst* branch) {
    BasicBlock* fork = branch->getParent();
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
    branch->replaceSuccessorWith(way.blocks.front(), copies.front());
    return copies;
}

BasicBlock* join_before_leaving(const WayOut& way) {
    LLVMContext& context = way.choice->getContext();
    auto* cases = dyn_cast<SwitchInst>(way.choice);
    BranchInst* branch = cases ? branch_ahead_of(cases, way.blocks.front()) : cast<BranchInst>(way.choice);
    BasicBlock *fork = branch->getParent(), *onward = branch->getSuccessor(branch->getSuccessor(0) == way.blocks.front());
    BasicBlock* join = BasicBlock::Create(context, "join", fork->getParent());
    BasicBlock* exit = BasicBlock::Create(context, "exit", fork->getParent());
    ReturnInst::Create(context, exit);
    IRBuilder<> builder(join);
    PHINode* leaves = builder.CreatePHI(builder.getInt1Ty(), 2);
    builder.CreateCondBr(leaves, exit, onward);

    for (BasicBlock* block : copy_for_branch(way, branch)) {
        if (!isa<ReturnInst>(block->getTerminator())) continue;
        block->getTerminator()->eraseFromParent();
        BranchInst::Create(join, block);
        leaves->addIncoming(builder.getTrue(), block);
    }
    branch->replaceSuccessorWith(onward, join);
    leaves->addIncoming(builder.getFalse(), fork);
    onward->replacePhiUsesWith(fork, join);
    return join;
}

}  // namespace

SmallVector<BasicBlock*> order_last_writes(Function& kernel, function_ref<bool(const BasicBlock*)> is_divergent,
                                           Matches meets_others) {
    std::vector<WayOut> ways = find_ways_out(kernel, meets_others);
    std::erase_if(ways, [&](const WayOut& way) { return !is_divergent(way.choice->getParent()); });
    SmallVector<BasicBlock*> joins = map_to_vector(ways, join_before_leaving);
    if (!joins.empty()) EliminateUnreachableBlocks(kernel);
    return joins;
}

}  // namespace zluda::ptx
