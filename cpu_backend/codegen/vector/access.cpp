#include "cpu_backend/codegen/vector/access.h"

#include <llvm/Analysis/LoopInfo.h>

#include "cpu_backend/codegen/vector/prefetching.h"
#include "cpu_backend/codegen/vector/runs.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {

using namespace llvm;

Access::Access(Lanes& lanes, Instruction& instruction)
    : lanes_(lanes),
      instruction_(instruction),
      address_(getLoadStorePointerOperand(&instruction)),
      regular_(has_guess() ? lanes.guesses.at(&instruction).twin : address_),
      shape_(lanes.shapes[regular_]),
      is_store_(isa<StoreInst>(instruction)),
      type_(getLoadStoreType(&instruction)),
      element_(type_->getScalarType()),
      bytes_(instruction.getDataLayout().getTypeStoreSize(element_)),
      count_(leaf_types(type_).size()),
      alignment_(commonAlignment(getLoadStoreAlignment(&instruction), bytes_)),
      row_(lanes.geometry.row) {}

Parts Access::emit() {
    if (is_store_ ? shape_.is_uniform() : !lanes_.shapes[&instruction_].is_varying()) return emit_level();
    if (!fits_vectors()) return lanes_.each_lane(instruction_);
    if (is_store_) values_ = lanes_.vectors(instruction_.getOperand(0));
    if (shape_.is_varying()) return emit_varying();
    return emit_regular(has_guess() ? lanes_.base(lanes_.guesses.at(&instruction_).holds) : lanes_.getTrue());
}

bool Access::has_guess() const {
    const auto found = lanes_.guesses.find(&instruction_);
    return found != lanes_.guesses.end() && !lanes_.shapes[found->second.twin].offsets.empty() &&
           lanes_.shapes[found->second.holds].is_uniform();
}

bool Access::is_private() const {
    const unsigned space = getLoadStoreAddressSpace(&instruction_);
    return space == ptx::space::shared || space == ptx::space::local;
}

bool Access::fits_vectors() const {
    const bool is_plain = !instruction_.isVolatile() && !instruction_.isAtomic();
    const bool is_whole_bytes = instruction_.getDataLayout().typeSizeEqualsStoreSize(element_);
    return (is_plain || is_private()) && !element_->isAggregateType() && is_whole_bytes && bytes_ <= 8 &&
           isPowerOf2_32(bytes_);
}

bool Access::can_mask() const {
    return lanes_.abilities.mask_registers || (lanes_.abilities.masked_words && bytes_ >= 4);
}

Parts Access::emit_level() {
    if (is_store_) {
        Value* lane = lanes_.first_lane();
        lanes_.copy_of(instruction_, [&](Value* operand) { return lanes_.in_lane(operand, lane); });
        return {};
    }
    const Shape& result = lanes_.shapes[&instruction_];
    Parts rows;
    for (unsigned row = 0; row < lanes_.base_count(result); ++row) {
        Value* address = lanes_.base(address_, row);
        if (shape_.per_row && !lanes_.mask_is_full()) {
            Value* harmless = lanes_.CreateAddrSpaceCast(lanes_.function.getArg(0), address->getType());
            address = lanes_.CreateSelect(lanes_.any(lanes_.row_of(lanes_.mask, row)), address, harmless);
        }
        Instruction* load = lanes_.copy_of(instruction_, [&](Value*) { return address; });
        if (!shape_.per_row) load->copyMetadata(instruction_);
        rows.push_back(load);
    }
    return rows;
}

unsigned Access::useful_run_length() const {
    constexpr unsigned max_runs = 8;
    const unsigned length =
        run_length(instruction_, int64_t{bytes_} * count_, lanes_.shapes, *lanes_.schedule, lanes_.geometry);
    return length > 1 && length * max_runs >= lanes_.geometry.lanes ? length : 0;
}

Value* Access::has_not_wrapped() {
    Value* result = lanes_.getTrue();
    // No valid offset into shared memory is near the limits of a signed number.
    const bool is_shared = getLoadStoreAddressSpace(&instruction_) == ptx::space::shared;
    if (!shape_.wrap || (is_shared && shape_.wrap->is_signed && countr_zero(uint64_t(shape_.wrap->delta)) >= 32))
        return result;
    Value* farthest = lanes_.getInt64(std::ranges::max(shape_.wrap->distances));
    for (unsigned row = 0; row < lanes_.base_count(shape_); ++row) {
        result = lanes_.both(result, lanes_.CreateFreeze(lanes_.CreateICmpUGE(lanes_.room(regular_, row), farthest)));
    }
    return result;
}

bool Access::is_worth_unrolling() const {
    return lanes_.access_count <= 24 ||
           (lanes_.access_count <= 64 && lanes_.loops->getLoopFor(instruction_.getParent()));
}

Parts Access::emit_regular(Value* holds) {
    if (shape_.offsets.empty()) return scatter_or_gather(std::nullopt);
    Parts bases;
    for (unsigned row = 0; row < lanes_.geometry.rows(); ++row) bases.push_back(lanes_.base(regular_, row));
    Value* applies = lanes_.both(holds, has_not_wrapped());
    const auto indexed = [&] { return address_ == regular_ ? std::nullopt : as_indexed(); };
    const auto one_by_one = [&] { return scatter_or_gather(indexed(), true); };
    const auto address_of = [&](unsigned lane) {
        return lanes_.CreatePtrAdd(bases[lane / row_], lanes_.getInt64(shape_.offset(lane % row_)));
    };
    if (const auto [least, greatest] = std::ranges::minmax(shape_.offsets);
        uint64_t(greatest) - least <= uint64_t{row_} * 32)
        prefetch_ahead(lanes_, instruction_, regular_, least, greatest - least + bytes_ * count_);
    const auto span = span_of(shape_.offsets);
    if (span && !(span->has_gaps && (is_quad() ? !span->has_overlaps : is_store_ && !can_mask())))
        return emit_spans(*span, bases, applies, one_by_one);
    if (const unsigned length = useful_run_length()) {
        return lanes_.either(
            lanes_.both(applies, lanes_.all(lanes_.mask)), [&] { return move_runs(length, address_of); }, one_by_one);
    }
    if (is_quad()) return emit_quads(address_of, applies);
    if (lanes_.is_large || count_ > 1 || !is_worth_unrolling()) return scatter_or_gather(indexed());
    return lanes_.either(
        lanes_.both(applies, lanes_.all(lanes_.mask)),
        [&] { return by_rows([&](unsigned row) { return move_elements(bases[row], row); }); }, one_by_one);
}

Parts Access::emit_varying_runs(unsigned length, const std::optional<Indexed>& indexed) {
    Value* applies = lanes_.all(lanes_.mask);
    // No valid offset into shared memory is near an overflow.
    if (getLoadStoreAddressSpace(&instruction_) != ptx::space::shared) {
        Value* numbers =
            lanes_.CreateFreeze(lanes_.CreatePtrToInt(lanes_.vector(address_), lanes_.wide(lanes_.getInt64Ty())));
        SmallVector<int> firsts;
        SmallVector<Constant*> distances;
        for (unsigned lane = 0; lane < lanes_.geometry.lanes; ++lane) {
            firsts.push_back(lane / length * length);
            distances.push_back(lanes_.getInt64(uint64_t{lane % length} * bytes_ * count_));
        }
        Value* expected = lanes_.CreateAdd(lanes_.CreateShuffleVector(numbers, firsts), ConstantVector::get(distances));
        applies = lanes_.both(applies, lanes_.all(lanes_.CreateICmpEQ(numbers, expected)));
    }
    const auto address_of = [&](unsigned lane) {
        return indexed ? indexed->address(lanes_, lanes_.CreateExtractElement(indexed->index, lane))
                       : lanes_.CreateExtractElement(lanes_.vector(address_), lane);
    };
    return lanes_.either(
        applies, [&] { return move_runs(length, address_of); }, [&] { return scatter_or_gather(indexed, true); });
}

Parts Access::emit_varying() {
    prefetch_ahead(lanes_, instruction_);
    const auto indexed = as_indexed();
    const auto one_by_one = [&] { return scatter_or_gather(indexed); };
    const int64_t stride = int64_t{bytes_} * count_;
    const unsigned index_bits = indexed ? indexed->index->getType()->getScalarSizeInBits() : 0;
    const bool checks_rows = !lanes_.is_large && lanes_.geometry.rows() <= 2;
    if (const unsigned length = useful_run_length(); length && (length < row_ || !checks_rows))
        return emit_varying_runs(length, indexed);
    if (!checks_rows || is_scrambled(address_, lanes_.shapes) ||
        (count_ > 1 && std::cmp_greater(likely_step(address_, lanes_.shapes), stride)))
        return one_by_one();
    const bool uses_index = index_bits >= 32 && indexed->scale > 0 && stride % indexed->scale == 0;
    if (indexed && !uses_index) return one_by_one();

    Value* numbers =
        uses_index ? indexed->index : lanes_.CreatePtrToInt(lanes_.vector(address_), lanes_.wide(lanes_.getInt64Ty()));
    numbers = lanes_.CreateFreeze(numbers);
    Type* number = numbers->getType()->getScalarType();
    const auto address_of = [&](Value* value, bool is_signed) {
        if (!uses_index) return lanes_.CreateIntToPtr(value, address_->getType());
        Value* wide = lanes_.CreateIntCast(value, lanes_.getInt64Ty(), is_signed);
        return lanes_.CreatePtrAdd(indexed->base, lanes_.CreateMul(wide, lanes_.getInt64(indexed->scale)));
    };
    const auto all_are = [&](Value* values, ArrayRef<Value*> expected) {
        Value* differs = lanes_.CreateICmpNE(values, lanes_.spread_rows(expected));
        return lanes_.CreateNot(lanes_.any(lanes_.CreateLogicalAnd(lanes_.mask, differs)));
    };
    const uint64_t step = uses_index ? stride / indexed->scale : stride;
    // Several rows are judged by their first lanes. If one of those is inactive, the check merely fails.
    const unsigned rows = lanes_.geometry.rows();
    Value* lane = rows == 1 ? lanes_.first_lane() : lanes_.getInt32(0);
    Value* own = lanes_.CreateExtractElement(numbers, lane);
    Value* starts = lanes_.CreateSub(numbers, lanes_.ramp(number, step));
    Value* consecutive = lanes_.getTrue();
    Parts firsts, bases;
    for (unsigned row = 0; row < rows; ++row) {
        Value* first =
            firsts.emplace_back(lanes_.CreateExtractElement(starts, row == 0 ? lane : lanes_.getInt32(row * row_)));
        bases.push_back(address_of(first, true));
        if (number->isIntegerTy(32))
            consecutive =
                lanes_.both(consecutive, lanes_.CreateICmpULT(first, lanes_.getInt32(INT32_MAX - step * row_)));
    }
    return emit_spans(contiguous_span(), bases, lanes_.both(consecutive, all_are(starts, firsts)), [&] {
        if (is_store_ || rows > 1) return one_by_one();
        return lanes_.either(lanes_.CreateNot(all_are(numbers, own)), one_by_one, [&] {
            Value* address = address_of(own, uses_index && indexed->is_signed);
            Parts leaves;
            for (unsigned leaf = 0; leaf < count_; ++leaf) {
                Value* scalar =
                    lanes_.CreateAlignedLoad(element_, lanes_.CreateConstGEP1_32(element_, address, leaf), alignment_);
                leaves.push_back(lanes_.CreateVectorSplat(row_, scalar));
            }
            return leaves;
        });
    });
}

Parts emit_access(Lanes& lanes, Instruction& load_or_store) { return Access(lanes, load_or_store).emit(); }

}  // namespace zluda::cpu
