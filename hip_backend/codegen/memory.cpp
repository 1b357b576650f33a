#include "hip_backend/codegen/job.h"

namespace zluda::hip {
namespace {

using namespace llvm;
using ptx::HiddenArguments;
using ptx::Primitive;

bool is_shared(const Value* value) {
    return value->getType()->isPointerTy() && value->getType()->getPointerAddressSpace() == ptx::space::shared;
}

Use* address_of(Instruction& instruction) {
    if (isa<LoadInst, AtomicRMWInst, AtomicCmpXchgInst, AddrSpaceCastInst>(instruction))
        return &instruction.getOperandUse(0);
    return isa<StoreInst>(instruction) ? &instruction.getOperandUse(1) : nullptr;
}

}  // namespace

/// The blocks of one launch are consecutive in the grid's order, and each has a slot.
Value* spill_base(IRBuilder<>& builder) {
    Type* word = builder.getInt32Ty();
    Value* slot = builder.getInt32(0);
    for (const unsigned axis : {2, 1, 0}) {
        Value* first = load_argument(builder, word, offsetof(HiddenArguments, first_block) + 4 * axis);
        Value* id = builder.CreateSub(call_primitive(builder, Primitive::block_id, {builder.getInt32(axis)}), first);
        slot = builder.CreateAdd(
            builder.CreateMul(slot, call_primitive(builder, Primitive::grid_size, {builder.getInt32(axis)})), id);
    }
    Value* offset = builder.CreateMul(slot, load_argument(builder, word, offsetof(HiddenArguments, spill_stride)));
    return builder.CreatePtrAdd(
        load_argument(builder, builder.getPtrTy(ptx::space::global), offsetof(HiddenArguments, spill)),
        builder.CreateZExt(offset, builder.getInt64Ty()));
}

/// Shared pointers stay 32-bit offsets. Only their uses change. The library's own use of LDS is left alone.
void spill_shared_memory(Job& job) {
    for (Function& function : job.module) {
        if (function.isDeclaration() || function.getName().starts_with("zluda_hip_")) continue;
        IRBuilder<> builder(job.module.getContext());
        builder.SetInsertPointPastAllocas(&function);
        Value* base = spill_base(builder);
        Type* number = builder.getInt64Ty();
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            Use* address = address_of(instruction);
            if (!address) continue;
            builder.SetInsertPoint(&instruction);
            const bool is_cast = isa<AddrSpaceCastInst>(instruction);
            Value* replacement = nullptr;
            if (is_shared(*address)) {
                Value* pointer = builder.CreatePtrAdd(base, builder.CreatePtrToInt(*address, number));
                if (is_cast) {
                    replacement = builder.CreateAddrSpaceCast(pointer, instruction.getType());
                } else {
                    address->set(pointer);
                }
            } else if (is_cast && is_shared(&instruction)) {
                Value* offset =
                    builder.CreateSub(builder.CreatePtrToInt(*address, number), builder.CreatePtrToInt(base, number));
                replacement = builder.CreateIntToPtr(offset, instruction.getType());
            }
            if (!replacement) continue;
            instruction.replaceAllUsesWith(replacement);
            instruction.eraseFromParent();
        }
    }
}

/// Over PCIe only add, exchange and compare-and-swap work, so by default LLVM builds the rest from the last.
void mark_device_atomics(Job& job) {
    const auto is_local_update = [](const Instruction& instruction) {
        return isa<AtomicRMWInst>(instruction) &&
               cast<AtomicRMWInst>(instruction).getSyncScopeID() != SyncScope::System;
    };
    for (Instruction* update : job.find(is_local_update)) {
        for (const char* promise :
             {"amdgpu.no.fine.grained.memory", "amdgpu.no.remote.memory", "amdgpu.ignore.denormal.mode"}) {
            update->setMetadata(promise, MDNode::get(job.module.getContext(), {}));
        }
    }
}

}  // namespace zluda::hip
