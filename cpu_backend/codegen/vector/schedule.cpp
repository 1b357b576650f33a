#include "cpu_backend/codegen/vector/schedule.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

namespace zluda::cpu {
namespace {

using namespace llvm;

bool add(Positions& positions, Position position) {
    auto* const place = lower_bound(positions, position);
    if (place != positions.end() && *place == position) return false;
    positions.insert(place, position);
    return true;
}

/// A reverse post-order in which the successors that lead to a meeting come late.
std::vector<BasicBlock*> topological_order(Function& function, function_ref<bool(const BasicBlock&)> meets_others) {
    SmallPtrSet<const BasicBlock*, 32> leads_to_meeting;
    SmallVector<const BasicBlock*> pending;
    for (const BasicBlock& block : function) {
        if (meets_others(block) && leads_to_meeting.insert(&block).second) pending.push_back(&block);
    }
    while (!pending.empty()) {
        for (const BasicBlock* earlier : predecessors(pending.pop_back_val())) {
            if (leads_to_meeting.insert(earlier).second) pending.push_back(earlier);
        }
    }

    std::vector<BasicBlock*> order;
    SmallPtrSet<const BasicBlock*, 32> seen;
    SmallVector<std::pair<BasicBlock*, SmallVector<BasicBlock*, 2>>> path;
    const auto enter = [&](BasicBlock* block) {
        if (!seen.insert(block).second) return;
        SmallVector<BasicBlock*, 2> unvisited(successors(block));
        partition(unvisited, [&](const BasicBlock* next) { return !leads_to_meeting.contains(next); });
        path.emplace_back(block, std::move(unvisited));
    };
    for (enter(&function.getEntryBlock()); !path.empty();) {
        if (path.back().second.empty()) {
            order.push_back(path.pop_back_val().first);
        } else {
            enter(path.back().second.pop_back_val());
        }
    }
    std::ranges::reverse(order);
    return order;
}

}  // namespace

Schedule::Schedule(Function& function, const DominatorTree& dominators, const LoopInfo& loops,
                   function_ref<bool(const BasicBlock&)> meets_others) {
    // The dominator tree, except that what follows a loop hangs from the loop as a whole.
    DenseMap<const void*, SmallVector<BasicBlock*, 2>> children;
    DenseMap<const BasicBlock*, const BasicBlock*> parents;
    for (BasicBlock* block : topological_order(function, meets_others)) {
        if (block->isEntryBlock()) continue;
        const BasicBlock* parent = dominators.getNode(block)->getIDom()->getBlock();
        const Loop* left = nullptr;
        for (const Loop* loop = loops.getLoopFor(parent); loop && !loop->contains(block);
             loop = loop->getParentLoop()) {
            left = loop;
        }
        children[left ? static_cast<const void*>(left) : parent].push_back(block);
        if (!loops.isLoopHeader(block)) parents[block] = left ? left->getLoopPreheader() : parent;
    }

    for (SmallVector<Step> pending{{.block = &function.getEntryBlock()}}; !pending.empty();) {
        const Step step = pending.pop_back_val();
        if (step.block) {
            positions_[step.block] = steps_.size();
            if (loops.isLoopHeader(step.block)) pending.push_back({.loop = loops.getLoopFor(step.block)});
        } else {
            loop_ends_[step.loop->getHeader()] = steps_.size();
        }
        for (BasicBlock* child : reverse(children[step.block ? static_cast<const void*>(step.block) : step.loop])) {
            pending.push_back({.block = child});
        }
        steps_.push_back(step);
    }

    for (Step& step : steps_) {
        if (!step.block) continue;
        if (isa<ReturnInst>(step.block->getTerminator())) step.targets.push_back(end());
        for (const BasicBlock* next : successors(step.block)) add(step.targets, target_of(step.block, next));
    }
    find_same_lanes(parents);
    update();
}

void Schedule::find_same_lanes(const DenseMap<const BasicBlock*, const BasicBlock*>& parents) {
    for (const auto& [block, parent] : parents) {
        const Position first = position_of(parent), here = position_of(block);
        const auto passes_by = [&](const Step& step) { return !step.targets.empty() && step.targets.back() > here; };
        if (none_of(ArrayRef(steps_).slice(first, here - first), passes_by)) steps_[here].same_lanes = first;
    }
}

Position Schedule::target_of(const BasicBlock* from, const BasicBlock* to) const {
    return position_of(to) > position_of(from) ? position_of(to) : loop_ends_.at(to);
}

bool Schedule::mark_divergent(const BasicBlock* block) {
    Step& step = steps_[position_of(block)];
    return step.targets.size() > 1 && !std::exchange(step.is_divergent, true);
}

void Schedule::leave(const Step& step, ArrayRef<Position> targets, bool all_lanes_follow) {
    Positions waiting = step.pending;
    for (const Position target : targets) {
        if (!add(waiting, target) && target != end()) steps_[target].is_join = true;
    }
    if (waiting.empty() || waiting.front() == end()) return;
    Step& following = steps_[waiting.front()];
    for (const Position other : drop_begin(waiting)) add(following.pending, other);
    following.may_be_empty |= !all_lanes_follow || targets.front() != waiting.front();
}

void Schedule::update() {
    // What waits after a loop also waits during its next turn, so that is kept from one round to the next.
    for (bool changed = true; changed;) {
        changed = false;
        for (Step& step : steps_) {
            if (!step.block || !loop_ends_.contains(step.block)) step.pending.clear();
            step.may_be_empty = false;
        }
        for (Step& step : steps_) {
            step.may_be_empty &= !step.pending.empty() && !step.same_lanes;
            if (step.may_be_empty) leave(step, {}, false);
            if (step.loop) {
                Step& header = steps_[position_of(step.loop->getHeader())];
                for (const Position other : step.pending) changed |= add(header.pending, other);
            } else if (step.is_divergent) {
                leave(step, step.targets, false);
            } else {
                for (const Position target : step.targets) leave(step, target, true);
            }
        }
    }
}

}  // namespace zluda::cpu
