// Loads and stores: whole vectors where the lanes' addresses are close together, else gathers and scatters.
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/VectorUtils.h>

#include "cpu_backend/codegen/vector/lanes.h"
#include "cpu_backend/codegen/vector/prefetching.h"
#include "cpu_backend/codegen/vector/quads.h"
#include "cpu_backend/codegen/vector/runs.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// Where a row's lanes find their elements, in units from the lowest.
struct Span {
    std::vector<int> places;    ///< of each lane's first
    int64_t start = 0;          ///< in bytes from the row's base
    unsigned unit, length = 0;  ///< a unit is an element, or for a load two bytes of one
    bool has_gaps = false, has_overlaps = false;
};

/// A varying address as a uniform base and one scaled index.
struct Indexed {
    Value* base;
    Value* index;  ///< a vector, before any widening
    bool is_signed;
    int64_t scale;

    Value* address(IRBuilderBase& builder, Value* one_index) const {
        Value* wide = builder.CreateIntCast(one_index, builder.getInt64Ty(), is_signed);
        return builder.CreatePtrAdd(base, builder.CreateMul(wide, builder.getInt64(scale)));
    }
};

class Access {
public:
    Access(Lanes& lanes, Instruction& instruction)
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

    Parts emit() {
        if (is_store_ ? shape_.is_uniform() : !lanes_.shapes[&instruction_].is_varying()) return emit_level();
        if (!fits_vectors()) return lanes_.each_lane(instruction_);
        if (is_store_) values_ = lanes_.vectors(instruction_.getOperand(0));
        if (shape_.is_varying()) return emit_varying();
        return emit_regular(has_guess() ? lanes_.base(lanes_.guesses.at(&instruction_).holds) : lanes_.getTrue());
    }

private:
    bool has_guess() const {
        const auto found = lanes_.guesses.find(&instruction_);
        return found != lanes_.guesses.end() && !lanes_.shapes[found->second.twin].offsets.empty() &&
               lanes_.shapes[found->second.holds].is_uniform();
    }

    /// Other host threads cannot see it, so volatile and atomic mean nothing there.
    bool is_private() const {
        const unsigned space = getLoadStoreAddressSpace(&instruction_);
        return space == ptx::space::shared || space == ptx::space::local;
    }

    bool fits_vectors() const {
        const bool is_plain = !instruction_.isVolatile() && !instruction_.isAtomic();
        const bool is_whole_bytes = instruction_.getDataLayout().typeSizeEqualsStoreSize(element_);
        return (is_plain || is_private()) && !element_->isAggregateType() && is_whole_bytes && bytes_ <= 8 &&
               isPowerOf2_32(bytes_);
    }

    bool can_mask() const { return lanes_.abilities.mask_registers || (lanes_.abilities.masked_words && bytes_ >= 4); }

    /// One scalar access for the group, or for each row.
    Parts emit_level() {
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

    std::optional<Span> span_of(ArrayRef<int64_t> offsets) const {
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

    Span contiguous_span() const {
        Span span{.unit = bytes_, .length = row_ * count_};
        for (unsigned lane = 0; lane < row_; ++lane) span.places.push_back(lane * count_);
        return span;
    }

    /// One row. `mask` is null if all of its lanes are active.
    Parts move_span(const Span& span, Value* base, unsigned row, Value* mask) {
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
        Value* data = is_whole
                          ? static_cast<Value*>(lanes_.CreateAlignedLoad(type, address, alignment_))
                          : lanes_.CreateMaskedLoad(type, address, alignment_, elements, Constant::getNullValue(type));
        for (unsigned leaf = 0; leaf < count_; ++leaf) {
            SmallVector<int> places;
            for (const int place : span.places) places.append(createSequentialMask(place + leaf * pieces, pieces, 0));
            leaves.push_back(
                lanes_.CreateBitCast(lanes_.CreateShuffleVector(data, places), FixedVectorType::get(element_, row_)));
        }
        return leaves;
    }

    /// One row, all active, element by element at constant distances. That beats a gather, and a scatter by far.
    Parts move_elements(Value* base, unsigned row) {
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

    /// The elements of all lanes, in the order of memory where the lanes are neighbours.
    Value* interleaved() {
        if (count_ == 1) return values_[0];
        return lanes_.CreateShuffleVector(lanes_.join_rows(values_),
                                          createInterleaveMask(lanes_.geometry.lanes, count_));
    }
    Parts separated(Value* elements) {
        Parts leaves;
        for (unsigned leaf = 0; leaf < count_; ++leaf)
            leaves.push_back(
                lanes_.CreateShuffleVector(elements, createStrideMask(leaf, count_, lanes_.geometry.lanes)));
        return leaves;
    }

    /// All lanes are active, and each `length` of them have neighbouring elements.
    Parts move_runs(unsigned length, function_ref<Value*(unsigned lane)> address_of) {
        Value* stored = is_store_ ? interleaved() : nullptr;
        Parts runs;
        for (unsigned lane = 0; lane < lanes_.geometry.lanes; lane += length) {
            if (is_store_) {
                Value* run =
                    lanes_.CreateShuffleVector(stored, createSequentialMask(lane * count_, length * count_, 0));
                lanes_.CreateAlignedStore(run, address_of(lane), alignment_);
            } else {
                runs.push_back(lanes_.CreateAlignedLoad(FixedVectorType::get(element_, length * count_),
                                                        address_of(lane), alignment_));
            }
        }
        return is_store_ ? Parts() : separated(lanes_.join_rows(runs));
    }

    /// 0 if there would be too many runs.
    unsigned useful_run_length() const {
        constexpr unsigned max_runs = 8;
        const unsigned length =
            run_length(instruction_, int64_t{bytes_} * count_, lanes_.shapes, *lanes_.schedule, lanes_.geometry);
        return length > 1 && length * max_runs >= lanes_.geometry.lanes ? length : 0;
    }

    /// One lane after another, each with one instruction for its whole vector.
    Parts move_vectors() {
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
        return separated(lanes_.CreateAlignedLoad(FixedVectorType::get(element_, lanes_.geometry.lanes * count_),
                                                  buffer, Align(64)));
    }

    Parts by_rows(function_ref<Parts(unsigned)> move_row) {
        SmallVector<Parts> leaves(is_store_ ? 0 : count_);
        for (unsigned row = 0; row < lanes_.geometry.rows(); ++row) {
            const Parts moved = move_row(row);
            for (unsigned leaf = 0; leaf < moved.size(); ++leaf) leaves[leaf].push_back(moved[leaf]);
        }
        Parts result;
        for (const Parts& rows : leaves) result.push_back(lanes_.join_rows(rows));
        return result;
    }

    /// Moves spans if `applies`, in the best way that the mask allows.
    Parts emit_spans(const Span& span, ArrayRef<Value*> bases, Value* applies, function_ref<Parts()> otherwise) {
        const auto whole = [&] {
            return by_rows([&](unsigned row) { return move_span(span, bases[row], row, nullptr); });
        };
        const auto masked = [&] {
            return by_rows(
                [&](unsigned row) { return move_span(span, bases[row], row, lanes_.row_of(lanes_.mask, row)); });
        };
        if (lanes_.mask_is_full()) return lanes_.either(applies, whole, otherwise);
        if (!can_mask() || span.has_overlaps)
            return lanes_.either(lanes_.both(applies, lanes_.all(lanes_.mask)), whole, otherwise);
        const bool is_mask_free = count_ == 1 && !span.has_gaps && (lanes_.abilities.mask_registers || !is_store_);
        if (is_mask_free || lanes_.is_large) return lanes_.either(applies, masked, otherwise);
        return lanes_.either(applies, [&] { return lanes_.either(lanes_.all(lanes_.mask), whole, masked); }, otherwise);
    }

    Value* has_not_wrapped() {
        Value* result = lanes_.getTrue();
        // No valid offset into shared memory is near the limits of a signed number.
        const bool is_shared = getLoadStoreAddressSpace(&instruction_) == ptx::space::shared;
        if (!shape_.wrap || (is_shared && shape_.wrap->is_signed && countr_zero(uint64_t(shape_.wrap->delta)) >= 32))
            return result;
        Value* farthest = lanes_.getInt64(std::ranges::max(shape_.wrap->distances));
        for (unsigned row = 0; row < lanes_.base_count(shape_); ++row) {
            result =
                lanes_.both(result, lanes_.CreateFreeze(lanes_.CreateICmpUGE(lanes_.room(regular_, row), farthest)));
        }
        return result;
    }

    /// A kernel with few accesses can afford it anywhere.
    bool is_worth_unrolling() const {
        return lanes_.access_count <= 24 ||
               (lanes_.access_count <= 64 && lanes_.loops->getLoopFor(instruction_.getParent()));
    }

    /// `regular_` is the address if `holds`.
    Parts emit_regular(Value* holds) {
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
                lanes_.both(applies, lanes_.all(lanes_.mask)), [&] { return move_runs(length, address_of); },
                one_by_one);
        }
        if (is_quad()) return emit_quads(address_of, applies);
        if (lanes_.is_large || count_ > 1 || !is_worth_unrolling()) return scatter_or_gather(indexed());
        return lanes_.either(
            lanes_.both(applies, lanes_.all(lanes_.mask)),
            [&] { return by_rows([&](unsigned row) { return move_elements(bases[row], row); }); }, one_by_one);
    }

    std::optional<Indexed> as_indexed() {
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

    Parts emit_varying_runs(unsigned length, const std::optional<Indexed>& indexed) {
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
            Value* expected =
                lanes_.CreateAdd(lanes_.CreateShuffleVector(numbers, firsts), ConstantVector::get(distances));
            applies = lanes_.both(applies, lanes_.all(lanes_.CreateICmpEQ(numbers, expected)));
        }
        const auto address_of = [&](unsigned lane) {
            return indexed ? indexed->address(lanes_, lanes_.CreateExtractElement(indexed->index, lane))
                           : lanes_.CreateExtractElement(lanes_.vector(address_), lane);
        };
        return lanes_.either(
            applies, [&] { return move_runs(length, address_of); }, [&] { return scatter_or_gather(indexed, true); });
    }

    /// Addresses often turn out to be consecutive or equal, which costs little to check.
    Parts emit_varying() {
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

        Value* numbers = uses_index ? indexed->index
                                    : lanes_.CreatePtrToInt(lanes_.vector(address_), lanes_.wide(lanes_.getInt64Ty()));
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
                    Value* scalar = lanes_.CreateAlignedLoad(
                        element_, lanes_.CreateConstGEP1_32(element_, address, leaf), alignment_);
                    leaves.push_back(lanes_.CreateVectorSplat(row_, scalar));
                }
                return leaves;
            });
        });
    }

    Value* addresses(const std::optional<Indexed>& indexed) {
        if (!indexed) return lanes_.vector(address_);
        Value* index = lanes_.CreateIntCast(indexed->index, lanes_.wide(lanes_.getInt64Ty()), indexed->is_signed);
        Value* base = indexed->base;
        if (indexed->scale > 0 && indexed->scale <= 8)
            return lanes_.CreateGEP(ArrayType::get(lanes_.getInt8Ty(), indexed->scale), base, index);
        return lanes_.CreatePtrAdd(base,
                                   lanes_.CreateMul(index, ConstantInt::getSigned(index->getType(), indexed->scale)));
    }

    bool is_quad() const { return bytes_ * count_ == 16 && !element_->isPointerTy(); }

    Parts emit_quads(function_ref<Value*(unsigned lane)> regular_address, Value* is_regular) {
        Type* words = FixedVectorType::get(lanes_.getInt32Ty(), 4);
        const auto addresses = [&] { return lanes_.vector(address_); };
        const Parts loaded = move_quads(lanes_, {is_store_ ? lanes_.regroup(values_, words) : Parts(), alignment_,
                                                 addresses, regular_address, is_regular});
        return is_store_ ? loaded : lanes_.regroup(loaded, type_);
    }

    Value* gather(Type* element, Value* addresses) {
        return lanes_.CreateMaskedGather(lanes_.wide(element), addresses, Align(1), lanes_.mask,
                                         Constant::getNullValue(lanes_.wide(element)));
    }

    /// There are no gathers of less than a word, but the rest of an aligned word is on the same page.
    Parts gather_from_words(unsigned bytes) {
        Value* own = lanes_.vector(address_);
        Value* skipped = lanes_.CreateAnd(lanes_.CreatePtrToInt(own, lanes_.wide(lanes_.getInt64Ty())), 4 - bytes);
        Value* words = gather(lanes_.getInt32Ty(), lanes_.CreatePtrAdd(own, lanes_.CreateNeg(skipped)));
        words = lanes_.CreateLShr(words, lanes_.CreateShl(lanes_.CreateTrunc(skipped, words->getType()), 3));
        return lanes_.regroup({lanes_.CreateTrunc(words, lanes_.wide(lanes_.getIntNTy(8 * bytes)))}, type_);
    }

    /// Inactive lanes repeat an active one's load. The spill is volatile, because reading a number back is cheaper than
    /// the extraction that LLVM would make of it.
    Value* gather_by_inserting(const std::optional<Indexed>& indexed) {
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

    /// `is_rare` asks for little code.
    Parts scatter_or_gather(const std::optional<Indexed>& indexed, bool is_rare = false) {
        const bool is_native = is_store_ ? lanes_.abilities.mask_registers : lanes_.abilities.gathers;
        const unsigned total = bytes_ * count_;
        if (is_quad() && !is_rare) return emit_quads(nullptr, nullptr);
        if (is_native && total <= 2 && !is_store_ && (!is_rare || address_ != regular_))
            return gather_from_words(total);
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

    Lanes& lanes_;
    Instruction& instruction_;
    Value *address_, *regular_;
    const Shape& shape_;
    const bool is_store_;
    Type *type_, *element_;
    const unsigned bytes_, count_;  ///< of the elements that one lane moves
    const Align alignment_;
    const unsigned row_;
    Parts values_;
};

}  // namespace

Parts emit_access(Lanes& lanes, Instruction& load_or_store) { return Access(lanes, load_or_store).emit(); }

}  // namespace zluda::cpu
