// A wave runs the two sides of a branch one after the other, and joins them as early as it can. That serves a meeting
// which both sides reach. This finds the branches after which a meeting on one side may need lanes from the other.
#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CycleAnalysis.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/UniformityAnalysis.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include "hip_backend/codegen/meetings.h"
#include "ptx/passes/last_writes.h"
#include "ptx/passes/meetings.h"

namespace zluda::hip {
namespace {

using namespace llvm;
using ptx::Primitive;

/// A thread's number, perhaps with something added, as in `blockIdx.x * blockDim.x + threadIdx.x`.
bool counts_threads(const Value* value) {
    const auto primitive = ptx::primitive_of(value);
    if (primitive == Primitive::thread_id || primitive == Primitive::thread_index) return true;
    if (isa<ZExtInst, SExtInst, TruncInst>(value)) return counts_threads(cast<Instruction>(value)->getOperand(0));
    const auto* sum = dyn_cast<AddOperator>(value);
    if (!sum) return false;
    const auto is_thread_plus_product = [](const Value* thread, const Value* product) {
        return isa<MulOperator>(product) && counts_threads(thread);
    };
    return is_thread_plus_product(sum->getOperand(0), sum->getOperand(1)) ||
           is_thread_plus_product(sum->getOperand(1), sum->getOperand(0));
}

/// The ways in which programs find their warp's number, or test it.
bool numbers_warps(const Instruction& instruction) {
    const auto* constant =
        instruction.getNumOperands() == 2 ? dyn_cast<ConstantInt>(instruction.getOperand(1)) : nullptr;
    if (!constant || !counts_threads(instruction.getOperand(0))) return false;
    const uint64_t value = constant->getLimitedValue();
    if (const auto* comparison = dyn_cast<ICmpInst>(&instruction)) {
        const auto predicate = comparison->getUnsignedPredicate();
        return (predicate == ICmpInst::ICMP_ULT && value % 32 == 0) ||
               (predicate == ICmpInst::ICMP_UGT && value % 32 == 31);
    }
    switch (instruction.getOpcode()) {
    case Instruction::LShr:
    case Instruction::AShr: return value >= 5;
    case Instruction::And:
    case Instruction::UDiv:
    case Instruction::SDiv: return value % 32 == 0;
    default: return false;
    }
}

/// Whether the lanes that could meet all get the same value. They are a warp, or for a barrier a wave.
bool is_common(const Job& job, const Instruction& instruction, bool to_warp) {
    const auto primitive = ptx::primitive_of(&instruction);
    if (!primitive) return to_warp && numbers_warps(instruction);
    switch (*primitive) {
    case Primitive::thread_id: {
        // Without the block's shape, rows are taken to be whole warps, unless the kernel asks for no column.
        const auto asks_column = [](const CallInst* call) {
            return cast<ConstantInt>(call->getArgOperand(0))->isZero();
        };
        return to_warp && !asks_column(cast<CallInst>(&instruction)) && job.form.block[0] % 32 == 0 &&
               any_of(job.calls_of(Primitive::thread_id), asks_column);
    }
    case Primitive::shuffle: return to_warp && isa<Constant>(instruction.getOperand(2));
    case Primitive::ballot: return to_warp;
    case Primitive::thread_index:
    case Primitive::active_lanes:
    case Primitive::is_shared:
    case Primitive::is_local: return false;
    default: return true;
    }
}

class Crossings {
public:
    Crossings(const Job& job, bool barriers)
        : job_(job), barriers_(barriers), dominators_(*job.kernel), loops_(dominators_) {
        for (const Instruction& instruction : instructions(*job.kernel)) {
            const Request request = request_of(instruction);
            if (request > Request::turn && is_barrier(request) == barriers) meetings_.push_back(&instruction);
        }
    }

    bool exist() {
        if (meetings_.empty()) return false;
        if (lie_in_irreducible_cycle()) return true;
        find_reach();
        SmallVector<const BasicBlock*> suspects;
        for (const BasicBlock* block : post_order(job_.kernel)) {
            const auto crosses = [&](const BasicBlock* side) {
                return any_of(successors(block),
                              [&](const BasicBlock* other) { return side != other && needs(block, side, other); });
            };
            if (any_of(successors(block), crosses)) suspects.push_back(block);
        }
        if (suspects.empty()) return false;
        const auto divergent = divergent_branches(job_, !barriers_ || job_.target.wave_size() == ptx::warp_size);
        return any_of(suspects, [&](const BasicBlock* block) { return divergent.contains(block); });
    }

private:
    bool lie_in_irreducible_cycle() const {
        CycleInfo cycles;
        cycles.compute(*job_.kernel);
        return any_of(meetings_, [&](const Instruction* meeting) {
            const Cycle* cycle = cycles.getCycle(meeting->getParent());
            while (cycle && cycle->isReducible()) cycle = cycle->getParentCycle();
            return cycle != nullptr;
        });
    }

    /// The meetings that lanes on this edge can still join. After a back edge, those are the ones beyond the loop.
    BitVector joinable(const BasicBlock* from, const BasicBlock* to) {
        if (!dominators_.dominates(to, from)) return joinable_[to];
        BitVector reach;
        SmallVector<Loop::Edge> exits;
        loops_.getLoopFor(to)->getExitEdges(exits);
        for (const auto& [inside, outside] : exits) reach |= joinable(inside, outside);
        return reach;
    }

    void find_reach() {
        for (size_t index = 0; index < meetings_.size(); ++index) {
            for (auto* sets : {&joinable_, &reachable_}) {
                BitVector& set = (*sets)[meetings_[index]->getParent()];
                set.resize(meetings_.size());
                set.set(index);
            }
        }
        for (bool changed = true; changed;) {
            changed = false;
            const auto add = [&](BitVector& set, const BitVector& more) {
                changed |= more.test(set);
                set |= more;
            };
            for (const BasicBlock* block : post_order(job_.kernel)) {
                for (const BasicBlock* next : successors(block)) {
                    const BitVector joins = joinable(block, next), reaches = reachable_.lookup(next);
                    add(joinable_[block], joins);
                    add(reachable_[block], reaches);
                }
            }
        }
    }

    bool can_meet(const Instruction& one, const Instruction& other) const {
        if (barriers_) return true;
        const Value *members = one.getOperand(0), *others = other.getOperand(0);
        return request_of(one) == request_of(other) &&
               (members == others || !isa<Constant>(members) || !isa<Constant>(others));
    }

    /// Whether a meeting that only `side` joins may wait for lanes that went to `other`. If it takes the whole warp,
    /// they must come to some meeting or exit. Otherwise they are taken to be no members, unless they have a meeting
    /// of their own.
    bool needs(const BasicBlock* branch, const BasicBlock* side, const BasicBlock* other) {
        const BitVector here = joinable(branch, side), there = joinable(branch, other),
                        later = reachable_.lookup(other);
        BitVector only_here = here, only_there = there;
        only_here.reset(there);
        only_there.reset(here);
        return any_of(only_here.set_bits(), [&](unsigned index) {
            const Instruction& meeting = *meetings_[index];
            return any_of((takes_whole_warp(meeting) ? later : only_there).set_bits(),
                          [&](unsigned partner) { return can_meet(meeting, *meetings_[partner]); });
        });
    }

    const Job& job_;
    bool barriers_;
    DominatorTree dominators_;
    LoopInfo loops_;
    std::vector<const Instruction*> meetings_;
    DenseMap<const BasicBlock*, BitVector> joinable_, reachable_;
};

}  // namespace

/// LLVM's analysis runs on a copy, in which each common value is replaced with one that it knows to be uniform.
SmallPtrSet<const BasicBlock*, 16> divergent_branches(const Job& job, bool within_warp) {
    ValueToValueMapTy copies;
    Function* copy = CloneFunction(job.kernel, copies);
    for (const Instruction& instruction : instructions(*job.kernel)) {
        Type* type = instruction.getType();
        if (type->isVoidTy() || !is_common(job, instruction, within_warp)) continue;
        auto* twin = cast<Instruction>(copies[&instruction]);
        twin->replaceAllUsesWith(IRBuilder<>(twin).CreateFreeze(PoisonValue::get(type)));
    }
    SmallPtrSet<const BasicBlock*, 16> divergent;
    {
        FunctionAnalysisManager analyses;
        analyses.registerPass([] { return PassInstrumentationAnalysis(); });
        analyses.registerPass([] { return DominatorTreeAnalysis(); });
        analyses.registerPass([] { return CycleAnalysis(); });
        analyses.registerPass([&] { return job.target.toolchain.machine().getTargetIRAnalysis(); });
        UniformityInfo uniformity = UniformityInfoAnalysis().run(*copy, analyses);
        for (const BasicBlock& block : *job.kernel) {
            if (uniformity.hasDivergentTerminator(*cast<BasicBlock>(copies[&block]))) divergent.insert(&block);
        }
    }
    copy->eraseFromParent();
    return divergent;
}

bool meets_across_branches(const Job& job) { return Crossings(job, false).exist() || Crossings(job, true).exist(); }

bool order_last_writes(const Job& job) {
    removeUnreachableBlocks(*job.kernel);
    std::optional<SmallPtrSet<const BasicBlock*, 16>> divergent;
    const auto is_divergent = [&](const BasicBlock* block) {
        if (!divergent) divergent = divergent_branches(job, false);
        return divergent->contains(block);
    };
    const auto meets = [](const Instruction& each) { return ptx::is_warp_meeting(each) || is_matrix_call(each); };
    const auto joins = ptx::order_last_writes(*job.kernel, {is_divergent, begins_barrier, meets});
    if (!joins) return false;
    for (BasicBlock* join : *joins) {
        IRBuilder<> builder(join->getTerminator());
        keep_joined(job, builder);
    }
    return true;
}

}  // namespace zluda::hip
