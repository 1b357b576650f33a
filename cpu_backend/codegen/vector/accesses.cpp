// Loads and stores: whole vectors where the lanes' addresses are close together, else gathers and scatters.
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/VectorUtils.h>

#include "cpu_backend/codegen/vector/lanes.h"
#include "cpu_backend/codegen/vector/runs.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// Where a row's lanes find their elements, in elements from the lowest.
struct Span {
    std::vector<int> places;  ///< of each lane's first
    int64_t start = 0;        ///< in bytes from the row's base
    unsigned length = 0;
    bool has_gaps = false, has_overlaps = false;
};

/// A varying address as a uniform base and one scaled index.
struct Indexed {
    Value* base;
    Value* index;  ///< a vector, before any widening
    bool is_signed;
    int64_t scale;
};

class Access {
public:
    Access(Lanes& lanes, Instruction& instruction)
        : lanes_(lanes),
          instruction_(instruction),
          address_(getLoadStorePointerOperand(&instruction)),
          shape_(lanes.shapes[address_]),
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
        return shape_.is_varying() ? emit_varying() : emit_regular();
    }

private:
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
        if (reach / bytes_ >= uint64_t{row_} * std::max(4U, 2 * count_)) return std::nullopt;
        Span span{.start = least, .length = unsigned(reach / bytes_) + count_};
        std::vector<unsigned> users(span.length);
        for (const int64_t offset : offsets) {
            if (offset % bytes_) return std::nullopt;
            span.places.push_back((offset - least) / bytes_);
            for (unsigned leaf = 0; leaf < count_; ++leaf) span.has_overlaps |= ++users[span.places.back() + leaf] > 1;
        }
        span.has_gaps = is_contained(users, 0);
        return span;
    }

    Span contiguous_span() const {
        Span span{.length = row_ * count_};
        for (unsigned lane = 0; lane < row_; ++lane) span.places.push_back(lane * count_);
        return span;
    }

    /// One row. `mask` is null if all of its lanes are active.
    Parts move_span(const Span& span, Value* base, unsigned row, Value* mask) {
        // Whole registers, where a mask can cut off the excess.
        const unsigned length = can_mask() ? PowerOf2Ceil(span.length) : span.length;
        auto* type = FixedVectorType::get(element_, length);
        Value* address = lanes_.CreatePtrAdd(base, lanes_.getInt64(span.start));
        SmallVector<int> owners(length, row_), sources(length, PoisonMaskElem);
        for (unsigned lane = 0; lane < row_; ++lane) {
            for (unsigned leaf = 0; leaf < count_; ++leaf) {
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
        for (SmallVector<int> places(span.places.begin(), span.places.end()); leaves.size() < count_;) {
            leaves.push_back(lanes_.CreateShuffleVector(data, places));
            for (int& place : places) ++place;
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
            return lanes_.either(both(applies, lanes_.all(lanes_.mask)), whole, otherwise);
        const bool is_mask_free = count_ == 1 && !span.has_gaps && (lanes_.abilities.mask_registers || !is_store_);
        if (is_mask_free || lanes_.is_large) return lanes_.either(applies, masked, otherwise);
        return lanes_.either(applies, [&] { return lanes_.either(lanes_.all(lanes_.mask), whole, masked); }, otherwise);
    }

    Value* both(Value* a, Value* b) {
        return a == lanes_.getTrue() ? b : b == lanes_.getTrue() ? a : lanes_.CreateAnd(a, b);
    }

    Value* has_not_wrapped() {
        Value* result = lanes_.getTrue();
        // No valid offset into shared memory is near the limits of a signed number.
        const bool is_shared = getLoadStoreAddressSpace(&instruction_) == ptx::space::shared;
        if (!shape_.wrap || (is_shared && shape_.wrap->is_signed && countr_zero(uint64_t(shape_.wrap->delta)) >= 32))
            return result;
        Value* farthest = lanes_.getInt64(std::ranges::max(shape_.wrap->distances));
        for (unsigned row = 0; row < lanes_.base_count(shape_); ++row) {
            result = both(result, lanes_.CreateFreeze(lanes_.CreateICmpUGE(lanes_.room(address_, row), farthest)));
        }
        return result;
    }

    /// Whether a loop moves this global address by an amount that is unknown or large, as one over a whole grid does.
    /// The processor's own prefetching does not follow that.
    bool leaps() const {
        const Loop* loop = lanes_.loops->getLoopFor(instruction_.getParent());
        if (!loop || getLoadStoreAddressSpace(&instruction_) != ptx::space::global) return false;
        SmallPtrSet<const Value*, 8> seen;
        for (SmallVector<const Value*> pending{address_}; !pending.empty();) {
            const auto* source = dyn_cast<Instruction>(pending.pop_back_val());
            if (!source || !loop->contains(source) || !seen.insert(source).second) continue;
            if (!isa<PHINode>(source)) {
                if (!isa<LoadInst>(source)) append_range(pending, source->operands());
                continue;
            }
            if (source->getParent() != loop->getHeader()) return false;
            const auto* next =
                dyn_cast<Instruction>(cast<PHINode>(source)->getIncomingValueForBlock(loop->getLoopLatch()));
            const auto* step =
                next && next->getNumOperands() == 2 ? dyn_cast<ConstantInt>(next->getOperand(1)) : nullptr;
            return !step || step->getValue().abs().uge(source->getType()->isPointerTy() ? 1024 : 256);
        }
        return false;
    }

    /// Guesses that the address will go on moving as it did in the last turn.
    void prefetch(const Span& span, ArrayRef<Value*> bases) {
        constexpr uint64_t turns_ahead = 2, line_bytes = 64;
        Type* number = lanes_.getInt64Ty();
        AllocaInst* last = lanes_.variable(number);
        new StoreInst(lanes_.getInt64(0), last, std::next(last->getIterator()));
        Value* here = lanes_.CreatePtrToInt(bases[0], number);
        Value* ahead =
            lanes_.CreateMul(lanes_.CreateSub(here, lanes_.CreateLoad(number, last)), lanes_.getInt64(turns_ahead));
        lanes_.CreateStore(here, last);
        for (Value* base : bases.take_front(lanes_.base_count(shape_))) {
            for (uint64_t offset = 0; offset < uint64_t{span.length} * bytes_; offset += line_bytes) {
                Value* line =
                    lanes_.CreatePtrAdd(lanes_.CreatePtrAdd(base, ahead), lanes_.getInt64(span.start + offset));
                lanes_.CreateIntrinsic(Intrinsic::prefetch, line->getType(),
                                       {line, lanes_.getInt32(0), lanes_.getInt32(3), lanes_.getInt32(1)});
            }
        }
    }

    /// A kernel with few accesses can afford it anywhere.
    bool is_worth_unrolling() const {
        return lanes_.access_count <= 24 ||
               (lanes_.access_count <= 64 && lanes_.loops->getLoopFor(instruction_.getParent()));
    }

    Parts emit_regular() {
        if (shape_.offsets.empty()) return scatter_or_gather(std::nullopt);
        Parts bases;
        for (unsigned row = 0; row < lanes_.geometry.rows(); ++row) bases.push_back(lanes_.base(address_, row));
        const auto one_by_one = [&] { return scatter_or_gather(std::nullopt); };
        const auto span = span_of(shape_.offsets);
        if (span && !is_store_ && !lanes_.is_large && leaps()) prefetch(*span, bases);
        if (span && !(is_store_ && span->has_gaps && !can_mask()))
            return emit_spans(*span, bases, has_not_wrapped(), one_by_one);
        if (const unsigned length = useful_run_length()) {
            const auto address_of = [&](unsigned lane) {
                return lanes_.CreatePtrAdd(bases[lane / row_], lanes_.getInt64(shape_.offset(lane % row_)));
            };
            return lanes_.either(
                both(has_not_wrapped(), lanes_.all(lanes_.mask)), [&] { return move_runs(length, address_of); },
                one_by_one);
        }
        if (lanes_.is_large || count_ > 1 || !is_worth_unrolling()) return one_by_one();
        return lanes_.either(
            both(has_not_wrapped(), lanes_.all(lanes_.mask)),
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
            applies = both(applies, lanes_.all(lanes_.CreateICmpEQ(numbers, expected)));
        }
        const auto address_of = [&](unsigned lane) {
            if (!indexed) return lanes_.CreateExtractElement(lanes_.vector(address_), lane);
            Value* index = lanes_.CreateIntCast(lanes_.CreateExtractElement(indexed->index, lane), lanes_.getInt64Ty(),
                                                indexed->is_signed);
            return lanes_.CreatePtrAdd(indexed->base, lanes_.CreateMul(index, lanes_.getInt64(indexed->scale)));
        };
        return lanes_.either(
            applies, [&] { return move_runs(length, address_of); }, [&] { return scatter_or_gather(indexed); });
    }

    /// Addresses often turn out to be consecutive or equal, which costs little to check.
    Parts emit_varying() {
        const auto indexed = as_indexed();
        const auto one_by_one = [&] { return scatter_or_gather(indexed); };
        const int64_t stride = int64_t{bytes_} * count_;
        const unsigned index_bits = indexed ? indexed->index->getType()->getScalarSizeInBits() : 0;
        const bool checks_rows = !lanes_.is_large && lanes_.geometry.rows() <= 2;
        if (const unsigned length = useful_run_length(); length && (length < row_ || !checks_rows))
            return emit_varying_runs(length, indexed);
        if (!checks_rows) return one_by_one();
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
                consecutive = both(consecutive, lanes_.CreateICmpULT(first, lanes_.getInt32(INT32_MAX - step * row_)));
        }
        return emit_spans(contiguous_span(), bases, both(consecutive, all_are(starts, firsts)), [&] {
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

    Value* addresses(const std::optional<Indexed>& indexed, unsigned leaf) {
        Value* offset = lanes_.getInt64(uint64_t{leaf} * bytes_);
        if (!indexed) return lanes_.CreatePtrAdd(lanes_.vector(address_), offset);
        Value* index = lanes_.CreateIntCast(indexed->index, lanes_.wide(lanes_.getInt64Ty()), indexed->is_signed);
        Value* base = lanes_.CreatePtrAdd(indexed->base, offset);
        if (indexed->scale > 0 && indexed->scale <= 8)
            return lanes_.CreateGEP(ArrayType::get(lanes_.getInt8Ty(), indexed->scale), base, index);
        return lanes_.CreatePtrAdd(base,
                                   lanes_.CreateMul(index, ConstantInt::getSigned(index->getType(), indexed->scale)));
    }

    Parts scatter_or_gather(const std::optional<Indexed>& indexed) {
        const bool is_native = is_store_ ? lanes_.abilities.mask_registers : lanes_.abilities.gathers;
        if (count_ > 1 && isPowerOf2_32(count_) && (!is_native || bytes_ < 4 || count_ > 2)) return move_vectors();
        if (!is_native || bytes_ < 4 || count_ > 2) return lanes_.each_lane(instruction_);
        Parts leaves;
        for (unsigned leaf = 0; leaf < count_; ++leaf) {
            Type* type = lanes_.wide(element_);
            if (is_store_) {
                lanes_.CreateMaskedScatter(values_[leaf], addresses(indexed, leaf), alignment_, lanes_.mask);
            } else {
                leaves.push_back(lanes_.CreateMaskedGather(type, addresses(indexed, leaf), alignment_, lanes_.mask,
                                                           Constant::getNullValue(type)));
            }
        }
        return leaves;
    }

    Lanes& lanes_;
    Instruction& instruction_;
    Value* address_;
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
