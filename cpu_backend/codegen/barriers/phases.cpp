#include "cpu_backend/codegen/barriers/phases.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CycleAnalysis.h>
#include <llvm/Analysis/IteratedDominanceFrontier.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/TargetTransformInfoImpl.h>
#include <llvm/Analysis/UniformityAnalysis.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "cpu_backend/codegen/block_access.h"
#include "ptx/passes/meetings.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// Tells LLVM's analysis of divergence what differs between the groups of a block.
class Sources final : public TargetTransformInfoImplBase {
public:
    Sources(const DataLayout& layout, bool trusts_memory)
        : TargetTransformInfoImplBase(layout), trusts_memory_(trusts_memory) {}

    bool hasBranchDivergence(const Function*) const override { return true; }

    InstructionUniformity getInstructionUniformity(const Value* value) const override {
        const auto* instruction = dyn_cast<Instruction>(value);
        if (instruction && ptx::is_barrier(*instruction)) return InstructionUniformity::AlwaysUniform;
        return is_source(value) ? InstructionUniformity::NeverUniform : InstructionUniformity::Default;
    }

private:
    bool is_source(const Value* value) const {
        if (const auto* argument = dyn_cast<Argument>(value))
            return argument->getArgNo() + 1 == argument->getParent()->arg_size();
        if (const auto* load = dyn_cast<LoadInst>(value)) {
            const bool is_trusted =
                trusts_memory_ && load->isSimple() && load->getPointerAddressSpace() == ptx::space::shared;
            return !is_trusted && !load->hasMetadata(LLVMContext::MD_invariant_load);
        }
        const auto* instruction = cast<Instruction>(value);
        return isa<AllocaInst>(value) || (!value->getType()->isVoidTy() && instruction->mayReadOrWriteMemory());
    }

    const bool trusts_memory_;
};

struct Differences {
    DenseSet<const Value*> values;
    DenseSet<const BasicBlock*> branches;
};

/// With `trusts_memory`, groups that read one shared address between two barriers get one value, as they do without a
/// race. Global memory is not trusted, since programs let other blocks set flags there at any time.
Differences find_differences(Function& group, bool trusts_memory) {
    FunctionAnalysisManager analyses;
    analyses.registerPass([] { return PassInstrumentationAnalysis(); });
    analyses.registerPass([] { return DominatorTreeAnalysis(); });
    analyses.registerPass([] { return CycleAnalysis(); });
    analyses.registerPass([&] {
        return TargetIRAnalysis([=](const Function& function) {
            return TargetTransformInfo(std::make_unique<Sources>(function.getDataLayout(), trusts_memory));
        });
    });
    // LLVM takes a choice between a common value and an undefined one for common, but here the last group's would win.
    SmallVector<std::pair<Use*, Value*>> undefined;
    for (BasicBlock& block : group) {
        for (PHINode& phi : block.phis()) {
            for (Use& incoming : phi.incoming_values()) {
                if (!isa<UndefValue>(incoming)) continue;
                undefined.emplace_back(&incoming, incoming.get());
                incoming.set(Constant::getNullValue(phi.getType()));
            }
        }
    }
    UniformityInfo uniformity = UniformityInfoAnalysis().run(group, analyses);
    for (const auto& [incoming, value] : undefined) incoming->set(value);
    Differences differences{.values = {thread_of(group)}};
    for (BasicBlock& block : group) {
        if (uniformity.hasDivergentTerminator(block)) differences.branches.insert(&block);
        for (const Instruction& instruction : block) {
            if (any_of(instruction.uses(), [&](const Use& use) { return uniformity.isDivergentUse(use); }))
                differences.values.insert(&instruction);
        }
    }
    return differences;
}

/// Otherwise every early exit would make the return a join.
void give_each_exit_a_return(Function& group) {
    for (BasicBlock& block : make_early_inc_range(group)) {
        if (!isa<ReturnInst, UnreachableInst>(block.front()) || !block.hasNPredecessorsOrMore(2)) continue;
        for (BasicBlock* from : SmallSetVector<BasicBlock*, 8>(pred_begin(&block), pred_end(&block))) {
            auto* own = BasicBlock::Create(group.getContext(), "exit", &group, &block);
            block.front().clone()->insertInto(own, own->end());
            from->getTerminator()->replaceSuccessorWith(&block, own);
        }
        block.eraseFromParent();
    }
}

}  // namespace

Phases::Phases(Function& group) {
    removeUnreachableBlocks(group);
    give_each_exit_a_return(group);
    find_heads(group);
    find_order(group);
}

void Phases::find_heads(Function& group) {
    SmallVector<CallInst*> barriers;
    for (Instruction& instruction : instructions(group)) {
        if (ptx::is_barrier(instruction)) barriers.push_back(cast<CallInst>(&instruction));
    }
    DenseMap<const BasicBlock*, CallInst*> heads{{&group.getEntryBlock(), nullptr}};
    SmallPtrSet<BasicBlock*, 16> after_barriers;
    // From the back, so that each split moves few instructions.
    for (CallInst* barrier : reverse(barriers)) {
        BasicBlock* head = barrier->getParent()->splitBasicBlock(barrier, "barrier");
        heads[head] = barrier;
        after_barriers.insert(head);
    }

    DominatorTree dominators(group);
    ForwardIDFCalculator frontier(dominators);
    frontier.setDefiningBlocks(after_barriers);
    SmallVector<BasicBlock*> joins;
    frontier.calculate(joins);
    for (BasicBlock* join : joins) {
        heads[join] = nullptr;
        for (BasicBlock* from : SmallSetVector<BasicBlock*, 8>(pred_begin(join), pred_end(join))) {
            if (!from->getSingleSuccessor()) SplitBlockPredecessors(join, from, ".edge");
        }
    }

    dominators.recalculate(group);
    for (const DomTreeNode* node : depth_first(dominators.getRootNode())) {
        BasicBlock* block = node->getBlock();
        const auto head = heads.find(block);
        if (head != heads.end()) phases_.push_back({block, head->second});
        const unsigned phase = head != heads.end() ? phases_.size() - 1 : of(node->getIDom()->getBlock());
        phase_of_[block] = phase;
        phases_[phase].blocks.push_back(block);
    }
}

std::vector<BasicBlock*> Phases::find_deciding_blocks(Function& group, bool counts_exits) const {
    // A sketch of the function, in which a phase ends at a return of its own for each place that can follow it.
    Function* sketch = Function::Create(FunctionType::get(Type::getVoidTy(group.getContext()), false),
                                        GlobalValue::InternalLinkage, "", group.getParent());
    IRBuilder<> builder(group.getContext());
    const auto new_block = [&] { return BasicBlock::Create(group.getContext(), "", sketch); };
    DenseMap<std::pair<unsigned, const BasicBlock*>, BasicBlock*> ends;
    DenseMap<const BasicBlock*, SmallVector<BasicBlock*, 2>> targets;
    DenseMap<const BasicBlock*, BasicBlock*> twins;
    SmallVector<BasicBlock*> reached;
    const auto link = [&](BasicBlock* block, BasicBlock* target) {
        targets[block].push_back(target);
        if (BasicBlock*& twin = twins[block]; !twin) {
            twin = new_block();
            reached.push_back(block);
        }
    };
    for (BasicBlock& block : group) {
        BasicBlock* next = block.getSingleSuccessor();
        if (next ? !is_head(next) : !counts_exits || !isa<ReturnInst>(block.getTerminator())) continue;
        BasicBlock*& end = ends[{of(&block), next}];
        if (!end) ReturnInst::Create(group.getContext(), end = new_block());
        link(&block, end);
    }
    for (size_t index = 0; index < reached.size(); ++index) {
        BasicBlock* block = reached[index];
        if (is_head(block)) continue;
        for (BasicBlock* from : predecessors(block)) link(from, twins[block]);
    }
    for (BasicBlock* block : reached) {
        builder.SetInsertPoint(twins[block]);
        SwitchInst* choice = builder.CreateSwitch(builder.getInt32(0), targets[block].front());
        for (BasicBlock* target : drop_begin(targets[block]))
            choice->addCase(builder.getInt32(choice->getNumCases()), target);
    }

    std::vector<BasicBlock*> deciding;
    if (!reached.empty()) {
        const PostDominatorTree tree(*sketch);
        copy_if(reached, std::back_inserter(deciding),
                [&](BasicBlock* block) { return tree.isVirtualRoot(tree.getNode(twins[block])->getIDom()); });
    }
    sketch->eraseFromParent();
    return deciding;
}

void Phases::find_order(Function& group) {
    Differences strict = find_differences(group, false);
    // A value that comes from memory stays each group's own, since a harmless race may change it. A race that decides
    // which barrier is reached is not harmless. One that decides whether a group ends may be.
    own_values_ = std::move(strict.values);
    const auto agree = [&](const std::vector<BasicBlock*>& blocks, const Differences& differences) {
        return none_of(blocks, [&](const BasicBlock* block) { return differences.branches.contains(block); });
    };
    if (agree(find_deciding_blocks(group, true), strict)) {
        order_ = Order::same;
    } else if (const auto blocks = find_deciding_blocks(group, false);
               agree(blocks, strict) || agree(blocks, find_differences(group, true))) {
        order_ = Order::same_with_exits;
    }
}

}  // namespace zluda::cpu
