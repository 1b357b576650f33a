#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/LowerMemIntrinsics.h>

#include "ptx/lower/primitives.h"
#include "ptx/passes/retype.h"
#include "ze_backend/codegen/passes.h"

namespace zluda::ze {
namespace {

using namespace llvm;

/// Their names hold address spaces, and the back end would only turn most of them into loops itself.
void remove_memory_intrinsics(Function& function) {
    const TargetTransformInfo costs(function.getDataLayout());
    SmallVector<Instruction*> found;
    for (Instruction& instruction : instructions(function)) {
        const auto* call = dyn_cast<IntrinsicInst>(&instruction);
        const bool is_hint = call && call->getType()->isVoidTy() &&
                             (call->isAssumeLikeIntrinsic() || call->getIntrinsicID() == Intrinsic::prefetch);
        if (is_hint || isa<MemIntrinsic>(instruction)) found.push_back(&instruction);
    }
    for (Instruction* instruction : found) {
        if (auto* copy = dyn_cast<MemCpyInst>(instruction)) expandMemCpyAsLoop(copy, costs);
        if (auto* fill = dyn_cast<MemSetInst>(instruction)) expandMemSetAsLoop(fill);
        if (auto* move = dyn_cast<MemMoveInst>(instruction); move && !expandMemMoveAsLoop(move, costs)) continue;
        instruction->eraseFromParent();
    }
}

/// Gives a value its true address space again, behind a cast to the one that its users expect.
void cast_from(Value& value, unsigned space, Instruction& place) {
    Type* expected = value.getType();
    if (expected->getPointerAddressSpace() == space) return;
    auto* stand_in = new FreezeInst(PoisonValue::get(expected), "", place.getIterator());
    value.replaceUsesWithIf(
        stand_in, [&](Use& use) { return cast<Instruction>(use.getUser())->getFunction() == place.getFunction(); });
    value.mutateType(PointerType::get(value.getContext(), space));
    IRBuilder<> builder(stand_in);
    stand_in->replaceAllUsesWith(builder.Insert(new AddrSpaceCastInst(&value, expected)));
    stand_in->eraseFromParent();
}

}  // namespace

void move_to_storage_classes(Module& module, bool spills) {
    for (Function& function : module) remove_memory_intrinsics(function);
    // Local and parameter pointers become generic, which keeps their numbers what PTX expects. Where they really point
    // is inferred afterwards.
    ptx::retype(module, [&](Type* type) {
        if (!type->isPointerTy() || type->getPointerAddressSpace() == ptx::space::global) return type;
        const bool is_shared = type->getPointerAddressSpace() == ptx::space::shared;
        return static_cast<Type*>(PointerType::get(type->getContext(), !is_shared ? storage::generic
                                                                       : spills   ? storage::global
                                                                                  : storage::workgroup));
    });
    for (Function& function : module) {
        SmallVector<AllocaInst*> variables;
        for (Instruction& instruction : instructions(function)) {
            if (auto* variable = dyn_cast<AllocaInst>(&instruction)) variables.push_back(variable);
        }
        for (AllocaInst* variable : variables) cast_from(*variable, storage::function, *variable->getNextNode());
    }
}

}  // namespace zluda::ze
