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

#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"

namespace zluda::ptx {
namespace {

using namespace llvm;

/// In instructions, for a way out that other paths share, and that therefore has to be copied; and for all together.
constexpr size_t longest_shared_way = 100, most_growth = 5000;

struct WayOut {
    /// A branch or a switch.
    Instruction* choice;
    SmallVector<BasicBlock*> blocks;
    size_t shared_instructions = 0;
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

class Search {
public:
    Search(Function& kernel, const Lockstep& lockstep) : kernel_(kernel), lockstep_(lockstep) {
        for (BasicBlock& block : kernel) {
            if (any_of(block, lockstep.is_barrier)) barriers_.insert(&block);
        }
    }

    std::vector<WayOut> find_ways_out() {
        if (barriers_.empty()) return {};
        before_barrier_ = blocks_before_barrier(nullptr);
        dominators_.recalculate(kernel_);
        cycles_.compute(kernel_);
        std::vector<WayOut> ways;
        for (BasicBlock& fork : kernel_) {
            const Sides sides(succ_begin(&fork), succ_end(&fork));
            if (count_going_on(sides) == 0) continue;
            for (BasicBlock* first : sides) {
                if (before_barrier_.contains(first)) continue;
                std::optional<WayOut> way = way_that_writes(fork, first);
                if (way && (lockstep_.is_divergent(&fork) || others_may_pass_by(&fork)))
                    ways.push_back(std::move(*way));
            }
        }
        return ways;
    }

private:
    using Blocks = df_iterator_default_set<BasicBlock*>;
    using Sides = SmallSetVector<BasicBlock*, 2>;

    Blocks blocks_before_barrier(BasicBlock* avoided) const {
        Blocks found;
        found.insert(avoided);
        for (BasicBlock* barrier : barriers_) {
            for ([[maybe_unused]] BasicBlock* block : inverse_depth_first_ext(barrier, found)) {
            }
        }
        found.erase(avoided);
        return found;
    }

    size_t count_going_on(const Sides& sides) const {
        return count_if(sides, [&](BasicBlock* side) { return before_barrier_.contains(side); });
    }

    /// Nothing if it does not write, or cannot be copied.
    std::optional<WayOut> way_that_writes(BasicBlock& fork, BasicBlock* first) const {
        const bool has_one_entry = all_of(predecessors(first), [&](const BasicBlock* from) {
            return from == &fork || dominators_.dominates(first, from);
        });
        WayOut way{fork.getTerminator(), {}};
        bool writes = false;
        for (BasicBlock* block : depth_first(first)) {
            const bool is_shared = !has_one_entry || !dominators_.dominates(first, block);
            if (is_shared) way.shared_instructions += block->size();
            if (way.shared_instructions > longest_shared_way) return std::nullopt;
            // Lanes that come by another path, or on another turn of a loop, would miss a meeting in the copy.
            if ((is_shared || cycles_.getCycle(&fork)) && any_of(*block, lockstep_.meets_others)) return std::nullopt;
            writes |= any_of(*block, others_may_see);
            way.blocks.push_back(block);
        }
        return writes ? std::optional(std::move(way)) : std::nullopt;
    }

    /// Whether lanes may have parted since the last barrier, so that some reach the next one without coming here.
    bool others_may_pass_by(BasicBlock* fork) const {
        std::optional<Blocks> passing;
        SmallSetVector<BasicBlock*, 16> earlier;
        earlier.insert(fork);
        for (size_t index = 0; index < earlier.size(); ++index) {
            BasicBlock* block = earlier[index];
            const Sides sides(succ_begin(block), succ_end(block));
            if (count_going_on(sides) > 1 && lockstep_.is_divergent(block)) {
                if (!passing) passing = blocks_before_barrier(fork);
                if (any_of(sides, [&](BasicBlock* side) { return passing->contains(side); })) return true;
            }
            if (!barriers_.contains(block)) earlier.insert_range(predecessors(block));
        }
        return false;
    }

    Function& kernel_;
    const Lockstep& lockstep_;
    SmallPtrSet<BasicBlock*, 16> barriers_;
    Blocks before_barrier_;
    DominatorTree dominators_;
    CycleInfo cycles_;
};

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
    BasicBlock *fork = branch->getParent(),
               *onward = branch->getSuccessor(branch->getSuccessor(0) == way.blocks.front());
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

std::optional<SmallVector<BasicBlock*>> order_last_writes(Function& kernel, const Lockstep& lockstep) {
    const std::vector<WayOut> ways = Search(kernel, lockstep).find_ways_out();
    size_t growth = 0;
    for (const WayOut& way : ways) growth += way.shared_instructions;
    if (growth > most_growth) return std::nullopt;
    SmallVector<BasicBlock*> joins = map_to_vector(ways, join_before_leaving);
    if (!joins.empty()) EliminateUnreachableBlocks(kernel);
    return joins;
}

}  // namespace zluda::ptx
