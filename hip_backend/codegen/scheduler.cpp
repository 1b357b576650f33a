#include "hip_backend/codegen/scheduler.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include "hip_backend/codegen/meetings.h"
#include "hip_backend/codegen/stages.h"

namespace zluda::hip {
namespace {

using namespace llvm;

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

bool gathers_block(const Instruction& instruction) { return is_barrier(request_of(instruction)); }

using Blocks = SmallSetVector<BasicBlock*, 16>;

/// Adds the neighbours of each block, and theirs, but does not go through a barrier.
template <typename Neighbours>
void extend_to_barriers(Blocks& blocks, Neighbours neighbours) {
    for (size_t index = 0; index < blocks.size(); ++index) {
        if (none_of(*blocks[index], gathers_block)) blocks.insert_range(neighbours(blocks[index]));
    }
}

/// The barriers that some lanes may reach while others, which branched off and will exit instead, are suspended.
void add_barriers_beside(const Job& job, Instructions& suspensions) {
    const auto backwards = [](BasicBlock* block) { return predecessors(block); };
    Blocks before_exit, before_suspension, beside;
    for (BasicBlock& block : *job.kernel) {
        if (succ_empty(&block)) before_exit.insert(&block);
    }
    extend_to_barriers(before_exit, backwards);
    for (Instruction* each : suspensions) {
        BasicBlock* block = each->getParent();
        if (before_exit.contains(block) && none_of(*block, gathers_block))
            before_suspension.insert_range(predecessors(block));
    }
    if (before_suspension.empty() || none_of(instructions(*job.kernel), gathers_block)) return;
    extend_to_barriers(before_suspension, backwards);
    const auto divergent = divergent_branches(job, false);
    for (BasicBlock* fork : before_suspension) {
        if (divergent.contains(fork)) beside.insert_range(successors(fork));
    }
    extend_to_barriers(beside, [](BasicBlock* block) { return successors(block); });
    for (BasicBlock* block : beside) {
        if (const auto barrier = find_if(*block, gathers_block); barrier != block->end()) suspensions.insert(&*barrier);
    }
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

/// One loop, from `dispatch` to `meet` and back. With no other entry and no other latch, it keeps its lanes together.
/// A stage without suspensions needs only `meet`, so that the lanes which exit in it do so before others begin to wait.
class StateMachine {
public:
    StateMachine(const Job& job, const Stage& stage)
        : job_(job), kernel_(*job.kernel), stage_(stage), builder_(kernel_.getContext()) {
        meet_ = BasicBlock::Create(kernel_.getContext(), "meet", &kernel_);
        builder_.SetInsertPoint(meet_);
        for (PHINode*& field : fields_) field = builder_.CreatePHI(builder_.getInt32Ty(), 0);
    }

    void build(const Instructions& passes) {
        BasicBlock* end = gather_ends();
        builder_.SetInsertPoint(meet_);
        if (stage_.suspensions.empty()) {
            keep_joined(job_, builder_);
            builder_.CreateBr(end);
            return;
        }
        dispatch_ = BasicBlock::Create(kernel_.getContext(), "dispatch", &kernel_);
        CallInst* answer = builder_.CreateCall(library_function(job_, "meet"),
                                               {number(0), fields_[1], fields_[2], fields_[3], fields_[4]});
        const auto has = [&](uint64_t bit) { return builder_.CreateIsNotNull(builder_.CreateAnd(answer, bit)); };
        Value* result = builder_.CreateTrunc(answer, builder_.getInt32Ty());
        Value* next = builder_.CreateSelect(has(may_resume), fields_[0], number(0));
        builder_.CreateCondBr(has(all_exited), end, dispatch_);

        BasicBlock* idle = BasicBlock::Create(kernel_.getContext(), "idle", &kernel_);
        PHINode* resumed = PHINode::Create(builder_.getInt32Ty(), 2, "", dispatch_);
        SwitchInst* choice = SwitchInst::Create(resumed, idle, stage_.suspensions.size() + 1, dispatch_);
        BasicBlock* prologue = stage_.start->getParent();
        choice->addCase(number(1), prologue->splitBasicBlock(stage_.start, "start"));
        prologue->getTerminator()->setSuccessor(0, dispatch_);
        resumed->addIncoming(number(1), prologue);
        resumed->addIncoming(next, meet_);
        arrive(idle, {fields_[0], fields_[1], fields_[2], fields_[3], fields_[4]});

        uint32_t uses = 0;
        for (Instruction* call : stage_.suspensions) {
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

    /// A lane that is through with the stage has exited as far as the others can tell. It goes on when all are.
    BasicBlock* gather_ends() {
        BasicBlock* end = BasicBlock::Create(kernel_.getContext(), "end", &kernel_);
        BasicBlock* exit = BasicBlock::Create(kernel_.getContext(), "exit", &kernel_);
        ReturnInst::Create(kernel_.getContext(), exit);
        SwitchInst* onward = SwitchInst::Create(fields_[0], exit, 1, end);
        for (Instruction* last : stage_.ends) {
            ConstantInt* place = number(isa<ReturnInst>(last) ? 0 : onward->getNumCases() + 1);
            if (!place->isZero()) onward->addCase(place, last->getSuccessor(0));
            BasicBlock* block = last->getParent();
            last->eraseFromParent();
            arrive(block, {place, number(Request::exited), number(0), number(0), number(0)});
        }
        if (onward->getNumCases() > 0 && onward->getNumCases() == stage_.ends.size())
            onward->setDefaultDest(onward->case_begin()->getCaseSuccessor());
        return end;
    }

    const Job& job_;
    Function& kernel_;
    const Stage& stage_;
    IRBuilder<> builder_;
    BasicBlock *meet_, *dispatch_ = nullptr;
    std::array<PHINode*, 5> fields_{};
};

/// A value that is used after a suspension now has to go through the meeting place.
void carry_values(Function& kernel) {
    const DominatorTree dominators(kernel);
    std::vector<Instruction*> values;
    for (Instruction& instruction : instructions(kernel)) values.push_back(&instruction);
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

}  // namespace

void schedule_lanes(Job& job) {
    join_before_next_turns(job);
    const bool waits = insert_yields(job), crosses = meets_across_branches(job);
    const bool suspends_all = crosses || job.target.always_schedule || !order_last_writes(job);
    const bool schedules = waits || suspends_all;
    set_opaque_inlined(job, true);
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
        suspensions = find_suspensions(job, suspends_all);
        if (!suspends_all) add_barriers_beside(job, suspensions);
    } while (cut_loops(job, suspensions, passes));
    if (suspensions.empty()) return;
    job.remarks.push_back(std::string("lanes are scheduled one by one, because they may ") +
                          (crosses                               ? "meet from different branches"
                           : waits || job.target.always_schedule ? "wait for each other"
                                                                 : "exit past a barrier in many places"));
    for (const Stage& stage : divide_into_stages(*job.kernel, suspensions, !suspends_all))
        StateMachine(job, stage).build(passes);
    carry_values(*job.kernel);
}

}  // namespace zluda::hip
