#include "cpu_backend/codegen/barriers/loops.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>

#include "cpu_backend/codegen/barriers/carrying.h"
#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/primitives.h"
#include "ptx/passes/meetings.h"
#include "support/bits.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

class GroupLoops : IRBuilder<> {
public:
    GroupLoops(Function& group, Function& entry, unsigned lanes, const Layout& layout)
        : IRBuilder(entry.getContext()),
          phases_(group),
          entry_(entry),
          max_groups_(divide_up(layout.max_threads(), lanes)),
          group_count_(layout.size[0] ? static_cast<Value*>(getInt32(max_groups_)) : entry.getArg(2)),
          ended_(getInt32(phases_.all().size())),
          setup_(block("setup")),
          index_(new AllocaInst(getInt32Ty(), 0, "index", setup_)),
          frames_(*setup_, *index_, max_groups_),
          truths_(frames_.add_variable(getInt32Ty())),
          counted_(frames_.add_variable(getInt32Ty())) {
        entry.splice(entry.end(), &group);
        block_of(group)->replaceAllUsesWith(entry.getArg(0));
        ReturnInst::Create(getContext(), done_ = block("done"));
        SetInsertPoint(setup_);
        CreateStore(getInt32(0), truths_);
        CreateBr(phases_.all()[0].head);
        hoist_what_the_block_shares(*thread_of(group));

        for (const Phase& phase : phases_.all()) {
            if (phase.barrier) count_truths(phase);
            if (phases_.order() != Order::any)
                new UnreachableInst(getContext(), preludes_.emplace_back(block("phase")));
        }
        carry_values(phases_, frames_, *thread_of(group), lanes, preludes_);
        group.eraseFromParent();
        for (const Phase& phase : phases_.all()) {
            if (!phase.barrier) continue;
            SetInsertPoint(phase.barrier);
            if (!phase.barrier->use_empty()) phase.barrier->replaceAllUsesWith(get(counted_));
            phase.barrier->eraseFromParent();
        }
    }

    void build() {
        if (phases_.order() != Order::same) places_ = frames_.add_array(4, Align(4));
        if (phases_.order() == Order::any) return build_rounds();
        next_phase_ = frames_.add_variable(getInt32Ty());
        setup_->getTerminator()->setSuccessor(0, preludes_[0]);
        for (unsigned number = 0; number < preludes_.size(); ++number) build_loop(number);
    }

private:
    BasicBlock* block(const char* name) { return BasicBlock::Create(getContext(), name, &entry_); }
    Value* get(AllocaInst* variable) { return CreateLoad(variable->getAllocatedType(), variable); }
    Value* own_place() { return frames_.own(*this, places_); }

    void hoist_what_the_block_shares(const Value& thread) {
        BasicBlock* first = phases_.all()[0].head;
        for (Instruction& instruction : make_early_inc_range(*first)) {
            const bool is_pure =
                instruction.hasMetadata(LLVMContext::MD_invariant_load) || !instruction.mayReadOrWriteMemory();
            const auto is_late = [&](Value* operand) {
                return operand == &thread ||
                       (isa<Instruction>(operand) && cast<Instruction>(operand)->getParent() == first);
            };
            if (instruction.isTerminator() || !instruction.willReturn()) break;
            if (is_pure && !isa<AllocaInst>(instruction) && none_of(instruction.operands(), is_late))
                instruction.moveBefore(setup_->getTerminator()->getIterator());
        }
    }

    /// The operands of a barrier belong to the phase before it.
    void count_truths(const Phase& phase) {
        SetInsertPoint(phase.head->getSinglePredecessor()->getTerminator());
        if (phase.barrier->arg_size() > 2) CreateStore(CreateAdd(get(truths_), phase.barrier->getOperand(2)), truths_);
        for (Use& argument : phase.barrier->args()) argument.set(PoisonValue::get(argument->getType()));
    }

    void release_barrier() {
        CreateStore(get(truths_), counted_);
        CreateStore(getInt32(0), truths_);
    }

    /// Calls `leave` where a group ends the phase, with the number of its next one or `ended_`, and without a
    /// terminator.
    void each_way_out(const Phase& phase, function_ref<void(ConstantInt* next)> leave) {
        for (BasicBlock* block : phase.blocks) {
            BasicBlock* next = block->getSingleSuccessor();
            if (next ? !phases_.is_head(next) : !isa<ReturnInst>(block->getTerminator())) continue;
            block->getTerminator()->eraseFromParent();
            SetInsertPoint(block);
            leave(next ? getInt32(phases_.of(next)) : ended_);
        }
    }

    void advance(BasicBlock* more, BasicBlock* no_more) {
        Value* following = CreateNUWAdd(get(index_), getInt32(1));
        CreateStore(following, index_);
        CreateCondBr(CreateICmpULT(following, group_count_), more, no_more);
    }

    /// Such a phase only steps a loop's counter, or chooses the next one.
    bool is_same_for_all_groups(const Phase& phase) const {
        const auto matters = [&](const Instruction& instruction) {
            const Value* address = getLoadStorePointerOperand(&instruction);
            if (address == index_ || address == truths_) return true;
            return instruction.mayHaveSideEffects() && !(address && isa<AllocaInst>(address));
        };
        return none_of(phase.blocks, [&](const BasicBlock* block) { return any_of(*block, matters); });
    }

    void build_loop(unsigned number) {
        const Phase& phase = phases_.all()[number];
        const bool has_exits = phases_.order() == Order::same_with_exits;
        const bool runs_once = is_same_for_all_groups(phase) && !has_exits;
        BasicBlock *turn = block("turn"), *latch = block("next_group"), *after = block("phase_done");
        preludes_[number]->getTerminator()->eraseFromParent();
        SetInsertPoint(preludes_[number]);
        if (phase.barrier) release_barrier();
        CreateStore(getInt32(0), index_);
        CreateStore(ended_, next_phase_);
        CreateBr(turn);

        SetInsertPoint(turn);
        if (has_exits && number > 0) {
            CreateCondBr(CreateIsNull(CreateLoad(getInt32Ty(), own_place())), phase.head, latch);
        } else {
            if (has_exits) CreateStore(getInt32(0), own_place());
            CreateBr(phase.head);
        }
        SmallSetVector<ConstantInt*, 2> following;
        if (has_exits) following.insert(ended_);
        each_way_out(phase, [&](ConstantInt* next) {
            following.insert(next);
            CreateStore(next, has_exits && next == ended_ ? own_place() : next_phase_);
            CreateBr(latch);
        });

        SetInsertPoint(latch);
        if (runs_once) {
            CreateBr(after);
        } else {
            advance(turn, after);
        }
        SetInsertPoint(after);
        const auto start_of = [&](ConstantInt* next) {
            return next == ended_ ? done_ : preludes_[next->getZExtValue()];
        };
        SwitchInst* choice = CreateSwitch(get(next_phase_), following.empty() ? done_ : start_of(following[0]));
        for (size_t index = 1; index < following.size(); ++index)
            choice->addCase(following[index], start_of(following[index]));
    }

    /// In each round, every group goes from its own place to its next barrier.
    void build_rounds() {
        AllocaInst* waiting = frames_.add_variable(getInt1Ty());
        BasicBlock *clear = block("clear"), *round = block("round"), *turn = block("turn"),
                   *latch = block("next_group"), *round_end = block("round_end");
        SetInsertPoint(setup_->getTerminator());
        CreateStore(getInt32(0), index_);
        setup_->getTerminator()->setSuccessor(0, clear);
        SetInsertPoint(clear);
        CreateStore(getInt32(0), own_place());
        advance(clear, round);

        SetInsertPoint(round);
        release_barrier();
        CreateStore(getInt32(0), index_);
        CreateStore(getFalse(), waiting);
        CreateBr(turn);
        SetInsertPoint(turn);
        SwitchInst* resume = CreateSwitch(CreateLoad(getInt32Ty(), own_place()), latch);
        for (const auto& [number, phase] : enumerate(phases_.all())) {
            if (number == 0 || phase.barrier) resume->addCase(getInt32(number), phase.head);
            each_way_out(phase, [&](ConstantInt* next) {
                const Phase* target = next == ended_ ? nullptr : &phases_.all()[next->getZExtValue()];
                const bool goes_on = target && !target->barrier;
                if (!goes_on) CreateStore(next, own_place());
                if (target && !goes_on) CreateStore(getTrue(), waiting);
                CreateBr(goes_on ? target->head : latch);
            });
        }
        SetInsertPoint(latch);
        advance(turn, round_end);
        SetInsertPoint(round_end);
        CreateCondBr(get(waiting), round, done_);
    }

    const Phases phases_;
    Function& entry_;
    const unsigned max_groups_;
    Value* const group_count_;
    ConstantInt* const ended_;  ///< in place of a phase's number
    BasicBlock *const setup_, *done_ = nullptr;
    AllocaInst* const index_;
    Frames frames_;
    AllocaInst *const truths_, *const counted_, *next_phase_ = nullptr;
    Frames::Array places_{};
    std::vector<BasicBlock*> preludes_;
};

}  // namespace

bool has_only_plain_barriers(const Function& group) {
    const Value* number = nullptr;
    for (const Function& function : *group.getParent()) {
        for (const Instruction& instruction : instructions(function)) {
            if (!needs_scheduler(instruction)) continue;
            if (&function != &group || !ptx::is_barrier(instruction)) return false;
            const auto* threads = dyn_cast<Constant>(instruction.getOperand(1));
            if (!threads || !threads->isNullValue()) return false;
            // Threads at barriers with different numbers are deadlocked, which only the scheduler sees.
            if (!number) number = instruction.getOperand(0);
            if (!isa<Constant>(number) || number != instruction.getOperand(0)) return false;
        }
    }
    return number != nullptr;
}

void loop_over_groups(Function& group, Function& entry, unsigned lanes, const Layout& layout) {
    GroupLoops(group, entry, lanes, layout).build();
}

}  // namespace zluda::cpu
