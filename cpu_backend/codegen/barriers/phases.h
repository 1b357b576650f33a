// Cuts the function for one group into phases, so that all groups can finish one phase before any starts the next.
//
// A phase begins at the entry, at a barrier, or where paths from several phases join. So each block is in one phase,
// which its head dominates, and no code is copied.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include <vector>

namespace llvm {
class BasicBlock;
class CallInst;
class Function;
class Instruction;
class Value;
}  // namespace llvm

namespace zluda::cpu {

struct Phase {
    llvm::BasicBlock* head;
    llvm::CallInst* barrier;  ///< at the start of the head; null at the entry and at a join
    std::vector<llvm::BasicBlock*> blocks;
};

/// How alike the groups' ways through the phases are.
enum class Order : uint8_t {
    same,             ///< all go through the same phases
    same_with_exits,  ///< but some may end early
    any,              ///< they may come to different barriers, or to a join at different times
};

class Phases {
public:
    /// Afterwards an edge into a head comes from a block with no other successor.
    explicit Phases(llvm::Function& group);

    /// The first is the entry's.
    const std::vector<Phase>& all() const { return phases_; }
    unsigned of(const llvm::BasicBlock* block) const { return phase_of_.at(block); }
    bool is_head(const llvm::BasicBlock* block) const { return phases_[of(block)].head == block; }
    Order order() const { return order_; }
    /// Whether all groups have the same value, wherever it is used.
    bool is_common(const llvm::Value* value) const { return !own_values_.contains(value); }

private:
    void find_heads(llvm::Function& group);
    void find_order(llvm::Function& group);
    /// The blocks whose branch decides in which phase a group goes on, or with `counts_exits`, whether it does.
    std::vector<llvm::BasicBlock*> find_deciding_blocks(llvm::Function& group, bool counts_exits) const;

    std::vector<Phase> phases_;
    llvm::DenseMap<const llvm::BasicBlock*, unsigned> phase_of_;
    Order order_ = Order::any;
    llvm::DenseSet<const llvm::Value*> own_values_;
};

}  // namespace zluda::cpu
