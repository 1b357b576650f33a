#include "hip_backend/codegen/stages.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/Dominators.h>

#include "hip_backend/codegen/meetings.h"

namespace zluda::hip {
namespace {

using namespace llvm;

/// The barriers that dominate all that can follow them, and are in no loop.
SmallVector<Instruction*> find_dividing_barriers(Function& kernel) {
    const DominatorTree dominators(kernel);
    // Those with a dominance frontier.
    SmallPtrSet<const BasicBlock*, 32> bypassed;
    for (const BasicBlock& block : kernel) {
        for (const BasicBlock* earlier : predecessors(&block)) {
            const DomTreeNode* above = dominators.getNode(&block)->getIDom();
            for (const DomTreeNode* node = dominators.getNode(earlier); node != above; node = node->getIDom())
                bypassed.insert(node->getBlock());
        }
    }
    SmallVector<Instruction*> barriers;
    for (Instruction& instruction : instructions(kernel)) {
        if (is_barrier(request_of(instruction)) && !bypassed.contains(instruction.getParent()))
            barriers.push_back(&instruction);
    }
    return barriers;
}

}  // namespace

void separate_returns(Function& kernel) {
    for (BasicBlock& block : kernel) {
        Instruction* branch = block.getTerminator();
        for (BasicBlock* next : SmallSetVector<BasicBlock*, 2>(succ_begin(branch), succ_end(branch))) {
            if (!isa<ReturnInst>(next->front()) || next->getUniquePredecessor()) continue;
            BasicBlock* own = BasicBlock::Create(kernel.getContext(), "", &kernel);
            ReturnInst::Create(kernel.getContext(), own);
            branch->replaceSuccessorWith(next, own);
        }
    }
}

std::vector<Stage> divide_into_stages(Function& kernel, Instructions suspensions, bool is_divisible) {
    SmallPtrSet<BasicBlock*, 16> heads{&kernel.getEntryBlock()};
    if (is_divisible) {
        separate_returns(kernel);
        for (Instruction* barrier : find_dividing_barriers(kernel)) {
            heads.insert(barrier->getParent()->splitBasicBlock(barrier));
            suspensions.remove(barrier);
        }
    }
    const DominatorTree dominators(kernel);
    const PostDominatorTree post_dominators(kernel);
    CycleInfo cycles;
    cycles.compute(kernel);
    DenseMap<const BasicBlock*, BasicBlock*> head_of;
    for (const DomTreeNode* node : depth_first(dominators.getRootNode())) {
        BasicBlock* block = node->getBlock();
        BasicBlock* head = heads.contains(block) ? block : head_of.at(node->getIDom()->getBlock());
        head_of[block] = head;
    }

    MapVector<BasicBlock*, Stage> by_head;
    for (Instruction* each : suspensions) by_head[head_of.at(each->getParent())].suspensions.insert(each);
    for (BasicBlock& block : kernel) {
        if (isa<ReturnInst>(block.getTerminator()) || heads.contains(block.getSingleSuccessor()))
            by_head[head_of.at(&block)].ends.push_back(block.getTerminator());
    }
    std::vector<Stage> stages;
    for (auto& [head, stage] : by_head) {
        if (stage.suspensions.empty()) {
            if (stage.ends.size() > 1 && !all_of(stage.ends, IsaPred<ReturnInst>)) stages.push_back(std::move(stage));
            continue;
        }
        BasicBlock* block = stage.suspensions.front()->getParent();
        for (Instruction* each : stage.suspensions)
            block = dominators.findNearestCommonDominator(block, each->getParent());
        while (cycles.getCycle(block) || !post_dominators.dominates(block, head))
            block = dominators.getNode(block)->getIDom()->getBlock();
        stage.start =
            &*find_if(*block, [&](Instruction& each) { return each.isTerminator() || suspensions.contains(&each); });
        stages.push_back(std::move(stage));
    }
    return stages;
}

}  // namespace zluda::hip
