// Accesses whose lanes are at constant distances, as whole vectors with permutations.
#include <llvm/Analysis/VectorUtils.h>

#include "cpu_backend/codegen/vector/access.h"

namespace zluda::cpu {

using namespace llvm;

std::optional<Span> Access::span_of(ArrayRef<int64_t> offsets) const {
    const auto [least, greatest] = std::ranges::minmax(offsets);
    const uint64_t reach = uint64_t(greatest) - uint64_t(least);
    // With permutations of two registers, picking from eight of them is still cheaper than a gather.
    const bool picks_well = !is_store_ && lanes_.abilities.mask_registers && !lanes_.is_large;
    Span span{.start = least, .unit = bytes_};
    if (picks_well && bytes_ > 2 && !element_->isPointerTy() &&
        any_of(offsets, [&](int64_t offset) { return offset % bytes_; }))
        span.unit = 2;
    const unsigned most_apart = std::max({4 * bytes_, 2 * count_ * bytes_, picks_well && bytes_ > 1 ? 24U : 0});
    if (reach >= uint64_t{row_} * most_apart) return std::nullopt;
    const unsigned each = count_ * bytes_ / span.unit;
    span.length = reach / span.unit + each;
    std::vector<unsigned> users(span.length);
    for (const int64_t offset : offsets) {
        if (offset % span.unit) return std::nullopt;
        span.places.push_back((offset - least) / span.unit);
        for (unsigned unit = 0; unit < each; ++unit) span.has_overlaps |= ++users[span.places.back() + unit] > 1;
    }
    span.has_gaps = is_contained(users, 0);
    return span;
}

Span Access::contiguous_span() const {
    Span span{.unit = bytes_, .length = row_ * count_};
    for (unsigned lane = 0; lane < row_; ++lane) span.places.push_back(lane * count_);
    return span;
}

Parts Access::move_span(const Span& span, Value* base, unsigned row, Value* mask) {
    // Whole registers, where a mask can cut off the excess.
    const unsigned length = can_mask() ? PowerOf2Ceil(span.length) : span.length;
    const unsigned pieces = bytes_ / span.unit;
    auto* type = FixedVectorType::get(pieces == 1 ? element_ : lanes_.getIntNTy(8 * span.unit), length);
    Value* address = lanes_.CreatePtrAdd(base, lanes_.getInt64(span.start));
    SmallVector<int> owners(length, row_), sources(length, PoisonMaskElem);
    for (unsigned lane = 0; lane < row_; ++lane) {
        for (unsigned leaf = 0; leaf < count_ * pieces; ++leaf) {
            owners[span.places[lane] + leaf] = lane;
            sources[span.places[lane] + leaf] = leaf * row_ + lane;
        }
    }
    // What lies between two lanes' elements can be read too.
    if (!mask && !is_store_) std::fill_n(owners.begin(), span.length, 0);
    Type* mask_type = FixedVectorType::get(lanes_.getInt1Ty(), row_);
    Value* elements = lanes_.CreateShuffleVector(mask ? mask : Constant::getAllOnesValue(mask_type),
                                                 Constant::getNullValue(mask_type), owners);
    const bool is_whole = !mask && !is_contained(owners, int(row_));
    Parts leaves;
    if (is_store_) {
        for (Value* value : values_) leaves.push_back(lanes_.row_of(value, row));
        Value* data = lanes_.CreateShuffleVector(lanes_.join_rows(leaves), sources);
        if (is_whole) {
            lanes_.CreateAlignedStore(data, address, alignment_);
        } else {
            lanes_.CreateMaskedStore(data, address, alignment_, elements);
        }
        return {};
    }
    Value* data = is_whole ? static_cast<Value*>(lanes_.CreateAlignedLoad(type, address, alignment_))
                           : lanes_.CreateMaskedLoad(type, address, alignment_, elements, Constant::getNullValue(type));
    for (unsigned leaf = 0; leaf < count_; ++leaf) {
        SmallVector<int> places;
        for (const int place : span.places) places.append(createSequentialMask(place + leaf * pieces, pieces, 0));
        leaves.push_back(
            lanes_.CreateBitCast(lanes_.CreateShuffleVector(data, places), FixedVectorType::get(element_, row_)));
    }
    return leaves;
}

Parts Access::move_elements(Value* base, unsigned row) {
    Parts leaves(is_store_ ? 0 : count_, PoisonValue::get(FixedVectorType::get(element_, row_)));
    for (unsigned lane = 0; lane < row_; ++lane) {
        for (unsigned leaf = 0; leaf < count_; ++leaf) {
            Value* address = lanes_.CreatePtrAdd(base, lanes_.getInt64(shape_.offset(lane) + leaf * bytes_));
            if (is_store_) {
                lanes_.CreateAlignedStore(lanes_.CreateExtractElement(values_[leaf], row * row_ + lane), address,
                                          alignment_);
            } else {
                leaves[leaf] = lanes_.CreateInsertElement(
                    leaves[leaf], lanes_.CreateAlignedLoad(element_, address, alignment_), lane);
            }
        }
    }
    return leaves;
}

Value* Access::interleaved() {
    if (count_ == 1) return values_[0];
    return lanes_.CreateShuffleVector(lanes_.join_rows(values_), createInterleaveMask(lanes_.geometry.lanes, count_));
}

Parts Access::separated(Value* elements) {
    Parts leaves;
    for (unsigned leaf = 0; leaf < count_; ++leaf)
        leaves.push_back(lanes_.CreateShuffleVector(elements, createStrideMask(leaf, count_, lanes_.geometry.lanes)));
    return leaves;
}

Parts Access::move_runs(unsigned length, function_ref<Value*(unsigned lane)> address_of) {
    Value* stored = is_store_ ? interleaved() : nullptr;
    Parts runs;
    for (unsigned lane = 0; lane < lanes_.geometry.lanes; lane += length) {
        if (is_store_) {
            Value* run = lanes_.CreateShuffleVector(stored, createSequentialMask(lane * count_, length * count_, 0));
            lanes_.CreateAlignedStore(run, address_of(lane), alignment_);
        } else {
            runs.push_back(lanes_.CreateAlignedLoad(FixedVectorType::get(element_, length * count_), address_of(lane),
                                                    alignment_));
        }
    }
    return is_store_ ? Parts() : separated(lanes_.join_rows(runs));
}

Parts Access::by_rows(function_ref<Parts(unsigned)> move_row) {
    SmallVector<Parts> leaves(is_store_ ? 0 : count_);
    for (unsigned row = 0; row < lanes_.geometry.rows(); ++row) {
        const Parts moved = move_row(row);
        for (unsigned leaf = 0; leaf < moved.size(); ++leaf) leaves[leaf].push_back(moved[leaf]);
    }
    Parts result;
    for (const Parts& rows : leaves) result.push_back(lanes_.join_rows(rows));
    return result;
}

Parts Access::emit_spans(const Span& span, ArrayRef<Value*> bases, Value* applies, function_ref<Parts()> otherwise) {
    const auto whole = [&] { return by_rows([&](unsigned row) { return move_span(span, bases[row], row, nullptr); }); };
    const auto masked = [&] {
        return by_rows([&](unsigned row) { return move_span(span, bases[row], row, lanes_.row_of(lanes_.mask, row)); });
    };
    if (lanes_.mask_is_full()) return lanes_.either(applies, whole, otherwise);
    if (!can_mask() || span.has_overlaps)
        return lanes_.either(lanes_.both(applies, lanes_.all(lanes_.mask)), whole, otherwise);
    const bool is_mask_free = count_ == 1 && !span.has_gaps && (lanes_.abilities.mask_registers || !is_store_);
    if (is_mask_free || lanes_.is_large) return lanes_.either(applies, masked, otherwise);
    return lanes_.either(applies, [&] { return lanes_.either(lanes_.all(lanes_.mask), whole, masked); }, otherwise);
}

}  // namespace zluda::cpu
