// Arithmetic, conversions and calls.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// How far a lane may be from its base before widening it gives something else than base plus offset.
Value* room_of_extension(Lanes& lanes, CastInst& extension, unsigned row) {
    Value* narrow = lanes.base(extension.getOperand(0), row);
    const unsigned width = narrow->getType()->getIntegerBitWidth();
    const Wrap& wrap = *lanes.shapes[&extension].wrap;
    Value* from_least = wrap.is_signed ? lanes.CreateXor(narrow, APInt::getSignMask(width)) : narrow;
    return lanes.CreateZExt(wrap.delta < 0 ? lanes.CreateNot(from_least) : from_least, lanes.getInt64Ty());
}

Value* room_of(Lanes& lanes, Instruction& instruction, unsigned row) {
    if (isa<SExtInst, ZExtInst>(instruction)) return room_of_extension(lanes, cast<CastInst>(instruction), row);
    const auto operand_room = [&](unsigned index) { return lanes.room(instruction.getOperand(index), row); };
    if (isa<SelectInst>(instruction)) {
        return lanes.CreateSelect(lanes.base(instruction.getOperand(0), row), operand_room(1), operand_room(2));
    }
    const auto* wrapping =
        find_if(instruction.operands(), [&](Value* operand) { return lanes.shapes[operand].wrap.has_value(); });
    return operand_room(wrapping == instruction.op_end() ? 0 : wrapping->getOperandNo());
}

/// A base is what the row's first lane would compute, whether or not that lane is active.
Value* base_of(Lanes& lanes, Instruction& instruction, unsigned row) {
    const auto operand = [&](Value* value) { return lanes.base(value, row); };
    const bool is_sloped =
        any_of(instruction.operands(), [&](Value* value) { return !lanes.shapes[value].is_level(); });
    if (const auto* sum = dyn_cast<PossiblyDisjointInst>(&instruction); is_sloped && sum && sum->isDisjoint()) {
        return lanes.CreateAdd(operand(sum->getOperand(0)), operand(sum->getOperand(1)));
    }
    if (const auto* extension = dyn_cast<ZExtInst>(&instruction);
        is_sloped && extension && widens_with_sign(*extension)) {
        return lanes.CreateSExt(operand(extension->getOperand(0)), extension->getType());
    }
    return lanes.copy_of(instruction, operand);
}

Parts emit_regular(Lanes& lanes, Instruction& instruction, const Shape& shape) {
    Parts parts;
    for (unsigned row = 0; row < lanes.base_count(shape); ++row) parts.push_back(base_of(lanes, instruction, row));
    for (unsigned row = 0; shape.wrap && row < lanes.base_count(shape); ++row)
        parts.push_back(room_of(lanes, instruction, row));
    return parts;
}

Parts emit_variable(Lanes& lanes, AllocaInst& variable) {
    const Shape& shape = lanes.shapes[&variable];
    const uint64_t stride = lane_stride(variable);
    const uint64_t bytes = shape.is_uniform() ? stride : stride * lanes.geometry.lanes;
    Value* memory = lanes.variable(ArrayType::get(lanes.getInt8Ty(), bytes), std::max(variable.getAlign(), Align(64)));
    Parts bases;
    for (unsigned row = 0; row < lanes.base_count(shape); ++row) {
        bases.push_back(lanes.CreatePtrAdd(memory, lanes.getInt64(stride * lanes.geometry.row * row)));
    }
    return bases;
}

/// Processors have no vector division of integers, but a double holds any 32-bit quotient exactly enough.
Value* divide(Lanes& lanes, Instruction::BinaryOps opcode, Value* dividend, Value* divisor) {
    const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
    Type* real =
        lanes.wide(dividend->getType()->getScalarSizeInBits() <= 16 ? lanes.getFloatTy() : lanes.getDoubleTy());
    const auto to_real = is_signed ? Instruction::SIToFP : Instruction::UIToFP;
    Value* ratio =
        lanes.CreateFDiv(lanes.CreateCast(to_real, dividend, real), lanes.CreateCast(to_real, divisor, real));
    Value* quotient =
        lanes.CreateCast(is_signed ? Instruction::FPToSI : Instruction::FPToUI, ratio, dividend->getType());
    if (opcode == Instruction::SDiv || opcode == Instruction::UDiv) return quotient;
    return lanes.CreateSub(dividend, lanes.CreateMul(quotient, divisor));
}

/// The number of the first leaf of an aggregate's member.
unsigned first_leaf(Type* type, ArrayRef<unsigned> indices) {
    unsigned leaf = 0;
    for (const unsigned index : indices) {
        for (unsigned earlier = 0; earlier < index; ++earlier)
            leaf += leaf_types(ExtractValueInst::getIndexedType(type, earlier)).size();
        type = ExtractValueInst::getIndexedType(type, index);
    }
    return leaf;
}

/// Instructions that only pick leaves. Empty for any other.
Parts emit_rearrangement(Lanes& lanes, Instruction& instruction) {
    if (!isa<ExtractValueInst, InsertValueInst, ExtractElementInst, InsertElementInst, ShuffleVectorInst>(instruction))
        return {};
    Value* whole = instruction.getOperand(0);
    Parts leaves = lanes.vectors(whole);
    if (const auto* extract = dyn_cast<ExtractValueInst>(&instruction)) {
        return Parts(ArrayRef(leaves).slice(first_leaf(whole->getType(), extract->getIndices()),
                                            leaf_types(extract->getType()).size()));
    }
    if (const auto* insert = dyn_cast<InsertValueInst>(&instruction)) {
        copy(lanes.vectors(insert->getOperand(1)), leaves.begin() + first_leaf(whole->getType(), insert->getIndices()));
        return leaves;
    }
    if (const auto* shuffle = dyn_cast<ShuffleVectorInst>(&instruction)) {
        leaves.append(lanes.vectors(shuffle->getOperand(1)));
        Parts picked;
        for (const int index : shuffle->getShuffleMask())
            picked.push_back(index < 0 ? PoisonValue::get(leaves[0]->getType()) : leaves[index]);
        return picked;
    }
    Value* index = lanes.vector(instruction.getOperand(instruction.getNumOperands() - 1));
    const auto choose = [&](unsigned leaf, Value* if_indexed, Value* otherwise) {
        Value* is_indexed = lanes.CreateICmpEQ(index, ConstantInt::get(index->getType(), leaf));
        if (const auto* known = dyn_cast<Constant>(is_indexed)) return known->isAllOnesValue() ? if_indexed : otherwise;
        return lanes.CreateSelect(is_indexed, if_indexed, otherwise);
    };
    Value* element = isa<InsertElementInst>(instruction) ? lanes.vector(instruction.getOperand(1)) : nullptr;
    Value* extracted = leaves[0];
    for (unsigned leaf = 0; leaf < leaves.size(); ++leaf) {
        if (element) leaves[leaf] = choose(leaf, element, leaves[leaf]);
        if (!element) extracted = choose(leaf, leaves[leaf], extracted);
    }
    return element ? leaves : Parts{extracted};
}

/// Whether the vector form of the instruction takes this operand as a scalar.
bool stays_scalar(const Lanes& lanes, const Instruction& instruction, const Use& operand) {
    if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
        return call->isCallee(&operand) ||
               isVectorIntrinsicWithScalarOpAtArg(call->getIntrinsicID(), operand.getOperandNo(), nullptr);
    }
    const bool may = isa<GetElementPtrInst>(instruction) ||
                     (isa<SelectInst>(instruction) && operand.getOperandNo() == 0 && !operand->getType()->isVectorTy());
    return may && lanes.shapes[operand].is_uniform();
}

bool works_by_leaf(const Lanes& lanes, const Instruction& instruction) {
    if (const auto* call = dyn_cast<CallInst>(&instruction)) {
        const auto is_available = [&](const Use& use) {
            return !stays_scalar(lanes, instruction, use) || lanes.shapes[use].is_uniform();
        };
        return isa<IntrinsicInst>(call) && isTriviallyVectorizable(call->getIntrinsicID()) &&
               !call->getType()->isStructTy() && all_of(call->args(), is_available);
    }
    if (instruction.isIntDivRem())
        return instruction.getType()->getScalarSizeInBits() <= 32 || isa<Constant>(instruction.getOperand(1));
    return isa<UnaryOperator, BinaryOperator, CastInst, CmpInst, SelectInst, FreezeInst, GetElementPtrInst>(
        instruction);
}

Value* emit_leaf(Lanes& lanes, Instruction& instruction, Type* leaf, ArrayRef<Value*> operands) {
    if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
        return lanes.CreateIntrinsic(lanes.wide(leaf), call->getIntrinsicID(), operands.drop_back());
    }
    if (instruction.isIntDivRem() && !isa<Constant>(instruction.getOperand(1))) {
        return divide(lanes, cast<BinaryOperator>(instruction).getOpcode(), operands[0], operands[1]);
    }
    if (const auto* address = dyn_cast<GetElementPtrInst>(&instruction)) {
        Value* result = lanes.CreateGEP(address->getSourceElementType(), operands[0], operands.drop_front());
        return result->getType()->isVectorTy() ? result : lanes.CreateVectorSplat(lanes.geometry.lanes, result);
    }
    Instruction* copy = instruction.clone();
    copy->mutateType(lanes.wide(leaf));
    for (Use& use : copy->operands()) use.set(operands[use.getOperandNo()]);
    // Flags stay: the poison that they may give in inactive lanes is never used.
    copy->dropUnknownNonDebugMetadata();
    return lanes.Insert(copy, instruction.getName());
}

Parts emit_varying(Lanes& lanes, Instruction& instruction) {
    if (Parts picked = emit_rearrangement(lanes, instruction); !picked.empty()) return picked;
    if (auto* conversion = dyn_cast<BitCastInst>(&instruction)) {
        const size_t from = leaf_types(conversion->getSrcTy()).size(), to = leaf_types(conversion->getType()).size();
        if (std::max(from, to) % std::min(from, to)) return lanes.each_lane(instruction);
        return lanes.regroup(lanes.vectors(conversion->getOperand(0)), conversion->getType());
    }
    if (auto* checked = dyn_cast<WithOverflowInst>(&instruction);
        checked && !checked->getLHS()->getType()->isVectorTy()) {
        Value* pair = lanes.CreateBinaryIntrinsic(checked->getIntrinsicID(), lanes.vector(checked->getLHS()),
                                                  lanes.vector(checked->getRHS()));
        return {lanes.CreateExtractValue(pair, 0), lanes.CreateExtractValue(pair, 1)};
    }
    if (!works_by_leaf(lanes, instruction)) return lanes.each_lane(instruction);

    SmallVector<Parts> operands;
    for (const Use& use : instruction.operands()) {
        operands.push_back(stays_scalar(lanes, instruction, use) ? Parts{lanes.base(use)} : lanes.vectors(use));
    }
    Parts result;
    for (Type* leaf : leaf_types(instruction.getType())) {
        SmallVector<Value*> picked;
        for (const Parts& operand : operands) picked.push_back(operand[operand.size() == 1 ? 0 : result.size()]);
        result.push_back(emit_leaf(lanes, instruction, leaf, picked));
    }
    return result;
}

}  // namespace

Parts emit_operation(Lanes& lanes, Instruction& instruction) {
    if (auto* variable = dyn_cast<AllocaInst>(&instruction)) return emit_variable(lanes, *variable);
    if (isa<FenceInst>(instruction)) return {lanes.Insert(instruction.clone())};
    if (instruction.getType()->isVoidTy()) {
        const auto* hint = dyn_cast<IntrinsicInst>(&instruction);
        const bool is_hint = hint && (hint->isAssumeLikeIntrinsic() || hint->getIntrinsicID() == Intrinsic::prefetch);
        return is_hint ? Parts() : lanes.each_lane(instruction);
    }
    const Shape& shape = lanes.shapes[&instruction];
    return shape.is_varying() ? emit_varying(lanes, instruction) : emit_regular(lanes, instruction, shape);
}

}  // namespace zluda::cpu
