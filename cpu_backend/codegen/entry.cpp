#include "cpu_backend/codegen/entry.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/primitives.h"
#include "ptx/passes/cuts.h"
#include "ptx/passes/meetings.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// Its parameters are the Block, the first group and the end.
Function* declare_entry(Module& module, const std::string& name) {
    LLVMContext& context = module.getContext();
    Type* number = Type::getInt32Ty(context);
    auto* type = FunctionType::get(Type::getVoidTy(context), {PointerType::get(context, 0), number, number}, false);
    // A function of the module may have that name.
    if (GlobalValue* other = module.getNamedValue(name)) other->setName(name + ".local");
    Function* entry = Function::Create(type, GlobalValue::ExternalLinkage, name, module);
    entry->setVisibility(GlobalValue::ProtectedVisibility);
    entry->addDereferenceableParamAttr(0, sizeof(Block));
    entry->addParamAttr(0, Attribute::getWithAlignment(context, Align(alignof(Block))));
    return entry;
}

/// Each group has a frame: the place where it goes on, its local memory, and the values that outlive a barrier.
class BarrierLoop : IRBuilder<> {
public:
    BarrierLoop(Function& group, Function& entry, unsigned lanes, unsigned max_groups)
        : IRBuilder(entry.getContext()), entry_(entry), max_groups_(max_groups) {
        start_ = block("start");
        turn_ = block("turn");
        first_ = &group.getEntryBlock();
        entry.splice(entry.end(), &group);
        SetInsertPoint(start_);
        frames_ = CreateAlloca(getInt8Ty());
        SetInsertPoint(CreateBr(turn_));
        for (AllocaInst** variable : {&index_, &frame_, &waiting_, &truths_, &counted_}) {
            *variable = CreateAlloca(variable == &frame_ ? static_cast<Type*>(getPtrTy()) : getInt32Ty());
        }
        block_of(group)->replaceAllUsesWith(entry.getArg(0));
        SetInsertPoint(turn_);
        CreateBr(first_);
        SetInsertPoint(first_->begin());
        thread_of(group)->replaceAllUsesWith(CreateNUWMul(get(index_), getInt32(lanes)));
        group.eraseFromParent();
    }

    void build() {
        move_variables_into_frames();
        hoist_what_the_block_shares();
        SmallVector<ptx::Cut> cuts = cut_at_barriers();
        next_ = block("next_group");
        for (BasicBlock& block : entry_) {
            if (auto* leave = dyn_cast_or_null<ReturnInst>(block.getTerminator())) go_on(*leave, exited);
        }
        SwitchInst* resume = build_loop();
        for (const ptx::Cut& cut : cuts) suspend(cut, *resume);
    }

private:
    static constexpr uint32_t exited = 1;

    BasicBlock* block(const char* name) { return BasicBlock::Create(getContext(), name, &entry_); }
    Value* get(AllocaInst* variable) { return CreateLoad(variable->getAllocatedType(), variable); }
    Value* in_frame(IRBuilder<>& builder, uint64_t offset) {
        return builder.CreatePtrAdd(builder.CreateLoad(getPtrTy(), frame_), getInt64(offset));
    }
    uint64_t reserve(uint64_t bytes, Align alignment) {
        frame_alignment_ = std::max(frame_alignment_, alignment);
        frame_bytes_ = alignTo(frame_bytes_, alignment) + bytes;
        return frame_bytes_ - bytes;
    }

    void move_variables_into_frames() {
        for (Instruction& instruction : make_early_inc_range(*first_)) {
            auto* variable = dyn_cast<AllocaInst>(&instruction);
            if (!variable) continue;
            SetInsertPoint(variable);
            variable->replaceAllUsesWith(
                in_frame(*this, reserve(*variable->getAllocationSize(entry_.getDataLayout()), variable->getAlign())));
            variable->eraseFromParent();
        }
    }

    void hoist_what_the_block_shares() {
        for (Instruction& instruction : make_early_inc_range(*first_)) {
            const bool is_pure =
                instruction.hasMetadata(LLVMContext::MD_invariant_load) || !instruction.mayReadOrWriteMemory();
            const auto is_late = [&](Value* operand) {
                return isa<Instruction>(operand) && cast<Instruction>(operand)->getParent() == first_;
            };
            if (instruction.mayHaveSideEffects()) break;
            if (is_pure && !instruction.isTerminator() && none_of(instruction.operands(), is_late)) {
                instruction.moveBefore(start_->getTerminator()->getIterator());
            }
        }
    }

    SmallVector<ptx::Cut> cut_at_barriers() {
        SmallVector<ptx::Cut> cuts;
        for (Instruction& instruction : instructions(entry_)) {
            if (ptx::is_barrier(instruction)) cuts.push_back({cast<CallInst>(&instruction)});
        }
        // Each value has a slot of its own, so that it need not be saved again while it stays the same.
        DenseMap<const Value*, uint64_t> slots;
        DenseMap<const Value*, uint64_t> restored_from;
        SmallVector<std::pair<StoreInst*, uint64_t>> saves;
        ptx::cut_at(
            entry_, cuts, true, [&](const ptx::Cut&, ArrayRef<Value*> values, IRBuilder<>& save, IRBuilder<>& restore) {
                SmallVector<Value*> restored;
                for (Value* value : values) {
                    const DataLayout& layout = entry_.getDataLayout();
                    const Align alignment = std::min(layout.getPrefTypeAlign(value->getType()), Align(64));
                    const auto [slot, is_new] = slots.try_emplace(cast<LoadInst>(value)->getPointerOperand());
                    if (is_new) slot->second = reserve(layout.getTypeAllocSize(value->getType()), alignment);
                    saves.emplace_back(save.CreateAlignedStore(value, in_frame(save, slot->second), alignment),
                                       slot->second);
                    restored.push_back(
                        restore.CreateAlignedLoad(value->getType(), in_frame(restore, slot->second), alignment));
                    restored_from[restored.back()] = slot->second;
                }
                return restored;
            });
        for (const auto& [store, slot] : saves) drop_save_if_needless(*store, slot, restored_from);
        return cuts;
    }

    /// It is needless if on every path the value comes from its own slot.
    static void drop_save_if_needless(StoreInst& save, uint64_t slot,
                                      const DenseMap<const Value*, uint64_t>& restored_from) {
        SmallPtrSet<Value*, 8> seen;
        for (SmallVector<Value*> pending{save.getValueOperand()}; !pending.empty();) {
            Value* value = pending.pop_back_val();
            if (!seen.insert(value).second) continue;
            if (auto* phi = dyn_cast<PHINode>(value)) {
                append_range(pending, phi->incoming_values());
            } else if (restored_from.lookup_or(value, ~uint64_t{0}) != slot) {
                return;
            }
        }
        save.eraseFromParent();
    }

    void go_on(Instruction& terminator, uint32_t place) {
        SetInsertPoint(&terminator);
        CreateStore(getInt32(place), in_frame(*this, 0));
        CreateBr(next_);
        terminator.eraseFromParent();
    }

    SwitchInst* build_loop() {
        // An odd number of cache lines, so that the frames do not share cache sets.
        const uint64_t stride = frame_bytes_ >= 512 && frame_alignment_ <= 64 ? alignTo(frame_bytes_, 64) | 64
                                                                              : alignTo(frame_bytes_, frame_alignment_);
        frames_->setAllocatedType(ArrayType::get(getInt8Ty(), stride * max_groups_));
        frames_->setAlignment(frame_alignment_);
        BasicBlock *clear = block("clear"), *round = block("round"), *round_end = block("round_end"),
                   *done = block("done");
        const auto restart = [&] {
            CreateStore(entry_.getArg(1), index_);
            CreateStore(frames_, frame_);
        };
        const auto advance = [&](BasicBlock* more, BasicBlock* no_more) {
            Value* following = CreateNUWAdd(get(index_), getInt32(1));
            CreateStore(following, index_);
            CreateStore(in_frame(*this, stride), frame_);
            CreateCondBr(CreateICmpULT(following, entry_.getArg(2)), more, no_more);
        };
        SetInsertPoint(start_->getTerminator());
        restart();
        CreateStore(getInt32(0), truths_);
        start_->getTerminator()->setSuccessor(0, clear);
        SetInsertPoint(clear);
        CreateStore(getInt32(0), in_frame(*this, 0));
        advance(clear, round);

        SetInsertPoint(round);
        restart();
        CreateStore(get(truths_), counted_);
        CreateStore(getInt32(0), truths_);
        CreateStore(getInt32(0), waiting_);
        CreateBr(turn_);
        turn_->getTerminator()->eraseFromParent();
        SetInsertPoint(turn_);
        BasicBlock* nowhere = block("nowhere");
        SwitchInst* resume = CreateSwitch(CreateLoad(getInt32Ty(), in_frame(*this, 0)), nowhere);
        resume->addCase(getInt32(0), first_);
        resume->addCase(getInt32(exited), next_);
        SetInsertPoint(nowhere);
        CreateUnreachable();
        SetInsertPoint(next_);
        advance(turn_, round_end);
        SetInsertPoint(round_end);
        CreateCondBr(CreateIsNotNull(get(waiting_)), round, done);
        SetInsertPoint(done);
        CreateRetVoid();
        return resume;
    }

    void suspend(const ptx::Cut& cut, SwitchInst& resume) {
        const uint32_t place = resume.getNumCases();
        resume.addCase(getInt32(place), cut.after);
        SetInsertPoint(cut.before->getTerminator());
        CreateStore(getInt32(1), waiting_);
        if (cut.arguments.size() > 2) CreateStore(CreateAdd(get(truths_), cut.arguments[2]), truths_);
        go_on(*cut.before->getTerminator(), place);
        SetInsertPoint(cut.call);
        if (!cut.call->use_empty()) cut.call->replaceAllUsesWith(get(counted_));
        cut.call->eraseFromParent();
    }

    Function& entry_;
    const unsigned max_groups_;
    BasicBlock *start_, *turn_, *first_, *next_ = nullptr;
    AllocaInst *frames_, *index_ = nullptr, *frame_ = nullptr, *waiting_ = nullptr, *truths_ = nullptr,
                         *counted_ = nullptr;
    uint64_t frame_bytes_ = 4;
    Align frame_alignment_{4};
};

}  // namespace

bool has_only_plain_barriers(const Function& group) {
    bool has_barrier = false;
    for (const Function& function : *group.getParent()) {
        for (const Instruction& instruction : instructions(function)) {
            if (!needs_scheduler(instruction)) continue;
            if (&function != &group || !ptx::is_barrier(instruction)) return false;
            const auto* threads = dyn_cast<Constant>(instruction.getOperand(1));
            if (!threads || !threads->isNullValue()) return false;
            has_barrier = true;
        }
    }
    return has_barrier;
}

void add_entry(Function& group, const Descriptor& descriptor, const std::string& name) {
    Function* entry = declare_entry(*group.getParent(), name);
    LLVMContext& context = group.getContext();
    auto* start = BasicBlock::Create(context, "start", entry);
    auto* loop = BasicBlock::Create(context, "group", entry);
    auto* done = BasicBlock::Create(context, "done", entry);
    IRBuilder<> builder(start);
    builder.CreateBr(loop);
    builder.SetInsertPoint(loop);
    PHINode* index = builder.CreatePHI(builder.getInt32Ty(), 2);
    builder.CreateCall(&group, {entry->getArg(0), builder.CreateNUWMul(index, builder.getInt32(descriptor.lanes))});
    Value* next = builder.CreateNUWAdd(index, builder.getInt32(1));
    index->addIncoming(entry->getArg(1), start);
    index->addIncoming(next, loop);
    builder.CreateCondBr(descriptor.suspends ? builder.getFalse() : builder.CreateICmpULT(next, entry->getArg(2)), loop,
                         done);
    builder.SetInsertPoint(done);
    builder.CreateRetVoid();
    group.setLinkage(GlobalValue::InternalLinkage);
    if (group.hasOptNone()) return;
    group.removeFnAttr(Attribute::NoInline);
    group.addFnAttr(Attribute::AlwaysInline);
}

void add_entry_with_barriers(Function& group, unsigned lanes, unsigned max_groups, const std::string& name) {
    BarrierLoop(group, *declare_entry(*group.getParent(), name), lanes, max_groups).build();
}

}  // namespace zluda::cpu
