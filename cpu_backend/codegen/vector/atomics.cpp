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

}  // namespace

Parts emit_atomic(Lanes& lanes, Instruction& instruction) {
    auto* update = dyn_cast<AtomicRMWInst>(&instruction);
    if (!update || !update->getType()->isIntegerTy() || !lanes.shapes[update->getPointerOperand()].is_uniform()) {
        return lanes.each_lane(instruction);
    }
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
