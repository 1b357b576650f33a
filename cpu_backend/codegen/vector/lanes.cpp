#include "cpu_backend/codegen/vector/lanes.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>

namespace zluda::cpu {

using namespace llvm;

namespace {

/// 0 for a scalar.
unsigned element_count(Type* type) {
    if (const auto* vector = dyn_cast<FixedVectorType>(type)) return vector->getNumElements();
    return type->isArrayTy() ? type->getArrayNumElements() : type->isStructTy() ? type->getStructNumElements() : 0;
}

Type* element_type(Type* type, unsigned index) { return type->getContainedType(type->isStructTy() ? index : 0); }

bool is_leaf(Type* type) { return !type->isAggregateType() && !type->isVectorTy(); }

}  // namespace

SmallVector<Type*, 2> leaf_types(Type* type) {
    if (type->isVoidTy()) return {};
    if (is_leaf(type)) return {type};
    SmallVector<Type*, 2> leaves;
    for (unsigned index = 0; index < element_count(type); ++index) leaves.append(leaf_types(element_type(type, index)));
    return leaves;
}

Parts Lanes::leaves_of(Value* scalar) {
    Type* type = scalar->getType();
    if (is_leaf(type)) return {scalar};
    Parts leaves;
    for (unsigned index = 0; index < element_count(type); ++index) {
        leaves.append(
            leaves_of(type->isVectorTy() ? CreateExtractElement(scalar, index) : CreateExtractValue(scalar, index)));
    }
    return leaves;
}

Value* Lanes::assemble(Type* type, ArrayRef<Value*>& leaves) {
    if (is_leaf(type)) return leaves.consume_front();
    Value* whole = PoisonValue::get(type);
    for (unsigned index = 0; index < element_count(type); ++index) {
        Value* element = assemble(element_type(type, index), leaves);
        whole =
            type->isVectorTy() ? CreateInsertElement(whole, element, index) : CreateInsertValue(whole, element, index);
    }
    return whole;
}

Value* Lanes::base(Value* value, unsigned row) {
    const auto found = parts_.find(value);
    return found == parts_.end() ? value : found->second[shapes[value].per_row ? row : 0];
}

Value* Lanes::room(Value* value, unsigned row) {
    const Shape& shape = shapes[value];
    return shape.wrap ? parts_.at(value)[base_count(shape) + (shape.per_row ? row : 0)] : getInt64(~uint64_t{0});
}

Constant* Lanes::ramp(Type* type, uint64_t step) const {
    SmallVector<Constant*, 32> values;
    for (unsigned lane = 0; lane < geometry.lanes; ++lane)
        values.push_back(ConstantInt::get(type, lane % geometry.row * step));
    return ConstantVector::get(values);
}

Value* Lanes::row_of(Value* vector, unsigned row) {
    if (geometry.rows() == 1) return vector;
    return CreateShuffleVector(vector, createSequentialMask(row * geometry.row, geometry.row, 0));
}

Value* Lanes::join_rows(ArrayRef<Value*> rows) { return rows.size() == 1 ? rows[0] : concatenateVectors(*this, rows); }

Parts Lanes::regroup(const Parts& from, Type* type) {
    const auto to = leaf_types(type);
    const unsigned from_bits = from[0]->getType()->getScalarSizeInBits(), to_bits = to[0]->getScalarSizeInBits();
    Type* result_type = wide(getIntNTy(to_bits));
    const auto number = [&](size_t leaf) { return CreateBitCast(from[leaf], wide(getIntNTy(from_bits))); };
    Parts result;
    for (unsigned start = 0; result.size() < to.size(); start += to_bits) {
        Value* bits = number(start / from_bits);
        if (start % from_bits) bits = CreateLShr(bits, start % from_bits);
        bits = CreateZExtOrTrunc(bits, result_type);
        for (unsigned shift = from_bits; shift < to_bits; shift += from_bits) {
            bits = CreateOr(bits, CreateShl(CreateZExt(number((start + shift) / from_bits), result_type), shift));
        }
        result.push_back(CreateBitCast(bits, wide(to[0])));
    }
    return result;
}

Value* Lanes::spread_rows(ArrayRef<Value*> scalars) {
    if (all_equal(scalars)) return CreateVectorSplat(geometry.lanes, scalars[0]);
    // LLVM would put a mask together bit by bit.
    if (scalars[0]->getType()->isIntegerTy(1)) {
        Type* number = getIntNTy(geometry.lanes);
        Value* bits = Constant::getNullValue(number);
        for (const auto& [row, scalar] : enumerate(scalars)) {
            const APInt own = APInt::getBitsSet(geometry.lanes, row * geometry.row, (row + 1) * geometry.row);
            bits = CreateOr(CreateSelect(CreateFreeze(scalar), getInt(own), Constant::getNullValue(number)), bits);
        }
        return CreateBitCast(bits, wide(getInt1Ty()));
    }
    Parts rows;
    for (Value* scalar : scalars) rows.push_back(CreateVectorSplat(geometry.row, scalar));
    return join_rows(rows);
}

Value* Lanes::sloped_vector(Value* value, const Shape& shape) {
    const bool is_pointer = value->getType()->isPointerTy();
    Type* number = is_pointer ? getInt64Ty() : value->getType();
    const auto constant = [&](Type* type, auto in_lane) {
        SmallVector<Constant*, 32> values;
        for (unsigned lane = 0; lane < geometry.lanes; ++lane) {
            values.push_back(ConstantInt::getSigned(type, in_lane(lane % geometry.row)));
        }
        return ConstantVector::get(values);
    };
    Parts bases, rooms;
    for (unsigned row = 0; row < base_count(shape); ++row) {
        bases.push_back(base(value, row));
        rooms.push_back(room(value, row));
    }
    Value* offsets = constant(number, [&](unsigned lane) { return shape.offset(lane); });
    if (shape.wrap) {
        Value* distances = constant(getInt64Ty(), [&](unsigned lane) { return shape.wrap->distances[lane]; });
        Value* moved = CreateAdd(offsets, ConstantInt::getSigned(wide(number), shape.wrap->delta));
        offsets = CreateSelect(CreateICmpUGT(distances, spread_rows(rooms)), moved, offsets);
    }
    if (is_pointer) return CreatePtrAdd(bases.size() == 1 ? bases[0] : spread_rows(bases), offsets);
    if (shape.known_bits == number->getIntegerBitWidth()) bases = {ConstantInt::get(number, shape.residue)};
    return CreateAdd(spread_rows(bases), offsets);
}

Parts Lanes::vectors(Value* value) {
    const Shape& shape = shapes[value];
    if (shape.is_varying()) return parts_.at(value);
    // Widening the narrow vector is cheaper than correcting for a wrap, and lets gathers use 32-bit indices.
    if (auto* extension = dyn_cast<CastInst>(value); shape.wrap && isa<SExtInst, ZExtInst>(value)) {
        return {CreateCast(extension->getOpcode(), vector(extension->getOperand(0)), wide(value->getType()))};
    }
    if (!shape.is_level()) return {sloped_vector(value, shape)};
    SmallVector<Parts> rows;
    for (unsigned row = 0; row < base_count(shape); ++row) rows.push_back(leaves_of(base(value, row)));
    Parts result;
    for (unsigned leaf = 0; leaf < rows[0].size(); ++leaf) {
        Parts scalars;
        for (const Parts& row : rows) scalars.push_back(row[leaf]);
        result.push_back(spread_rows(scalars));
    }
    return result;
}

Parts Lanes::parts_as(Value* value, const Shape& shape) {
    if (shape.is_varying()) return vectors(value);
    Parts parts;
    for (unsigned row = 0; row < base_count(shape); ++row) parts.push_back(base(value, row));
    for (unsigned row = 0; shape.wrap && row < base_count(shape); ++row) parts.push_back(room(value, row));
    return parts;
}

SmallVector<Type*, 2> Lanes::part_types(Type* type, const Shape& shape) {
    SmallVector<Type*, 2> types;
    if (shape.is_varying()) {
        for (Type* leaf : leaf_types(type)) types.push_back(wide(leaf));
        return types;
    }
    types.append(base_count(shape), type);
    if (shape.wrap) types.append(base_count(shape), getInt64Ty());
    return types;
}

Value* Lanes::in_lane(Value* value, Value* lane) {
    if (shapes[value].is_uniform()) return base(value);
    Parts leaves = vectors(value);
    for (Value*& leaf : leaves) leaf = CreateExtractElement(leaf, lane);
    ArrayRef<Value*> rest = leaves;
    return assemble(value->getType(), rest);
}

Value* Lanes::bits_of(Value* lanes) {
    const unsigned count = element_count(lanes->getType());
    if (auto* constant = dyn_cast<Constant>(lanes); constant && constant->isAllOnesValue()) {
        return ConstantInt::getAllOnesValue(getIntNTy(count));
    }
    return CreateBitCast(lanes, getIntNTy(count));
}

Value* Lanes::both(Value* a, Value* b) {
    if (isa<ConstantInt>(b)) std::swap(a, b);
    return a == getTrue() ? b : a == getFalse() ? a : CreateAnd(a, b);
}

bool Lanes::mask_is_full() const { return isa<Constant>(mask) && cast<Constant>(mask)->isAllOnesValue(); }

Value* Lanes::first_lane() {
    if (mask_is_full()) return getInt32(0);
    return CreateZExtOrTrunc(CreateBinaryIntrinsic(Intrinsic::cttz, bits_of(mask), getTrue()), getInt32Ty());
}

Parts Lanes::either(Value* condition, function_ref<Parts()> usual, function_ref<Parts()> otherwise) {
    if (const auto* known = dyn_cast<ConstantInt>(condition)) return known->isOne() ? usual() : otherwise();
    BasicBlock* sides[] = {new_block("usual"), new_block("otherwise")};
    CreateCondBr(condition, sides[0], sides[1], MDBuilder(getContext()).createBranchWeights(100, 1));
    Parts results[2];
    for (unsigned side = 0; side < 2; ++side) {
        SetInsertPoint(sides[side]);
        results[side] = side == 0 ? usual() : otherwise();
        sides[side] = GetInsertBlock();
    }
    BasicBlock* merged = new_block("merged");
    for (BasicBlock* side : sides) BranchInst::Create(merged, side);
    SetInsertPoint(merged);
    for (unsigned part = 0; part < results[0].size(); ++part) {
        PHINode* phi = CreatePHI(results[0][part]->getType(), 2);
        for (unsigned side = 0; side < 2; ++side) phi->addIncoming(results[side][part], sides[side]);
        results[0][part] = phi;
    }
    return results[0];
}

AllocaInst* Lanes::variable(Type* type, Align alignment) {
    return new AllocaInst(type, 0, nullptr, alignment, "", function.getEntryBlock().begin());
}

Value* Lanes::scratch(unsigned slot, Type* type) {
    AllocaInst*& memory = scratch_[{slot, type}];
    if (!memory) memory = variable(ArrayType::get(type, geometry.lanes));
    return memory;
}

void Lanes::over_lanes(function_ref<void(Value*)> step) {
    Value* active = CreateZExt(bits_of(mask), getInt64Ty());
    BasicBlock *before = GetInsertBlock(), *loop = new_block("lane"), *after = new_block("lanes_done");
    CreateBr(loop);
    SetInsertPoint(loop);
    const bool counts = mask_is_full();
    PHINode* state = CreatePHI(getInt64Ty(), 2);
    step(counts ? state : CreateBinaryIntrinsic(Intrinsic::cttz, state, getTrue()));
    Value* next = counts ? CreateAdd(state, getInt64(1)) : CreateAnd(state, CreateSub(state, getInt64(1)));
    state->addIncoming(counts ? getInt64(0) : active, before);
    state->addIncoming(next, loop);
    CreateCondBr(CreateICmpNE(next, getInt64(counts ? geometry.lanes : 0)), loop, after);
    SetInsertPoint(after);
}

Instruction* Lanes::copy_of(Instruction& instruction, function_ref<Value*(Value*)> operand) {
    Instruction* copy = instruction.clone();
    for (Use& use : copy->operands()) use.set(operand(use.get()));
    copy->dropPoisonGeneratingAnnotations();
    copy->dropUnknownNonDebugMetadata(LLVMContext::MD_invariant_load);
    return Insert(copy, instruction.getName());
}

Parts Lanes::each_lane(Instruction& instruction) {
    // A vector in memory is packed, so numbers of odd widths are widened to be addressable.
    const auto stored_type = [&](Type* leaf) -> Type* {
        return leaf->isIntegerTy() ? getIntNTy(std::max<uint64_t>(PowerOf2Ceil(leaf->getIntegerBitWidth()), 8)) : leaf;
    };
    const auto resized = [&](Value* value, Type* type) {
        return type->isIntOrIntVectorTy() ? CreateZExtOrTrunc(value, type) : value;
    };

    unsigned slots = 0;
    SmallDenseMap<Value*, Parts> spilled;
    for (Value* operand : instruction.operands()) {
        if (shapes[operand].is_uniform() || spilled.contains(operand)) continue;
        for (Value* leaf : vectors(operand)) {
            Type* type = stored_type(leaf->getType()->getScalarType());
            Value* memory = spilled[operand].emplace_back(scratch(slots++, type));
            CreateAlignedStore(resized(leaf, wide(type)), memory, Align(64));
        }
    }
    const unsigned first_result = slots;
    over_lanes([&](Value* lane) {
        Instruction* copy = copy_of(instruction, [&](Value* operand) {
            const auto found = spilled.find(operand);
            if (found == spilled.end()) return base(operand);
            Parts leaves;
            for (const auto& [leaf, memory] : zip(leaf_types(operand->getType()), found->second)) {
                leaves.push_back(
                    resized(CreateLoad(stored_type(leaf), CreateGEP(stored_type(leaf), memory, lane)), leaf));
            }
            ArrayRef<Value*> rest = leaves;
            return assemble(operand->getType(), rest);
        });
        for (Value* leaf : instruction.use_empty() ? Parts() : leaves_of(copy)) {
            Type* type = stored_type(leaf->getType());
            CreateStore(resized(leaf, type), CreateGEP(type, scratch(slots++, type), lane));
        }
    });

    Parts results;
    for (Type* leaf : leaf_types(instruction.getType())) {
        Type* type = stored_type(leaf);
        Value* memory = scratch(first_result + results.size(), type);
        results.push_back(resized(CreateAlignedLoad(wide(type), memory, Align(64)), wide(leaf)));
    }
    return results;
}

}  // namespace zluda::cpu
