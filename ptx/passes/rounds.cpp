#include "ptx/passes/rounds.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Local.h>

#include <cstddef>
#include <map>
#include <utility>

#include "ptx/library/turn.h"
#include "ptx/passes/cuts.h"
#include "ptx/passes/meetings.h"
#include "ptx/passes/waits.h"

namespace zluda::ptx {
namespace {

using namespace llvm;

/// Metadata on a warp operation that the whole warp reaches together.
constexpr const char* in_step = "zluda.in_step";

using Meetings = SmallPtrSet<const Instruction*, 16>;

/// The warp operations that some lanes may come to while others have yielded. A barrier brings them together again.
Meetings meetings_after_yields(const Function& kernel) {
    SmallVector<const Instruction*> pending;
    for (const Instruction& instruction : instructions(kernel)) {
        if (primitive_of(&instruction) == Primitive::yield) pending.push_back(&instruction);
    }
    Meetings meetings;
    SmallPtrSet<const BasicBlock*, 32> seen;
    while (!pending.empty()) {
        const Instruction* place = pending.pop_back_val();
        for (; !place->isTerminator() && !is_barrier(*place); place = place->getNextNode()) {
            if (is_warp_meeting(*place)) meetings.insert(place);
        }
        if (!place->isTerminator()) continue;
        for (const BasicBlock* next : successors(place)) {
            if (seen.insert(next).second) pending.push_back(&next->front());
        }
    }
    return meetings;
}

class Rounds : IRBuilder<> {
public:
    Rounds(Function& kernel, Meetings waiting, bool may_deadlock)
        : IRBuilder(kernel.getContext()), kernel_(kernel), waiting_(std::move(waiting)), may_deadlock_(may_deadlock) {}

    void build() {
        BasicBlock* first = split_entry();
        turn_ = variable(ArrayType::get(getInt32Ty(), sizeof(Turn) / 4));
        place_ = variable(getInt32Ty());
        SmallVector<Cut> cuts = cut_kernel();
        settle_ = block("settle");
        end_threads();
        SwitchInst* resume = build_loop(first);
        for (const Cut& cut : cuts) suspend(cut, *resume);
    }

private:
    BasicBlock* block(const char* name) { return BasicBlock::Create(getContext(), name, &kernel_); }
    AllocaInst* variable(Type* type) {
        return new AllocaInst(type, kernel_.getDataLayout().getAllocaAddrSpace(), "", kernel_.getEntryBlock().begin());
    }
    Value* field(size_t offset) { return CreatePtrAdd(turn_, getInt32(offset)); }
    void set_wait(Wait wait) { CreateStore(getInt32(static_cast<unsigned>(wait)), field(offsetof(Turn, wait))); }

    /// What is harmless in any thread stays before the loop, and is not carried from round to round.
    BasicBlock* split_entry() {
        BasicBlock& entry = kernel_.getEntryBlock();
        BasicBlock* first = entry.splitBasicBlock(entry.begin(), "first");
        for (Instruction& instruction : make_early_inc_range(*first)) {
            const auto* load = dyn_cast<LoadInst>(&instruction);
            const bool is_harmless =
                isa<AllocaInst>(instruction) || (load ? load->getPointerAddressSpace() == space::arguments
                                                      : isSafeToSpeculativelyExecute(&instruction));
            const auto is_late = [&](Value* operand) {
                return isa<Instruction>(operand) && cast<Instruction>(operand)->getParent() == first;
            };
            if (is_harmless && none_of(instruction.operands(), is_late))
                instruction.moveBefore(entry.getTerminator()->getIterator());
        }
        return first;
    }

    SmallVector<Cut> cut_kernel() {
        SmallVector<Cut> cuts;
        for (Instruction& instruction : instructions(kernel_)) {
            if (is_barrier(instruction) || primitive_of(&instruction) == Primitive::yield ||
                waiting_.contains(&instruction)) {
                cuts.push_back({cast<CallInst>(&instruction)});
            }
        }
        // All places share their variables, so that a thread keeps no more than it needs at the fullest one.
        std::map<std::pair<Type*, unsigned>, AllocaInst*> slots;
        cut_at(kernel_, cuts, true, [&](const Cut&, ArrayRef<Value*> values, IRBuilder<>& save, IRBuilder<>& restore) {
            SmallDenseMap<Type*, unsigned> used;
            SmallVector<Value*> restored;
            for (Value* value : values) {
                AllocaInst*& slot = slots[{value->getType(), used[value->getType()]++}];
                if (!slot) slot = slots_.emplace_back(variable(value->getType()));
                save.CreateStore(value, slot);
                restored.push_back(restore.CreateLoad(value->getType(), slot));
            }
            return restored;
        });
        return cuts;
    }

    void end_threads() {
        for (BasicBlock& block : kernel_) {
            const auto end = find_if(block, [](Instruction& instruction) {
                const auto primitive = primitive_of(&instruction);
                return isa<ReturnInst>(instruction) || primitive == Primitive::exit || primitive == Primitive::abort;
            });
            if (end == block.end()) continue;
            const Wait wait = primitive_of(&*end) == Primitive::abort ? Wait::aborted : Wait::exited;
            changeToUnreachable(&*end);
            block.getTerminator()->eraseFromParent();
            SetInsertPoint(&block);
            set_wait(wait);
            CreateBr(settle_);
        }
        kernel_.removeFnAttr(Attribute::NoReturn);
    }

    Value* call_library(const char* name, ArrayRef<Value*> numbers) {
        SmallVector<Value*> arguments{CreateAddrSpaceCast(turn_, getPtrTy())};
        arguments.append(numbers.begin(), numbers.end());
        const auto types = map_to_vector(arguments, [](Value* argument) { return argument->getType(); });
        FunctionCallee callee =
            kernel_.getParent()->getOrInsertFunction(name, FunctionType::get(getInt32Ty(), types, false));
        CallInst* call = CreateCall(callee, arguments);
        call->setConvergent();
        call->addFnAttr(Attribute::AlwaysInline);
        return CreateIsNotNull(call);
    }

    SwitchInst* build_loop(BasicBlock* first) {
        Module& module = *kernel_.getParent();
        Type* records_type = ArrayType::get(getInt32Ty(), round_records);
        auto* records = new GlobalVariable(module, records_type, false, GlobalValue::InternalLinkage,
                                           PoisonValue::get(records_type), "zluda.rounds", nullptr,
                                           GlobalValue::NotThreadLocal, space::shared);
        records->setAlignment(Align(4));
        BasicBlock *block_round = block("block_round"), *warp_round = block("warp_round"), *run = block("run");
        BasicBlock *settle_block = block("settle_block"), *done = block("done");

        Instruction* start = kernel_.getEntryBlock().getTerminator();
        start->setSuccessor(0, block_round);
        SetInsertPoint(start);
        Value* threads = getInt32(1);
        for (unsigned dimension = 0; dimension < 3; ++dimension) {
            threads =
                CreateMul(threads, CreateCall(declare_primitive(module, Primitive::block_size), getInt32(dimension)));
        }
        for (size_t offset = 0; offset < sizeof(Turn); offset += 4) CreateStore(getInt32(0), field(offset));
        Value* is_added = CreateICmpUGE(CreateCall(declare_primitive(module, Primitive::thread_index)), threads);
        CreateStore(CreateSelect(is_added, getInt32(static_cast<unsigned>(Wait::exited)), getInt32(0)),
                    field(offsetof(Turn, wait)));
        CreateStore(getInt32(0), place_);

        SetInsertPoint(block_round);
        CreateBr(warp_round);
        SetInsertPoint(warp_round);
        CreateCondBr(CreateIsNull(CreateLoad(getInt32Ty(), field(offsetof(Turn, wait)))), run, settle_);
        SetInsertPoint(run);
        // A zero that compilers cannot see through. They would otherwise jump from one place straight to the next, and
        // make the loop irreducible.
        SwitchInst* resume = CreateSwitch(CreateXor(CreateLoad(getInt32Ty(), place_), CreateLShr(threads, 16)), first);
        SetInsertPoint(settle_);
        CreateCondBr(waiting_.empty() ? getFalse() : call_library("zluda_settle_warp", {}), warp_round, settle_block);
        SetInsertPoint(settle_block);
        CreateCondBr(call_library("zluda_settle_block", {records, threads, getInt32(may_deadlock_)}), block_round,
                     done);
        SetInsertPoint(done);
        CreateRetVoid();
        return resume;
    }

    static Wait wait_of(Primitive primitive) {
        switch (primitive) {
        case Primitive::barrier: return Wait::barrier;
        case Primitive::barrier_count: return Wait::barrier;
        case Primitive::barrier_arrive: return Wait::arrival;
        case Primitive::shuffle: return Wait::shuffle;
        case Primitive::yield: return Wait::yielded;
        default: return Wait::ballot;
        }
    }

    void suspend(const Cut& cut, SwitchInst& resume) {
        ConstantInt* place = getInt32(resume.getNumCases() + 1);
        resume.addCase(place, cut.after);
        Instruction* leave = cut.before->getTerminator();
        leave->setSuccessor(0, settle_);
        SetInsertPoint(leave);
        CreateStore(place, place_);
        set_wait(wait_of(*primitive_of(cut.call)));
        for (unsigned index = 0; index < 3; ++index) {
            Value* argument = index < cut.arguments.size() ? static_cast<Value*>(cut.arguments[index]) : getInt32(0);
            CreateStore(argument, field(offsetof(Turn, arguments) + 4 * index));
        }
        SetInsertPoint(cut.call);
        if (!cut.call->use_empty())
            cut.call->replaceAllUsesWith(CreateLoad(getInt32Ty(), field(offsetof(Turn, result))));
        // A running thread needs none of what it kept.
        for (AllocaInst* slot : slots_) CreateStore(PoisonValue::get(slot->getAllocatedType()), slot);
        cut.call->eraseFromParent();
    }

    Function& kernel_;
    const Meetings waiting_;  ///< the warp operations whose members may come in different rounds
    const bool may_deadlock_;
    AllocaInst *turn_ = nullptr, *place_ = nullptr;
    SmallVector<AllocaInst*> slots_;
    BasicBlock* settle_ = nullptr;
};

}  // namespace

void run_in_rounds(Function& kernel, const Cooperation& cooperation) {
    for (const PollingLoop& loop : find_polling_loops(kernel)) {
        if (loop.waits) insert_yield(loop);
    }
    Meetings waiting = meetings_after_yields(kernel);
    for (const Instruction& instruction : instructions(kernel)) {
        if (cooperation.meets_across_branches && is_warp_meeting(instruction)) waiting.insert(&instruction);
    }
    waiting.remove_if([](const Instruction* meeting) { return meeting->hasMetadata(in_step); });
    Rounds(kernel, std::move(waiting), cooperation.may_deadlock).build();
}

void note_matrix_products(Module& module) {
    const auto is_product = [](const Value& function) { return function.getName().starts_with("zluda_mma_"); };
    for (Function& function : module) {
        for (BasicBlock& block : function) {
            bool is_in_step = is_product(function);
            for (Instruction& instruction : block) {
                const auto* call = dyn_cast<CallInst>(&instruction);
                if (!call || isa<IntrinsicInst>(call)) continue;
                if (is_warp_meeting(*call)) {
                    if (is_in_step) instruction.setMetadata(in_step, MDNode::get(module.getContext(), {}));
                } else if (is_product(*call->getCalledOperand())) {
                    IRBuilder<> builder(&instruction);
                    if (!std::exchange(is_in_step, true))
                        builder.CreateCall(declare_primitive(module, Primitive::warp_sync), builder.getInt32(~0U));
                } else if (!is_product(function) && !call->doesNotAccessMemory()) {
                    is_in_step = false;  // it may wait, or part the lanes
                }
            }
        }
    }
}

}  // namespace zluda::ptx
