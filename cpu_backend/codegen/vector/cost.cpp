#include "cpu_backend/codegen/vector/cost.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "cpu_backend/codegen/vector/shortcuts.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// In cycles for each thread.
struct Cost {
    double scalar = 0, vector = 0;
};

/// The share of lanes that stays active past a branch on their own data, and the least share that is assumed.
constexpr double staying_lanes = 0.6, fewest_lanes = 0.25;

/// The values that come from what each lane has loaded. The others follow thread indices, and tend to have a pattern.
DenseSet<const Value*> find_data(const Function& kernel, const Shapes& shapes) {
    DenseSet<const Value*> data;
    SmallVector<const Value*> pending;
    for (const Instruction& instruction : instructions(kernel)) {
        if (isa<LoadInst, AtomicRMWInst>(instruction) && shapes[&instruction].is_varying())
            pending.push_back(&instruction);
    }
    while (!pending.empty()) {
        const Value* value = pending.pop_back_val();
        if (data.insert(value).second) append_range(pending, value->users());
    }
    return data;
}

/// Whether the load's address follows from its own last result, so that a thread by itself waits for each one.
bool chases(const Instruction& load) {
    constexpr size_t max_values = 32;
    SmallSetVector<const Value*, 16> following;
    following.insert_range(load.users());
    for (size_t index = 0; index < std::min(following.size(), max_values); ++index)
        following.insert_range(following[index]->users());
    return following.contains(&load);
}

class Estimate {
public:
    Estimate(const Function& kernel, const Shapes& shapes, const Abilities& abilities)
        : shapes_(shapes), abilities_(abilities), data_(find_data(kernel, shapes)) {}

    bool splits_lanes(const BasicBlock* block) const { return data_.contains(block->getTerminator()); }

    Cost of(const Instruction& instruction) const {
        constexpr double operation = 0.3, access = 0.6, latency = 4, division = 3, per_lane_overhead = 1;
        const double in_register = 1.0 / abilities_.register_lanes;
        if (isa<PHINode, BitCastInst, AddrSpaceCastInst, ExtractElementInst, InsertElementInst, GetElementPtrInst>(
                instruction))
            return {0, shapes_[&instruction].is_varying() ? in_register / 2 : 0};
        if (const Value* address = getLoadStorePointerOperand(&instruction)) {
            const auto elements = static_cast<double>(leaf_types(getLoadStoreType(&instruction)).size());
            const Shape& shape = shapes_[address];
            const double each = data_.contains(address)                     ? abilities_.gather_cycles
                                : shape.is_varying()                        ? abilities_.gather_cycles / 4
                                : std::abs(shape.offset(1)) > 16 * elements ? abilities_.gather_cycles / 2
                                                                            : in_register;
            return {chases(instruction) ? latency : access * elements, each * elements};
        }
        if (is_guess(instruction)) return {0, in_register};
        if (is_shortcut(instruction)) return {12 * operation, 8 * operation * in_register};
        const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
        if (instruction.isAtomic() || (isa<CallInst>(instruction) && !intrinsic)) return {0, per_lane_overhead};
        const bool divides = instruction.getOpcode() == Instruction::FDiv || instruction.isIntDivRem() ||
                             (intrinsic && intrinsic->getIntrinsicID() == Intrinsic::sqrt);
        const double scalar = divides ? division : operation;
        return {scalar, 2 * scalar * in_register};
    }

private:
    const Shapes& shapes_;
    const Abilities& abilities_;
    const DenseSet<const Value*> data_;
};

}  // namespace

double estimate_gain(const Function& kernel, const DominatorTree& dominators, const LoopInfo& loops,
                     const Schedule& schedule, const Shapes& shapes, const Abilities& abilities) {
    const BranchProbabilityInfo probabilities(kernel, loops);
    const BlockFrequencyInfo frequencies(kernel, probabilities, loops);
    const Estimate estimate(kernel, shapes, abilities);
    const auto splits_lanes = [&](const BasicBlock* block) { return estimate.splits_lanes(block); };
    std::vector<double> active(schedule.end(), 1);
    Cost total{.scalar = 1};
    for (const auto& [position, step] : enumerate(schedule.steps())) {
        if (!step.block) continue;
        if (step.same_lanes) {
            active[position] = active[*step.same_lanes];
        } else if (position > 0) {
            const BasicBlock* parent = dominators.getNode(step.block)->getIDom()->getBlock();
            SmallVector<BasicBlock*> exits;
            if (loops.isLoopHeader(step.block)) loops.getLoopFor(step.block)->getExitingBlocks(exits);
            const double share = splits_lanes(parent) || any_of(exits, splits_lanes) ? staying_lanes : 1;
            active[position] = std::max(active[schedule.position_of(parent)] * share, fewest_lanes);
        }
        const double turns = static_cast<double>(frequencies.getBlockFreq(step.block).getFrequency()) /
                             static_cast<double>(frequencies.getEntryFreq().getFrequency());
        for (const Instruction& instruction : *step.block) {
            const Cost cost = estimate.of(instruction);
            total.scalar += turns * cost.scalar;
            total.vector += turns * cost.vector / active[position];
        }
    }
    return total.scalar / total.vector;
}

}  // namespace zluda::cpu
