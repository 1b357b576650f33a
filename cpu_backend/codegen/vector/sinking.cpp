#include "cpu_backend/codegen/vector/sinking.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

namespace zluda::cpu {
namespace {

using namespace llvm;

bool is_worth_sinking(const Instruction& instruction) {
    if (!isa<BinaryOperator, CastInst, ICmpInst, SelectInst, GetElementPtrInst, InsertElementInst, ShuffleVectorInst>(
            instruction) ||
        instruction.getType()->isFPOrFPVectorTy()) {
        return false;
    }
    const auto is_kept_vector = [](const Value* operand) {
        const auto* shuffle = dyn_cast<ShuffleVectorInst>(operand);
        return operand->getType()->isVectorTy() && !isa<Constant>(operand) && !(shuffle && shuffle->isZeroEltSplat());
    };
    return count_if(instruction.operand_values(), is_kept_vector) <= (instruction.getType()->isVectorTy() ? 1 : 0);
}

}  // namespace

void sink_addresses(Function& function) {
    const DominatorTree dominators(function);
    const LoopInfo loops(dominators);
    for (BasicBlock* block : post_order(&function)) {
        for (Instruction& instruction : make_early_inc_range(reverse(*block))) {
            if (!is_worth_sinking(instruction)) continue;
            BasicBlock* target = nullptr;
            for (const Use& use : instruction.uses()) {
                auto* phi = dyn_cast<PHINode>(use.getUser());
                BasicBlock* place = phi ? phi->getIncomingBlock(use) : cast<Instruction>(use.getUser())->getParent();
                if (!dominators.isReachableFromEntry(place)) continue;
                target = target ? dominators.findNearestCommonDominator(target, place) : place;
            }
            while (target && loops.getLoopFor(target) != loops.getLoopFor(block))
                target = dominators.getNode(target)->getIDom()->getBlock();
            if (target && target != block) instruction.moveBefore(target->getFirstInsertionPt());
        }
    }
}

}  // namespace zluda::cpu
