#include "cpu_backend/codegen/vector/interleave.h"

#include <llvm/ADT/SetVector.h>

#include "cpu_backend/codegen/block_access.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// Wider accesses are cut into at most this many units.
constexpr uint64_t max_pieces = 8;

/// Empty if the address is used for anything else, or mixed with another.
SmallVector<Instruction*> accesses_of(AllocaInst& variable) {
    SmallVector<Instruction*> accesses;
    SmallSetVector<Value*, 16> addresses;
    addresses.insert(&variable);
    for (size_t index = 0; index < addresses.size(); ++index) {
        for (Use& use : addresses[index]->uses()) {
            auto* user = cast<Instruction>(use.getUser());
            if (isa<LoadInst>(user) || (isa<StoreInst>(user) && use.getOperandNo() == 1)) {
                accesses.push_back(user);
            } else if (isa<GetElementPtrInst, AddrSpaceCastInst, PHINode, SelectInst>(user)) {
                addresses.insert(user);
            } else if (!isa<ICmpInst>(user)) {
                return {};
            }
        }
    }
    const auto is_foreign = [&](Value* operand) {
        return operand->getType()->isPointerTy() && !isa<UndefValue>(operand) && !addresses.contains(operand);
    };
    for (Value* address : addresses) {
        if (any_of(cast<Instruction>(address)->operands(), is_foreign)) return {};
    }
    return accesses;
}

uint64_t bytes_of(Instruction& access) { return access.getDataLayout().getTypeStoreSize(getLoadStoreType(&access)); }

/// The largest piece that every access is made of, or 0.
uint64_t unit_of(ArrayRef<Instruction*> accesses) {
    uint64_t unit = 8, widest = 0;
    for (Instruction* access : accesses) {
        Type* type = getLoadStoreType(access);
        if (type->isAggregateType() || !access->getDataLayout().typeSizeEqualsStoreSize(type->getScalarType()))
            return 0;
        unit = std::min(unit, commonAlignment(getLoadStoreAlignment(access),
                                              access->getDataLayout().getTypeStoreSize(type->getScalarType()))
                                  .value());
        widest = std::max(widest, bytes_of(*access));
    }
    const auto is_cut_pointer = [&](Instruction* access) {
        return getLoadStoreType(access)->isPtrOrPtrVectorTy() && bytes_of(*access) != unit;
    };
    return widest <= unit * max_pieces && none_of(accesses, is_cut_pointer) ? unit : 0;
}

void redirect(Instruction& access, AllocaInst& variable, uint64_t unit, unsigned lanes) {
    IRBuilder<> builder(&access);
    Type* number = builder.getInt64Ty();
    Value* old = getLoadStorePointerOperand(&access);
    Value* start = builder.CreateAddrSpaceCast(&variable, old->getType());
    Value* offset = builder.CreateSub(builder.CreatePtrToInt(old, number), builder.CreatePtrToInt(start, number));
    Value* lane = builder.CreateZExt(builder.CreateAnd(thread_of(*access.getFunction()), lanes - 1), number);
    Value* address = builder.CreatePtrAdd(start, builder.CreateAdd(builder.CreateMul(offset, builder.getInt64(lanes)),
                                                                   builder.CreateMul(lane, builder.getInt64(unit))));

    Type* type = getLoadStoreType(&access);
    const unsigned pieces = bytes_of(access) / unit;
    if (pieces == 1) {
        access.setOperand(isa<StoreInst>(access) ? 1 : 0, address);
        setLoadStoreAlignment(&access, Align(unit));
        return;
    }
    Type* piece = type->getScalarSizeInBits() == unit * 8 ? type->getScalarType() : builder.getIntNTy(unit * 8);
    Type* cut = FixedVectorType::get(piece, pieces);
    Value* whole = isa<StoreInst>(access) ? builder.CreateBitCast(access.getOperand(0), cut) : PoisonValue::get(cut);
    for (unsigned index = 0; index < pieces; ++index) {
        Value* place = builder.CreatePtrAdd(address, builder.getInt64(index * unit * lanes));
        if (isa<StoreInst>(access)) {
            builder.CreateAlignedStore(builder.CreateExtractElement(whole, index), place, Align(unit));
        } else {
            whole = builder.CreateInsertElement(whole, builder.CreateAlignedLoad(piece, place, Align(unit)), index);
        }
    }
    if (isa<LoadInst>(access)) access.replaceAllUsesWith(builder.CreateBitCast(whole, type));
    access.eraseFromParent();
}

}  // namespace

GroupVariables interleave_locals(Function& kernel, unsigned lanes) {
    GroupVariables interleaved;
    SmallVector<AllocaInst*> variables;
    for (Instruction& instruction : kernel.getEntryBlock()) {
        if (auto* variable = dyn_cast<AllocaInst>(&instruction)) variables.push_back(variable);
    }
    for (AllocaInst* variable : variables) {
        const SmallVector<Instruction*> accesses = accesses_of(*variable);
        const uint64_t unit = accesses.empty() ? 0 : unit_of(accesses);
        if (!unit || variable->getAlign() < unit) continue;
        const uint64_t bytes = alignTo(lane_stride(*variable), unit) * lanes;
        variable->setAllocatedType(ArrayType::get(Type::getInt8Ty(kernel.getContext()), bytes));
        variable->setOperand(0, ConstantInt::get(variable->getArraySize()->getType(), 1));
        for (Instruction* access : accesses) redirect(*access, *variable, unit, lanes);
        interleaved.insert(variable);
    }
    return interleaved;
}

}  // namespace zluda::cpu
