// The order in which a group of lanes visits a function's blocks (partial linearisation, after Moll and Hack, 2018).
//
// Blocks are numbered so that every edge leads forwards, and so that a loop, and all that a block dominates, is one
// range. The group always runs the earliest step at which lanes are waiting. Uniform branches stay branches.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallVector.h>

#include <optional>
#include <vector>

namespace llvm {
class BasicBlock;
class DominatorTree;
class Function;
class Loop;
class LoopInfo;
}  // namespace llvm

namespace zluda::cpu {

using Position = unsigned;
/// Ascending.
using Positions = llvm::SmallVector<Position, 4>;

struct Step {
    llvm::BasicBlock* block = nullptr;   ///< null for the end of a loop, where its back edge leads
    const llvm::Loop* loop = nullptr;    ///< that ends here
    Positions targets;                   ///< of the block's edges; a return leads to Schedule::end
    std::optional<Position> same_lanes;  ///< an earlier step, all of whose lanes come here

    bool is_divergent = false;
    Positions pending;          ///< where other lanes may be waiting meanwhile
    bool may_be_empty = false;  ///< it may be visited with no lane
    bool is_join = false;       ///< lanes may come by different edges, or at different times
};

class Schedule {
public:
    /// The function is reducible, and its loops are in simplified form. Of two branches, one that leads to no
    /// `meets_others` block goes first: its threads count as having exited by the time the others meet.
    Schedule(llvm::Function& function, const llvm::DominatorTree& dominators, const llvm::LoopInfo& loops,
             llvm::function_ref<bool(const llvm::BasicBlock&)> meets_others);

    const std::vector<Step>& steps() const { return steps_; }
    Position end() const { return steps_.size(); }
    Position position_of(const llvm::BasicBlock* block) const { return positions_.at(block); }
    const Step& step_of(const llvm::BasicBlock* block) const { return steps_[position_of(block)]; }
    Position target_of(const llvm::BasicBlock* from, const llvm::BasicBlock* to) const;

    /// Returns whether that is news. `update` must follow.
    bool mark_divergent(const llvm::BasicBlock* block);
    void update();

    /// Where the group goes from a step once lanes have been sent to `target`.
    static Position next(const Step& step, Position target) {
        return step.pending.empty() ? target : std::min(step.pending.front(), target);
    }

private:
    void find_same_lanes(const llvm::DenseMap<const llvm::BasicBlock*, const llvm::BasicBlock*>& parents);
    void leave(const Step& step, llvm::ArrayRef<Position> targets, bool all_lanes_follow);

    std::vector<Step> steps_;
    llvm::DenseMap<const llvm::BasicBlock*, Position> positions_, loop_ends_;
};

}  // namespace zluda::cpu
