// Accesses with an address for each lane.
#include <llvm/ADT/MapVector.h>

#include "cpu_backend/codegen/vector/access.h"
#include "cpu_backend/codegen/vector/quads.h"

namespace zluda::cpu {

using namespace llvm;

Parts Access::move_vectors() {
    Value *pointers = lanes_.scratch(0, address_->getType()), *buffer = lanes_.scratch(0, type_);
    lanes_.CreateAlignedStore(lanes_.vector(address_), pointers, Align(64));
    if (is_store_) lanes_.CreateAlignedStore(interleaved(), buffer, Align(64));
    lanes_.over_lanes([&](Value* lane) {
        Value* far = lanes_.CreateLoad(address_->getType(), lanes_.CreateGEP(address_->getType(), pointers, lane));
        Value* near = lanes_.CreateGEP(type_, buffer, lane);
        Value* moved = lanes_.CreateAlignedLoad(type_, is_store_ ? near : far, alignment_);
        lanes_.CreateAlignedStore(moved, is_store_ ? far : near, alignment_);
    });
    if (is_store_) return {};
    return separated(
        lanes_.CreateAlignedLoad(FixedVectorType::get(element_, lanes_.geometry.lanes * count_), buffer, Align(64)));
}

std::optional<Indexed> Access::as_indexed() {
    SmallMapVector<Value*, APInt, 4> terms;
    APInt constant(64, 0);
    Value* root = address_;
    while (!lanes_.shapes[root].is_uniform()) {
        auto* step = dyn_cast<GetElementPtrInst>(root);
        if (!step || !step->collectOffset(instruction_.getDataLayout(), 64, terms, constant)) return std::nullopt;
        root = step->getPointerOperand();
    }
    const auto varies = [&](const auto& term) { return !lanes_.shapes[term.first].is_uniform(); };
    if (count_if(terms, varies) != 1) return std::nullopt;
    Value* offset = lanes_.getInt(constant);
    for (const auto& term : terms) {
        if (varies(term)) continue;
        Value* index = lanes_.CreateSExtOrTrunc(lanes_.base(term.first), lanes_.getInt64Ty());
        offset = lanes_.CreateAdd(offset, lanes_.CreateMul(index, lanes_.getInt(term.second)));
    }
    auto [index, scale] = *find_if(terms, varies);
    const auto* scaled = dyn_cast<BinaryOperator>(index);
    if (const auto* factor = scaled ? dyn_cast<ConstantInt>(scaled->getOperand(1)) : nullptr;
        factor && factor->getBitWidth() == 64) {
        if (scaled->getOpcode() == Instruction::Shl) scale <<= factor->getValue();
        if (scaled->getOpcode() == Instruction::Mul) scale *= factor->getValue();
        if (scaled->getOpcode() == Instruction::Shl || scaled->getOpcode() == Instruction::Mul)
            index = scaled->getOperand(0);
    }
    bool is_signed = true;
    if (isa<SExtInst, ZExtInst>(index) && cast<CastInst>(index)->getSrcTy()->isIntegerTy(32) &&
        index->getType()->isIntegerTy(64)) {
        is_signed = widens_with_sign(*cast<CastInst>(index));
        index = cast<CastInst>(index)->getOperand(0);
    }
    return Indexed{lanes_.CreatePtrAdd(lanes_.base(root), offset), lanes_.vector(index), is_signed,
                   scale.getSExtValue()};
}

Value* Access::addresses(const std::optional<Indexed>& indexed) {
    if (!indexed) return lanes_.vector(address_);
    Value* index = lanes_.CreateIntCast(indexed->index, lanes_.wide(lanes_.getInt64Ty()), indexed->is_signed);
    Value* base = indexed->base;
    if (indexed->scale > 0 && indexed->scale <= 8)
        return lanes_.CreateGEP(ArrayType::get(lanes_.getInt8Ty(), indexed->scale), base, index);
    return lanes_.CreatePtrAdd(base, lanes_.CreateMul(index, ConstantInt::getSigned(index->getType(), indexed->scale)));
}

bool Access::is_quad() const { return bytes_ * count_ == 16 && !element_->isPointerTy(); }

Parts Access::emit_quads(function_ref<Value*(unsigned lane)> regular_address, Value* is_regular) {
    Type* words = FixedVectorType::get(lanes_.getInt32Ty(), 4);
    const auto addresses = [&] { return lanes_.vector(address_); };
    const Parts loaded = move_quads(lanes_, {is_store_ ? lanes_.regroup(values_, words) : Parts(), alignment_,
                                             addresses, regular_address, is_regular});
    return is_store_ ? loaded : lanes_.regroup(loaded, type_);
}

Value* Access::gather(Type* element, Value* addresses) {
    return lanes_.CreateMaskedGather(lanes_.wide(element), addresses, Align(1), lanes_.mask,
                                     Constant::getNullValue(lanes_.wide(element)));
}

Parts Access::gather_from_words(unsigned bytes) {
    Value* own = lanes_.vector(address_);
    Value* skipped = lanes_.CreateAnd(lanes_.CreatePtrToInt(own, lanes_.wide(lanes_.getInt64Ty())), 4 - bytes);
    Value* words = gather(lanes_.getInt32Ty(), lanes_.CreatePtrAdd(own, lanes_.CreateNeg(skipped)));
    words = lanes_.CreateLShr(words, lanes_.CreateShl(lanes_.CreateTrunc(skipped, words->getType()), 3));
    return lanes_.regroup({lanes_.CreateTrunc(words, lanes_.wide(lanes_.getIntNTy(8 * bytes)))}, type_);
}

Value* Access::gather_by_inserting(const std::optional<Indexed>& indexed) {
    Value* places = indexed ? indexed->index : lanes_.vector(address_);
    if (places->getType()->getScalarType()->isIntegerTy() && places->getType()->getScalarSizeInBits() != 32)
        places = lanes_.CreateIntCast(places, lanes_.wide(lanes_.getInt64Ty()), indexed->is_signed);
    Type* place = places->getType()->getScalarType();
    if (!lanes_.mask_is_full()) {
        Value* first = lanes_.CreateExtractElement(places, lanes_.first_lane());
        places = lanes_.CreateSelect(lanes_.mask, places, lanes_.CreateVectorSplat(lanes_.geometry.lanes, first));
    }
    Value *spill = lanes_.scratch(0, place), *result = PoisonValue::get(lanes_.wide(element_));
    lanes_.CreateAlignedStore(places, spill, Align(64), true);
    for (unsigned lane = 0; lane < lanes_.geometry.lanes; ++lane) {
        Value* own = lanes_.CreateLoad(place, lanes_.CreateConstGEP1_32(place, spill, lane), true);
        result = lanes_.CreateInsertElement(
            result, lanes_.CreateAlignedLoad(element_, indexed ? indexed->address(lanes_, own) : own, alignment_),
            lane);
    }
    return result;
}

Parts Access::scatter_or_gather(const std::optional<Indexed>& indexed, bool is_rare) {
    const bool is_native = is_store_ ? lanes_.abilities.mask_registers : lanes_.abilities.gathers;
    const unsigned total = bytes_ * count_;
    if (is_quad() && !is_rare) return emit_quads(nullptr, nullptr);
    if (is_native && total <= 2 && !is_store_ && (!is_rare || address_ != regular_)) return gather_from_words(total);
    if (!is_native && !is_store_ && !is_rare && count_ == 1 && !lanes_.is_large && is_worth_unrolling())
        return {gather_by_inserting(indexed)};
    if (!is_native || (total != 4 && total != 8))
        return count_ > 1 && isPowerOf2_32(count_) ? move_vectors() : lanes_.each_lane(instruction_);
    Type* whole = count_ == 1 ? element_ : lanes_.getIntNTy(8 * total);
    if (!is_store_) {
        const Parts loaded{gather(whole, addresses(indexed))};
        return count_ == 1 ? loaded : lanes_.regroup(loaded, type_);
    }
    Value* stored = count_ == 1 ? values_[0] : lanes_.regroup(values_, whole)[0];
    lanes_.CreateMaskedScatter(stored, addresses(indexed), alignment_, lanes_.mask);
    return {};
}

}  // namespace zluda::cpu
