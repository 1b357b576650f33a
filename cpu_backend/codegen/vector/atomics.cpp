// Atomic updates. Lanes that all update one place do so with one atomic instruction.
#include <llvm/Analysis/VectorUtils.h>

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// The reduction that combines the lanes' operands, and the operand that changes nothing.
std::pair<Intrinsic::ID, APInt> reduction_for(AtomicRMWInst::BinOp operation, unsigned bits) {
    switch (operation) {
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub: return {Intrinsic::vector_reduce_add, APInt::getZero(bits)};
    case AtomicRMWInst::And: return {Intrinsic::vector_reduce_and, APInt::getAllOnes(bits)};
    case AtomicRMWInst::Or: return {Intrinsic::vector_reduce_or, APInt::getZero(bits)};
    case AtomicRMWInst::Xor: return {Intrinsic::vector_reduce_xor, APInt::getZero(bits)};
    case AtomicRMWInst::Max: return {Intrinsic::vector_reduce_smax, APInt::getSignedMinValue(bits)};
    case AtomicRMWInst::Min: return {Intrinsic::vector_reduce_smin, APInt::getSignedMaxValue(bits)};
    case AtomicRMWInst::UMax: return {Intrinsic::vector_reduce_umax, APInt::getZero(bits)};
    case AtomicRMWInst::UMin: return {Intrinsic::vector_reduce_umin, APInt::getAllOnes(bits)};
    default: return {Intrinsic::not_intrinsic, APInt()};
    }
}

Value* update_once(Lanes& lanes, AtomicRMWInst& update, Value* operand) {
    return lanes.CreateAtomicRMW(update.getOperation(), lanes.base(update.getPointerOperand()), operand,
                                 update.getAlign(), update.getOrdering(), update.getSyncScopeID());
}

/// Each lane gets what it would have seen if the lanes had gone in order.
Value* add_in_order(Lanes& lanes, AtomicRMWInst& update, Value* operands) {
    const unsigned count = lanes.geometry.lanes;
    Value* zero = Constant::getNullValue(operands->getType());
    Value* sums = operands;
    for (unsigned distance = 1; distance < count; distance *= 2) {
        sums = lanes.CreateAdd(sums,
                               lanes.CreateShuffleVector(zero, sums, createSequentialMask(count - distance, count, 0)));
    }
    Value* before = update_once(lanes, update, lanes.CreateExtractElement(sums, count - 1));
    return lanes.CreateAdd(lanes.CreateVectorSplat(count, before), lanes.CreateSub(sums, operands));
}

/// The lanes' numbers are added one after another, as the rounding requires, but memory is changed only once.
Parts add_reals(Lanes& lanes, AtomicRMWInst& update) {
    Value* operands = lanes.vector(update.getValOperand());
    operands = lanes.CreateSelect(lanes.mask, operands, ConstantFP::getNegativeZero(operands->getType()));
    Value* address = lanes.base(update.getPointerOperand());
    Type* bits = lanes.getIntNTy(update.getType()->getPrimitiveSizeInBits());
    BasicBlock *attempt = lanes.new_block("attempt"), *done = lanes.new_block("added");
    lanes.CreateBr(attempt);
    lanes.SetInsertPoint(attempt);
    LoadInst* seen = lanes.CreateAlignedLoad(bits, address, update.getAlign());
    seen->setAtomic(AtomicOrdering::Monotonic, update.getSyncScopeID());
    Value* sum = lanes.CreateFAddReduce(lanes.CreateBitCast(seen, update.getType()), operands);
    Value* swap = lanes.CreateAtomicCmpXchg(address, seen, lanes.CreateBitCast(sum, bits), update.getAlign(),
                                            update.getOrdering(), AtomicOrdering::Monotonic, update.getSyncScopeID());
    lanes.CreateCondBr(lanes.CreateExtractValue(swap, 1), done, attempt);
    lanes.SetInsertPoint(done);
    return {};
}

}  // namespace

Parts emit_atomic(Lanes& lanes, Instruction& instruction) {
    auto* update = dyn_cast<AtomicRMWInst>(&instruction);
    if (!update || !lanes.shapes[update->getPointerOperand()].is_uniform()) return lanes.each_lane(instruction);
    if (update->getOperation() == AtomicRMWInst::FAdd && update->use_empty() &&
        (update->getType()->isFloatTy() || update->getType()->isDoubleTy())) {
        // Often it is one lane's job.
        Value* active = lanes.bits_of(lanes.mask);
        Value* others = lanes.CreateAnd(active, lanes.CreateSub(active, ConstantInt::get(active->getType(), 1)));
        const auto alone = [&] {
            update_once(lanes, *update, lanes.in_lane(update->getValOperand(), lanes.first_lane()));
            return Parts();
        };
        return lanes.either(lanes.CreateIsNull(others), alone, [&] { return add_reals(lanes, *update); });
    }
    if (!update->getType()->isIntegerTy()) return lanes.each_lane(instruction);
    const auto [reduction, neutral] = reduction_for(update->getOperation(), update->getType()->getIntegerBitWidth());
    const bool needs_results = !update->use_empty();
    if (!reduction || (needs_results && update->getOperation() != AtomicRMWInst::Add))
        return lanes.each_lane(instruction);
    Value* operands = lanes.vector(update->getValOperand());
    operands = lanes.CreateSelect(lanes.mask, operands, ConstantInt::get(operands->getType(), neutral));
    if (needs_results) return {add_in_order(lanes, *update, operands)};
    update_once(lanes, *update, lanes.CreateUnaryIntrinsic(reduction, operands));
    return {};
}

}  // namespace zluda::cpu
