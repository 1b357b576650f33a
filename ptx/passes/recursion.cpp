#include "ptx/passes/recursion.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"
#include "ptx/passes/cuts.h"

namespace zluda::ptx {
namespace {

using namespace llvm;

constexpr uint64_t frame_alignment = 16;

bool allocates_as_it_runs(const Instruction& instruction) {
    const auto* variable = dyn_cast<AllocaInst>(&instruction);
    return variable && !variable->isStaticAlloca();
}

/// A call pushes the caller's live values and then the number of the place to return to.
class ExplicitStack {
public:
    ExplicitStack(Function& kernel, uint32_t bytes) : kernel_(kernel), builder_(kernel.getContext()), bytes_(bytes) {
        BasicBlock* body = &kernel.getEntryBlock();
        builder_.SetInsertPoint(BasicBlock::Create(kernel.getContext(), "stack", &kernel, body));
        for (Instruction& instruction : make_early_inc_range(*body)) {
            auto* fixed = dyn_cast<AllocaInst>(&instruction);
            if (fixed && isa<Constant>(fixed->getArraySize()))
                fixed->moveBefore(*builder_.GetInsertBlock(), builder_.GetInsertPoint());
        }
        builder_.SetInsertPoint(builder_.CreateBr(body));
        memory_ = variable(ArrayType::get(builder_.getInt8Ty(), bytes));
        memory_->setAlignment(Align(frame_alignment));
        top_ = variable(builder_.getInt32Ty());
        builder_.CreateStore(builder_.getInt32(0), top_);
    }

    void absorb(ArrayRef<Function*> functions) {
        for (Function* function : functions) enter(*function);
        SmallVector<Cut> cuts;
        SmallVector<Function*> all(functions);
        all.push_back(&kernel_);
        for (Function* function : all) {
            move_allocations(*function);
            cut_calls(*function, cuts);
        }
        for (auto& [function, routine] : routines_) {
            kernel_.splice(kernel_.end(), function);
            builder_.SetInsertPoint(routine.exit->getTerminator());
            Value* place = builder_.CreateLoad(builder_.getInt32Ty(), at(builder_, top(builder_), -4));
            routine.returns = builder_.CreateSwitch(place, routine.exit);
            routine.exit->getTerminator()->eraseFromParent();
        }
        for (const Cut& cut : cuts) connect(cut);
        for (auto& [function, routine] : routines_) function->eraseFromParent();
        for (Instruction* overflows : checks_) {
            builder_.SetInsertPoint(SplitBlockAndInsertIfThen(overflows, overflows->getNextNode(), true));
            builder_.CreateCall(kernel_.getParent()->getOrInsertFunction("zluda_stack_overflow", builder_.getVoidTy()));
        }
    }

private:
    struct Routine {
        BasicBlock *entry = nullptr, *exit = nullptr;
        SmallVector<AllocaInst*> parameters;
        AllocaInst* result = nullptr;
        SwitchInst* returns = nullptr;
        unsigned callers = 0;
    };

    AllocaInst* variable(Type* type) {
        return new AllocaInst(type, kernel_.getDataLayout().getAllocaAddrSpace(), "", kernel_.getEntryBlock().begin());
    }
    Value* top(IRBuilder<>& builder) { return builder.CreateLoad(builder.getInt32Ty(), top_); }
    Value* at(IRBuilder<>& builder, Value* base, int offset) {
        return builder.CreatePtrAdd(memory_, builder.CreateAdd(base, builder.getInt32(offset)));
    }

    /// Returns the offset of the new bytes.
    Value* push(IRBuilder<>& builder, Value* bytes) {
        Value* base = top(builder);
        Value* room = builder.CreateZExt(builder.CreateSub(builder.getInt32(bytes_), base), builder.getInt64Ty());
        checks_.push_back(builder.Insert(new ICmpInst(ICmpInst::ICMP_UGT, bytes, room)));
        Value* rounded =
            builder.CreateAnd(builder.CreateAdd(bytes, builder.getInt64(frame_alignment - 1)), -frame_alignment);
        builder.CreateStore(builder.CreateAdd(base, builder.CreateTrunc(rounded, builder.getInt32Ty())), top_);
        return base;
    }

    /// Replaces the function's parameters and returns with variables.
    void enter(Function& function) {
        Routine& routine = routines_[&function];
        routine.entry = &function.getEntryBlock();
        builder_.SetInsertPoint(routine.entry->begin());
        Value* frame = top(builder_);
        for (Argument& parameter : function.args()) {
            parameter.replaceAllUsesWith(builder_.CreateLoad(
                parameter.getType(), routine.parameters.emplace_back(variable(parameter.getType()))));
        }
        if (!function.getReturnType()->isVoidTy()) routine.result = variable(function.getReturnType());
        routine.exit = BasicBlock::Create(function.getContext(), "return", &function);
        IRBuilder<>(routine.exit).CreateUnreachable();
        for (BasicBlock& block : function) {
            auto* leave = dyn_cast<ReturnInst>(block.getTerminator());
            if (!leave) continue;
            builder_.SetInsertPoint(leave);
            if (routine.result) builder_.CreateStore(leave->getReturnValue(), routine.result);
            builder_.CreateStore(frame, top_);
            builder_.CreateBr(routine.exit);
            leave->eraseFromParent();
        }
    }

    void move_allocations(Function& function) {
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            auto* allocation = dyn_cast<AllocaInst>(&instruction);
            const auto* call = dyn_cast<IntrinsicInst>(&instruction);
            const Intrinsic::ID intrinsic = call ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
            builder_.SetInsertPoint(&instruction);
            if (allocation && allocation->getParent() != &kernel_.getEntryBlock()) {
                const uint64_t each = function.getDataLayout().getTypeAllocSize(allocation->getAllocatedType());
                const uint64_t slack = allocation->getAlign() > frame_alignment ? allocation->getAlign().value() : 0;
                Value* bytes = builder_.CreateMul(
                    builder_.CreateZExt(allocation->getArraySize(), builder_.getInt64Ty()), builder_.getInt64(each));
                Value* offset = push(builder_, builder_.CreateAdd(bytes, builder_.getInt64(slack)));
                if (slack) {
                    offset =
                        builder_.CreateAnd(builder_.CreateAdd(offset, builder_.getInt32(slack - 1)), -uint32_t(slack));
                    memory_->setAlignment(std::max(memory_->getAlign(), allocation->getAlign()));
                }
                allocation->replaceAllUsesWith(at(builder_, offset, 0));
            } else if (intrinsic == Intrinsic::stacksave) {
                instruction.replaceAllUsesWith(
                    builder_.CreateAddrSpaceCast(at(builder_, top(builder_), 0), instruction.getType()));
            } else if (intrinsic == Intrinsic::stackrestore) {
                Value* saved = builder_.CreateAddrSpaceCast(instruction.getOperand(0), memory_->getType());
                builder_.CreateStore(builder_.CreateTrunc(builder_.CreatePtrDiff(builder_.getInt8Ty(), saved, memory_),
                                                          builder_.getInt32Ty()),
                                     top_);
            } else if (!instruction.isLifetimeStartOrEnd()) {
                continue;
            }
            instruction.eraseFromParent();
        }
    }

    void cut_calls(Function& function, SmallVector<Cut>& all_cuts) {
        SmallVector<Cut> cuts;
        for (Instruction& instruction : instructions(function)) {
            auto* call = dyn_cast<CallInst>(&instruction);
            if (call && routines_.contains(call->getCalledFunction())) cuts.push_back({call});
        }
        const DataLayout& layout = function.getDataLayout();
        cut_at(function, cuts, &function == &kernel_,
               [&](const Cut& cut, ArrayRef<Value*> values, IRBuilder<>& save, IRBuilder<>& restore) {
                   SmallVector<int> offsets;
                   uint64_t bytes = 0;
                   const auto alignment = [&](Value* value) {
                       return std::min(layout.getABITypeAlign(value->getType()), Align(frame_alignment));
                   };
                   for (Value* value : values) {
                       offsets.push_back(alignTo(bytes, alignment(value)));
                       bytes = offsets.back() + layout.getTypeAllocSize(value->getType());
                   }
                   bytes = alignTo(bytes + 4, frame_alignment);
                   Value* frame = push(save, save.getInt64(bytes));
                   Value* same_frame = restore.CreateSub(top(restore), restore.getInt32(bytes));
                   restore.CreateStore(same_frame, top_);
                   SmallVector<Value*> restored;
                   for (const auto& [value, offset] : zip_equal(values, offsets)) {
                       save.CreateAlignedStore(value, at(save, frame, offset), alignment(value));
                       restored.push_back(restore.CreateAlignedLoad(value->getType(), at(restore, same_frame, offset),
                                                                    alignment(value)));
                   }
                   save.CreateStore(save.getInt32(routines_[cut.call->getCalledFunction()].callers++),
                                    at(save, frame, bytes - 4));
                   return restored;
               });
        all_cuts.append(cuts);
    }

    /// In the order in which the calls were numbered.
    void connect(const Cut& cut) {
        Routine& routine = routines_[cut.call->getCalledFunction()];
        builder_.SetInsertPoint(cut.before->getTerminator());
        for (const auto& [argument, parameter] : zip_equal(cut.arguments, routine.parameters))
            builder_.CreateStore(argument, parameter);
        cut.before->getTerminator()->setSuccessor(0, routine.entry);
        routine.returns->addCase(builder_.getInt32(routine.returns->getNumCases()), cut.after);
        routine.returns->setDefaultDest(cut.after);
        builder_.SetInsertPoint(cut.call);
        if (routine.result) cut.call->replaceAllUsesWith(builder_.CreateLoad(cut.call->getType(), routine.result));
        cut.call->eraseFromParent();
    }

    Function& kernel_;
    IRBuilder<> builder_;
    const uint32_t bytes_;
    AllocaInst *memory_ = nullptr, *top_ = nullptr;
    MapVector<Function*, Routine> routines_;
    SmallVector<Instruction*> checks_;
};

}  // namespace

bool grows_stack(Module& module) {
    return !recursive_functions(module).empty() || !functions_reaching(module, allocates_as_it_runs).empty();
}

void make_stack_explicit(Module& module, uint32_t stack_bytes) {
    const FunctionSet recursive = recursive_functions(module);
    SmallVector<Function*> functions;
    for (Function& function : module) {
        if (recursive.contains(&function)) functions.push_back(&function);
    }
    ExplicitStack(*module.getFunction(kernel_symbol), alignTo(stack_bytes, frame_alignment)).absorb(functions);
}

}  // namespace zluda::ptx
