#include "hip_backend/codegen/scheduler.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include "hip_backend/codegen/meetings.h"

namespace zluda::hip {
namespace {

using namespace llvm;
using Instructions = SmallSetVector<Instruction*, 16>;

/// How far the lanes of a wave may have drifted.
enum class Spread : uint8_t { together, by_warps, apart };

/// A yield lets lanes drift, and a meeting of the whole warp or block gathers them. Only a meeting that they may
/// reach apart has to suspend.
Instructions find_suspensions(const Job& job, bool all) {
    const Spread after_warp = job.target.wave_size() == ptx::warp_size ? Spread::together : Spread::by_warps;
    Instructions suspensions;
    DenseMap<const BasicBlock*, Spread> at_end;
    const ReversePostOrderTraversal<Function*> order(job.kernel);
    for (bool changed = true; changed;) {
        changed = false;
        for (BasicBlock* block : order) {
            Spread spread = Spread::together;
            for (const BasicBlock* earlier : predecessors(block)) spread = std::max(spread, at_end.lookup(earlier));
            for (Instruction& instruction : *block) {
                const Request request = request_of(instruction);
                if (request == Request::none) continue;
                const Spread tolerated = is_barrier(request) ? Spread::together : Spread::by_warps;
                if (all || request == Request::turn || spread > tolerated) suspensions.insert(&instruction);
                if (request == Request::turn) spread = Spread::apart;
                if (takes_whole_warp(instruction))
                    spread = std::min(spread, is_barrier(request) ? Spread::together : after_warp);
            }
            changed |= std::exchange(at_end[block], spread) != spread;
        }
    }
    return suspensions;
}

/// Resuming inside a loop would give it a second entry, and then nothing says where its lanes join. So a loop that
/// may suspend does so on every turn. Returns whether that took another yield, which it adds to `passes`.
bool cut_loops(const Job& job, const Instructions& suspensions, Instructions& passes) {
    const DominatorTree dominators(*job.kernel);
    const LoopInfo loops(dominators);
    SmallSetVector<std::pair<BasicBlock*, BasicBlock*>, 4> edges;
    for (const Loop* loop : loops.getLoopsInPreorder()) {
        const auto inside =
            make_filter_range(suspensions, [&](const Instruction* each) { return loop->contains(each); });
        SmallVector<BasicBlock*> latches;
        if (!inside.empty()) loop->getLoopLatches(latches);
        for (BasicBlock* latch : latches) {
            if (none_of(inside,
                        [&](const Instruction* each) { return dominators.dominates(each->getParent(), latch); })) {
                edges.insert({latch, loop->getHeader()});
            }
        }
    }
    for (const auto& [latch, header] : edges) {
        IRBuilder<> builder(place_on_edge(latch, header));
        passes.insert(cast<Instruction>(call_primitive(builder, ptx::Primitive::yield)));
    }
    return !edges.empty();
}

/// The last place before any suspension that all lanes pass once. What precedes it stays outside the machine, where
/// uniform values keep to scalar registers.
Instruction* find_start(Function& kernel, const Instructions& suspensions) {
    const DominatorTree dominators(kernel);
    const PostDominatorTree post_dominators(kernel);
    CycleInfo cycles;
    cycles.compute(kernel);
    BasicBlock* block = suspensions.front()->getParent();
    for (Instruction* each : suspensions) block = dominators.findNearestCommonDominator(block, each->getParent());
    while (cycles.getCycle(block) || !post_dominators.dominates(block, &kernel.getEntryBlock())) {
        block = dominators.getNode(block)->getIDom()->getBlock();
    }
    return &*find_if(*block, [&](Instruction& each) { return each.isTerminator() || suspensions.contains(&each); });
}

/// One loop, from `dispatch` to `meet` and back. With no other entry and no other latch, it keeps its lanes together.
class StateMachine {
public:
    StateMachine(const Job& job, Instruction* start)
        : job_(job), kernel_(*job.kernel), start_(start), builder_(kernel_.getContext()) {
        SmallVector<ReturnInst*> returns;
        for (BasicBlock& block : kernel_) {
            if (auto* exit = dyn_cast<ReturnInst>(block.getTerminator())) returns.push_back(exit);
        }
        meet_ = BasicBlock::Create(kernel_.getContext(), "meet", &kernel_);
        dispatch_ = BasicBlock::Create(kernel_.getContext(), "dispatch", &kernel_);
        builder_.SetInsertPoint(meet_);
        for (PHINode*& field : fields_) field = builder_.CreatePHI(builder_.getInt32Ty(), 0);
        for (ReturnInst* exit : returns) {
            BasicBlock* block = exit->getParent();
            exit->eraseFromParent();
            arrive(block, {number(0), number(Request::exited), number(0), number(0), number(0)});
        }
    }

    void build(const Instructions& suspensions, const Instructions& passes) {
        builder_.SetInsertPoint(meet_);
        CallInst* answer = builder_.CreateCall(library_function(job_, "meet"),
                                               {number(0), fields_[1], fields_[2], fields_[3], fields_[4]});
        const auto has = [&](uint64_t bit) { return builder_.CreateIsNotNull(builder_.CreateAnd(answer, bit)); };
        Value* result = builder_.CreateTrunc(answer, builder_.getInt32Ty());
        Value* next = builder_.CreateSelect(has(may_resume), fields_[0], number(0));
        BasicBlock* end = BasicBlock::Create(kernel_.getContext(), "end", &kernel_);
        builder_.CreateCondBr(has(all_exited), end, dispatch_);
        ReturnInst::Create(kernel_.getContext(), end);

        BasicBlock* idle = BasicBlock::Create(kernel_.getContext(), "idle", &kernel_);
        PHINode* resumed = PHINode::Create(builder_.getInt32Ty(), 2, "", dispatch_);
        SwitchInst* choice = SwitchInst::Create(resumed, idle, suspensions.size() + 1, dispatch_);
        BasicBlock* prologue = start_->getParent();
        choice->addCase(number(1), prologue->splitBasicBlock(start_, "start"));
        prologue->getTerminator()->setSuccessor(0, dispatch_);
        resumed->addIncoming(number(1), prologue);
        resumed->addIncoming(next, meet_);
        arrive(idle, {fields_[0], fields_[1], fields_[2], fields_[3], fields_[4]});

        uint32_t uses = 0;
        for (Instruction* call : suspensions) {
            const Request request = passes.contains(call) ? Request::none : request_of(*call);
            uses |= 1U << static_cast<unsigned>(request);
            ConstantInt* place = number(choice->getNumCases() + 1);
            BasicBlock* before = call->getParent();
            choice->addCase(place, before->splitBasicBlock(call->getNextNode(), "resume"));
            before->getTerminator()->eraseFromParent();
            Fields fields{place, number(request), number(0), number(0), number(0)};
            const auto* primitive = cast<CallInst>(call);
            if (request == Request::barrier_count) fields[3] = primitive->getArgOperand(2);
            if (!is_barrier(request)) llvm::copy(primitive->args(), &fields[2]);
            arrive(before, fields);
            if (!call->use_empty()) {
                // A copy, because the shared result changes at the next meeting.
                BasicBlock* resume = choice->findCaseValue(place)->getCaseSuccessor();
                call->replaceAllUsesWith(new FreezeInst(result, "", resume->begin()));
            }
            call->eraseFromParent();
        }
        answer->setArgOperand(0, number(uses));
        carry_values();
    }

private:
    /// Where to resume (0 for nowhere), the request, and its members, value and source.
    using Fields = std::array<Value*, 5>;

    template <typename Number>
    ConstantInt* number(Number value) {
        return builder_.getInt32(static_cast<uint32_t>(value));
    }

    void arrive(BasicBlock* from, const Fields& values) {
        BranchInst::Create(meet_, from);
        for (size_t i = 0; i < values.size(); ++i) fields_[i]->addIncoming(values[i], from);
    }

    /// A value that is used after a suspension now has to go through the meeting place.
    void carry_values() {
        const DominatorTree dominators(kernel_);
        std::vector<Instruction*> values;
        for (Instruction& instruction : instructions(kernel_)) values.push_back(&instruction);
        for (Instruction* value : values) {
            SmallVector<Use*> cut_off;
            for (Use& use : value->uses()) {
                if (!dominators.dominates(value, use)) cut_off.push_back(&use);
            }
            if (cut_off.empty()) continue;
            SSAUpdater updater;
            updater.Initialize(value->getType(), value->getName());
            updater.AddAvailableValue(value->getParent(), value);
            for (Use* use : cut_off) updater.RewriteUse(*use);
        }
    }

    const Job& job_;
    Function& kernel_;
    Instruction* start_;
    IRBuilder<> builder_;
    BasicBlock *meet_, *dispatch_;
    std::array<PHINode*, 5> fields_{};
};

}  // namespace

void schedule_lanes(Job& job) {
    const bool waits = insert_yields(job), crosses = meets_across_branches(job);
    set_opaque_inlined(job, true);
    const bool schedules = waits || crosses || job.target.always_schedule;
    for (Instruction* call : job.find(is_matrix_call)) {
        IRBuilder<> builder(call);
        if (schedules && call->getFunction() == job.kernel)
            call_primitive(builder, ptx::Primitive::warp_sync, {builder.getInt32(~0U)});
    }
    if (!schedules) return;

    removeUnreachableBlocks(*job.kernel);
    for (Instruction& instruction : make_early_inc_range(job.kernel->getEntryBlock())) {
        const auto* variable = dyn_cast<AllocaInst>(&instruction);
        if (variable && variable->isStaticAlloca()) instruction.moveBefore(job.kernel->getEntryBlock().begin());
    }
    Instructions suspensions, passes;
    do {
        suspensions = find_suspensions(job, crosses || job.target.always_schedule);
    } while (cut_loops(job, suspensions, passes));
    if (suspensions.empty()) return;
    job.remarks.push_back(std::string("lanes are scheduled one by one, because they may ") +
                          (crosses ? "meet from different branches" : "wait for each other"));
    StateMachine(job, find_start(*job.kernel, suspensions)).build(suspensions, passes);
}

}  // namespace zluda::hip
