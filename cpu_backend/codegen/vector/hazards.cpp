#include "cpu_backend/codegen/vector/hazards.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include "ptx/passes/meetings.h"
#include "ptx/passes/waits.h"

namespace zluda::cpu {
namespace {

using namespace llvm;
using ptx::gathers_warp;

/// For each step, those that its lanes can reach without starting another turn of a loop.
std::vector<BitVector> find_reach(const Schedule& schedule) {
    std::vector<BitVector> reach(schedule.end() + 1, BitVector(schedule.end()));
    for (Position position = schedule.end(); position-- > 0;) {
        const Step& step = schedule.steps()[position];
        reach[position].set(position);
        for (const Position target : step.targets) reach[position] |= reach[target];
        if (!step.loop) continue;
        SmallVector<BasicBlock*> exits;
        step.loop->getExitBlocks(exits);
        for (const BasicBlock* exit : exits) reach[position] |= reach[schedule.position_of(exit)];
    }
    return reach;
}

}  // namespace

const Instruction* find_meeting_across_branches(const Schedule& schedule) {
    SmallVector<std::pair<Position, const Instruction*>> meetings;
    for (Position position = 0; position < schedule.end(); ++position) {
        const Step& step = schedule.steps()[position];
        if (!step.block || step.pending.empty()) continue;
        for (const Instruction& instruction : *step.block) {
            if (ptx::is_barrier(instruction) || ptx::is_warp_meeting(instruction))
                meetings.emplace_back(position, &instruction);
        }
    }
    if (meetings.size() < 2) return nullptr;
    const std::vector<BitVector> reach = find_reach(schedule);
    for (const auto& [position, call] : meetings) {
        BitVector elsewhere(schedule.end());
        for (const Position waiting : schedule.steps()[position].pending) elsewhere |= reach[waiting];
        elsewhere.reset(reach[position]);
        if (any_of(meetings,
                   [&](const auto& other) { return elsewhere[other.first] && ptx::may_pair(*call, *other.second); }))
            return call;
    }
    return nullptr;
}

namespace {

bool may_signal(const Instruction& instruction) {
    if (const auto* store = dyn_cast<StoreInst>(&instruction))
        return store->getPointerAddressSpace() != ptx::space::local;
    if (const auto* call = dyn_cast<CallInst>(&instruction)) return !call->getCalledFunction()->isDeclaration();
    return isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction);
}

/// Whether lanes that are held outside a waiting loop could be the ones to end the wait.
bool may_wait_for_held_lanes(const Schedule& schedule, const Loop& loop) {
    if (any_of(loop.blocks(), [](const BasicBlock* block) { return any_of(*block, gathers_warp); })) return false;
    SmallPtrSet<const BasicBlock*, 16> seen;
    SmallVector<const BasicBlock*> pending;
    for (const Position position : schedule.step_of(loop.getHeader()).pending) {
        if (position == schedule.end()) continue;
        const Step& step = schedule.steps()[position];
        pending.push_back(step.block ? step.block : step.loop->getHeader());
    }
    while (!pending.empty()) {
        const BasicBlock* block = pending.pop_back_val();
        if (!seen.insert(block).second) continue;
        const auto stop = find_if(*block, gathers_warp);
        if (std::any_of(block->begin(), stop, may_signal)) return true;
        if (stop == block->end()) append_range(pending, successors(block));
    }
    return false;
}

}  // namespace

const Loop* find_blocking_wait(const Schedule& schedule, const LoopInfo& loops) {
    const auto outer_first = loops.getLoopsInPreorder();
    for (const Loop* loop : reverse(outer_first)) {
        if (ptx::waits_for_memory(*loop) && may_wait_for_held_lanes(schedule, *loop)) return loop;
    }
    return nullptr;
}

}  // namespace zluda::cpu
