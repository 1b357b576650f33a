#include "cpu_backend/codegen/vector/parking.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/SSAUpdaterBulk.h>

#include "ptx/passes/meetings.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

constexpr const char* held_marker = "zluda.held";
/// Each is one more way into the kernel's code, and many would take long to compile.
constexpr size_t max_held_meetings = 8;

/// The meeting of the whole warp that follows the loop, or else the return. Null if there are several. On the way there
/// are the `partial` meetings, of some lanes.
Instruction* find_reunion(const Loop& loop, const LoopInfo& loops, SmallVectorImpl<Instruction*>& partial) {
    SmallVector<Instruction*> meetings, returns;
    SmallPtrSet<BasicBlock*, 32> seen;
    for (SmallVector<BasicBlock*> pending{loop.getHeader()}; !pending.empty();) {
        BasicBlock* block = pending.pop_back_val();
        if (!seen.insert(block).second) continue;
        const auto meeting = find_if(*block, ptx::gathers_warp);
        for (Instruction& each : make_range(block->begin(), meeting)) {
            if (ptx::is_warp_meeting(each)) partial.push_back(&each);
        }
        if (meeting != block->end()) {
            meetings.push_back(&*meeting);
            continue;
        }
        if (isa<ReturnInst>(block->getTerminator())) returns.push_back(block->getTerminator());
        append_range(pending, successors(block));
    }
    // Lanes can come back to a meeting neither in another loop, nor from two waits.
    const auto cannot_be_held = [&](const Instruction* meeting) {
        const Loop* around = loops.getLoopFor(meeting->getParent());
        return meeting->hasMetadata(held_marker) || (around && !around->contains(&loop));
    };
    if (partial.size() > max_held_meetings || any_of(partial, cannot_be_held)) return nullptr;
    if (meetings.empty()) return returns.size() == 1 ? returns[0] : nullptr;
    if (meetings.size() > 1) return nullptr;
    // It has to come later in the same turn of any loop that it is in.
    const Loop* around = loops.getLoopFor(meetings[0]->getParent());
    return !around || (around->contains(&loop) && !seen.contains(around->getHeader())) ? meetings[0] : nullptr;
}

/// The new edges bypass definitions, but no lane that takes them uses a value that it has not computed.
void repair_uses(Function& function, BasicBlock* start) {
    DominatorTree dominators(function);
    SSAUpdaterBulk updater;
    for (Instruction& value : instructions(function)) {
        std::optional<unsigned> variable;
        for (Use& use : value.uses()) {
            if (dominators.dominates(&value, use)) continue;
            if (!variable) {
                variable = updater.AddVariable("", value.getType());
                updater.AddAvailableValue(*variable, start, PoisonValue::get(value.getType()));
                updater.AddAvailableValue(*variable, value.getParent(), &value);
            }
            updater.AddUse(*variable, &use);
        }
    }
    updater.RewriteAllUses(&dominators);
}

/// Lanes park too at a meeting that names one which is elsewhere in this turn. Adds the blocks by which they leave to
/// `leaving`.
void hold_meetings(ArrayRef<Instruction*> meetings, BasicBlock& turn, SmallVectorImpl<BasicBlock*>& leaving) {
    IRBuilder<> builder(turn.getTerminator());
    const auto active_lanes = ptx::declare_primitive(*turn.getModule(), ptx::Primitive::active_lanes);
    Value* in_turn = builder.CreateCall(active_lanes);
    for (Instruction* meeting : meetings) {
        BasicBlock* check = meeting->getParent()->splitBasicBlock(meeting, "check");
        builder.SetInsertPoint(meeting);
        meeting->setMetadata(held_marker, MDNode::get(turn.getContext(), {}));
        Value* elsewhere = builder.CreateAnd(in_turn, builder.CreateNot(builder.CreateCall(active_lanes)));
        Value* is_held = builder.CreateIsNotNull(builder.CreateAnd(elsewhere, meeting->getOperand(0)));
        Instruction* again = SplitBlockAndInsertIfThen(is_held, meeting, false);
        again->setSuccessor(0, check);
        leaving.push_back(again->getParent());
    }
}

}  // namespace

bool park_waiting_lanes(const Loop& loop, const DominatorTree& dominators, const LoopInfo& loops) {
    SmallVector<Instruction*> partial;
    Instruction* reunion = find_reunion(loop, loops, partial);
    if (!reunion) return false;
    const Loop* around = loops.getLoopFor(reunion->getParent());
    BasicBlock* start = dominators.findNearestCommonDominator(loop.getLoopPreheader(), reunion->getParent());
    for (Instruction* meeting : partial) start = dominators.findNearestCommonDominator(start, meeting->getParent());
    while (loops.getLoopFor(start) != around) start = dominators.getNode(start)->getIDom()->getBlock();
    // The loops around the wait go the same way, so that one cycle with one entry results.
    SmallVector<std::pair<BasicBlock*, BasicBlock*>> back_edges;
    for (const Loop* each = &loop; each != around; each = each->getParentLoop())
        back_edges.emplace_back(each->getLoopLatch(), each->getHeader());
    SmallVector<BasicBlock*> leaving;
    for (const auto& [latch, header] : back_edges) leaving.push_back(SplitBlockPredecessors(header, latch, ".park"));

    Function& function = *start->getParent();
    IRBuilder<> builder(function.getContext());
    BasicBlock* first = start->splitBasicBlock(start->getTerminator(), "first_turn");
    BasicBlock* turn = start->splitBasicBlock(start->getTerminator(), "turn");
    BasicBlock* arriving = reunion->getParent();
    BasicBlock* together = arriving->splitBasicBlock(reunion, "together");
    BasicBlock* parked = arriving->splitBasicBlock(arriving->getTerminator(), "parked");

    parked->getTerminator()->eraseFromParent();
    builder.SetInsertPoint(parked);
    PHINode* next_place = builder.CreatePHI(builder.getInt32Ty(), leaving.size() + 1);
    next_place->addIncoming(builder.getInt32(0), arriving);
    builder.CreateCondBr(builder.CreateIsNull(next_place), together, turn);

    turn->getTerminator()->eraseFromParent();
    builder.SetInsertPoint(turn);
    PHINode* place = builder.CreatePHI(builder.getInt32Ty(), 2);
    place->addIncoming(builder.getInt32(0), start);
    place->addIncoming(next_place, parked);
    SwitchInst* resume = builder.CreateSwitch(place, first);
    if (!partial.empty()) hold_meetings(partial, *turn, leaving);
    for (BasicBlock* block : leaving) {
        ConstantInt* number = builder.getInt32(resume->getNumCases() + 1);
        resume->addCase(number, block->splitBasicBlock(block->getTerminator(), "resume"));
        block->getTerminator()->setSuccessor(0, parked);
        next_place->addIncoming(number, block);
    }
    repair_uses(function, start);
    return true;
}

}  // namespace zluda::cpu
