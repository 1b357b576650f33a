#include "ptx/passes/cuts.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

namespace zluda::ptx {
namespace {

using namespace llvm;

SmallPtrSet<BasicBlock*, 8> blocks_entered_with(Instruction& value) {
    SmallPtrSet<BasicBlock*, 8> live;
    SmallVector<BasicBlock*> pending;
    for (const Use& use : value.uses()) {
        auto* phi = dyn_cast<PHINode>(use.getUser());
        pending.push_back(phi ? phi->getIncomingBlock(use) : cast<Instruction>(use.getUser())->getParent());
    }
    while (!pending.empty()) {
        BasicBlock* block = pending.pop_back_val();
        if (block != value.getParent() && live.insert(block).second) append_range(pending, predecessors(block));
    }
    return live;
}

}  // namespace

void cut_at(Function& function, MutableArrayRef<Cut> cuts, bool entry_stays, Carrier carry) {
    // From the back, so that each split moves few instructions.
    for (Cut& cut : reverse(cuts)) {
        // A block for the cut alone, which later cuts do not split.
        cut.before = cut.call->getParent()->splitBasicBlock(cut.call);
        cut.after = cut.before->splitBasicBlock(cut.call);
        cut.after->splitBasicBlock(cut.call->getNextNode());
        for (Use& argument : cut.call->args()) {
            cut.arguments.emplace_back(new FreezeInst(argument, "", cut.before->getTerminator()->getIterator()));
            argument.set(PoisonValue::get(argument->getType()));
        }
    }

    DenseMap<BasicBlock*, SmallVector<AllocaInst*>> variables_at;
    for (const Cut& cut : cuts) variables_at[cut.after];
    SmallVector<std::pair<Instruction*, SmallVector<BasicBlock*>>> crossing;
    for (Instruction& value : instructions(function)) {
        if (entry_stays && value.getParent()->isEntryBlock()) continue;
        SmallVector<BasicBlock*> crossed;
        copy_if(blocks_entered_with(value), std::back_inserter(crossed),
                [&](BasicBlock* block) { return variables_at.contains(block); });
        if (!crossed.empty()) crossing.emplace_back(&value, std::move(crossed));
    }
    SmallVector<AllocaInst*> variables;
    for (const auto& [value, crossed] : crossing) {
        variables.push_back(DemoteRegToStack(*value));
        for (BasicBlock* block : crossed) variables_at[block].push_back(variables.back());
    }

    for (const Cut& cut : cuts) {
        IRBuilder<> save(cut.before->getTerminator()), restore(cut.call);
        SmallVector<Value*> values;
        for (AllocaInst* variable : variables_at[cut.after])
            values.push_back(save.CreateLoad(variable->getAllocatedType(), variable));
        const SmallVector<Value*> restored = carry(cut, values, save, restore);
        for (const auto& [value, variable] : zip_equal(restored, variables_at[cut.after]))
            restore.CreateStore(value, variable);
    }
    DominatorTree dominators(function);
    PromoteMemToReg(variables, dominators);
}

}  // namespace zluda::ptx
