#include "cpu_backend/codegen/vector/analysis.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/KnownBits.h>

#include "cpu_backend/codegen/block_access.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;
using ptx::Primitive;

/// Offsets this small cannot carry a number with two sign bits out of its range.
constexpr int64_t small_offset = 1 << 24;

/// 0 if the type cannot have offsets.
unsigned width_of(const Type* type) {
    if (type->isPointerTy()) return 64;
    return type->isIntegerTy() && !type->isIntegerTy(1) && type->getIntegerBitWidth() <= 64 ? type->getIntegerBitWidth()
                                                                                            : 0;
}

Shape meet(const Shape& a, const Shape& b) {
    if (a.kind == Shape::Kind::unknown) return b;
    if (b.kind == Shape::Kind::unknown) return a;
    if (a.is_varying() || b.is_varying() || a.offsets != b.offsets || (a.wrap && b.wrap && a.wrap != b.wrap)) {
        return Shape::varying();
    }
    Shape both = a.wrap ? a : b;
    both.per_row = a.per_row || b.per_row;
    both.known_bits = std::min<unsigned>({a.known_bits, b.known_bits, unsigned(countr_zero(a.residue ^ b.residue))});
    both.residue &= maskTrailingOnes<uint64_t>(both.known_bits);
    return both;
}

/// A wrong guess may be a divisor of zero.
bool can_run_on_guesses(const Instruction& instruction) {
    if (instruction.isIntDivRem()) return isa<Constant>(instruction.getOperand(1));
    return !isa<CallInst>(instruction) && !instruction.mayReadOrWriteMemory();
}

/// The shape of an instruction, from those of its operands.
class Rules {
public:
    Rules(const Shapes& shapes, Geometry geometry, const DataLayout& layout)
        : shapes_(shapes), geometry_(geometry), layout_(layout) {}

    Shape strided(uint64_t stride, unsigned known_bits, unsigned width) const {
        Shape shape{.kind = Shape::Kind::regular, .per_row = geometry_.rows() > 1};
        for (unsigned lane = 0; lane < geometry_.row; ++lane) shape.offsets.push_back(lane * stride);
        KnownBits known(width);
        known.Zero.setLowBits(known_bits);
        return finished(std::move(shape), known);
    }

    Shape of(const Instruction& instruction) {
        if (const auto primitive = ptx::primitive_of(&instruction)) return of_primitive(instruction, *primitive);
        if (is_guess(instruction)) return of_guess(cast<CallInst>(instruction));
        Shape level = Shape::uniform();
        bool all_level = true;
        for (const Value* operand : instruction.operands()) {
            const Shape& shape = shapes_[operand];
            if (shape.kind != Shape::Kind::regular) return shape;
            all_level &= shape.is_level();
            level.per_row |= shape.per_row;
        }
        if (!can_run_once(instruction, level.per_row)) return Shape::varying();
        if (all_level) return level;
        if (const auto* comparison = dyn_cast<ICmpInst>(&instruction))
            return is_level(*comparison) ? level : Shape::varying();
        return width_of(instruction.getType()) ? of_sloped(instruction) : Shape::varying();
    }

    /// For an instruction that picks one of its operands in each lane.
    Shape hope_for(const Instruction& choice) const {
        if (width_of(choice.getType()) < 32 || !isa<PHINode, SelectInst, MinMaxIntrinsic>(choice))
            return Shape::varying();
        Shape shape;
        for (const Use& option : choice.operands()) {
            if (option->getType() != choice.getType() || isa<UndefValue, Function>(option)) continue;
            Shape next = shapes_[option];
            next.wrap.reset();
            // A bound is the exception.
            if (!isa<PHINode>(choice) && shape.is_level()) shape = {};
            if (isa<PHINode>(choice) || !next.is_level() || shape.kind == Shape::Kind::unknown)
                shape = meet(shape, next);
        }
        if (shape.kind != Shape::Kind::regular) return shape;
        shape.per_row = geometry_.rows() > 1;
        if (choice.getType()->isPointerTy()) shape.known_bits = shape.residue = 0;
        return shape;
    }

private:
    Shape of_guess(const CallInst& call) const {
        if (call.arg_size() == 1) return Shape::uniform();
        const auto number = [&](unsigned index) {
            return cast<ConstantInt>(cast<Constant>(call.getArgOperand(1))->getAggregateElement(index))->getSExtValue();
        };
        Shape shape{.kind = Shape::Kind::regular, .per_row = geometry_.rows() > 1};
        for (unsigned lane = 0; lane < geometry_.row; ++lane) shape.offsets.push_back(number(2 + lane));
        if (all_of(shape.offsets, [](int64_t offset) { return offset == 0; })) shape.offsets.clear();
        shape.known_bits = number(0);
        shape.residue = number(1);
        return shape;
    }

    /// Whether one execution can stand for a whole row, which with several rows may be an inactive one.
    static bool can_run_once(const Instruction& instruction, bool per_row) {
        if (isa<LoadInst>(instruction))
            return !per_row || instruction.getDataLayout().getTypeStoreSize(instruction.getType()) <= 64;
        if (const auto* call = dyn_cast<CallInst>(&instruction)) {
            return call->getCalledFunction()->getName() == service::time ||
                   (isa<IntrinsicInst>(call) && call->doesNotAccessMemory());
        }
        if (instruction.isIntDivRem()) return !per_row || isa<Constant>(instruction.getOperand(1));
        return !instruction.mayReadOrWriteMemory();
    }

    Shape of_primitive(const Instruction& call, Primitive primitive) const {
        const auto is_uniform = [&](unsigned operand) { return shapes_[call.getOperand(operand)].is_uniform(); };
        if (any_of(call.operands(),
                   [&](const Value* operand) { return shapes_[operand].kind == Shape::Kind::unknown; }))
            return {};
        if (primitive == Primitive::shuffle && !is_uniform(1) && !is_uniform(2)) return Shape::varying();
        if (primitive == Primitive::ballot && !is_uniform(0)) return Shape::varying();
        return Shape::uniform();
    }

    KnownBits base_bits(const Value* value) {
        const Shape& shape = shapes_[value];
        if (shape.is_level()) {
            const auto [entry, is_new] = level_bits_.try_emplace(value);
            if (is_new) entry->second = computeKnownBits(value, layout_);
            return entry->second;
        }
        KnownBits known(width_of(value->getType()));
        known.One = shape.residue;
        known.Zero = ~shape.residue & maskTrailingOnes<uint64_t>(shape.known_bits);
        return known;
    }

    /// Brings a shape into its one form.
    static Shape finished(Shape shape, const KnownBits& base) {
        const unsigned width = base.getBitWidth();
        for (int64_t& offset : shape.offsets) offset = SignExtend64(offset, width);
        if (all_of(shape.offsets, [](int64_t offset) { return offset == 0; })) shape.offsets.clear();
        if (shape.wrap) shape.wrap->delta = SignExtend64(shape.wrap->delta, width);
        if (shape.wrap && shape.wrap->delta == 0) shape.wrap.reset();
        shape.known_bits = shape.offsets.empty() ? 0 : (base.Zero | base.One).countr_one();
        shape.residue = base.One.getZExtValue() & maskTrailingOnes<uint64_t>(shape.known_bits);
        shape.per_row &= !base.isConstant();
        return shape;
    }

    /// Adds `factor` times a regular value.
    bool accumulate(Shape& sum, KnownBits& sum_bits, const Value* value, uint64_t factor) {
        const Shape& shape = shapes_[value];
        const unsigned width = sum_bits.getBitWidth();
        if (shape.wrap && sum.wrap) return false;
        if (width_of(value->getType()) != width && !shape.is_level()) return false;
        sum.per_row |= shape.per_row;
        for (unsigned lane = 0; lane < geometry_.row; ++lane) sum.offsets[lane] += shape.offset(lane) * factor;
        if (shape.wrap) {
            sum.wrap = shape.wrap;
            sum.wrap->delta = static_cast<int64_t>(shape.wrap->delta * factor);
        }
        const KnownBits scale = KnownBits::makeConstant(APInt(64, factor).trunc(width));
        sum_bits = KnownBits::add(sum_bits, KnownBits::mul(base_bits(value).sextOrTrunc(width), scale));
        return true;
    }

    struct Term {
        const Value* value;
        uint64_t factor;
    };
    Shape sum_of(ArrayRef<Term> terms, const APInt& constant) {
        Shape sum{.kind = Shape::Kind::regular, .offsets = std::vector<int64_t>(geometry_.row)};
        KnownBits bits = KnownBits::makeConstant(constant);
        for (const Term& term : terms) {
            if (!accumulate(sum, bits, term.value, term.factor)) return Shape::varying();
        }
        return finished(std::move(sum), bits);
    }

    /// The lanes' low bits, if they agree on all higher ones.
    std::optional<std::vector<uint64_t>> low_bits(const Value* value) const {
        const Shape& shape = shapes_[value];
        if (shape.wrap || shape.offsets.empty()) return std::nullopt;
        const uint64_t mask = maskTrailingOnes<uint64_t>(shape.known_bits);
        const bool is_constant = shape.known_bits == width_of(value->getType());
        std::vector<uint64_t> lanes;
        for (const int64_t offset : shape.offsets) {
            const uint64_t low = shape.residue + offset;
            if (low > mask && !is_constant) return std::nullopt;
            lanes.push_back(low & mask);
        }
        return lanes;
    }

    /// An ordering against a bound is the same along a row that lies within one aligned range, if the bound is aligned.
    bool is_level(const ICmpInst& comparison) {
        const Value *sloped = comparison.getOperand(0), *bound = comparison.getOperand(1);
        CmpInst::Predicate predicate = comparison.getPredicate();
        if (comparison.isEquality()) {
            return shapes_[sloped].offsets == shapes_[bound].offsets && !shapes_[sloped].wrap && !shapes_[bound].wrap;
        }
        if (shapes_[sloped].is_level()) {
            std::swap(sloped, bound);
            predicate = comparison.getSwappedPredicate();
        }
        const auto lanes = low_bits(sloped);
        if (!lanes || !shapes_[bound].is_level()) return false;
        unsigned differing = 0;
        for (const uint64_t lane : *lanes) differing = std::max<unsigned>(differing, bit_width(lane ^ lanes->front()));
        if (differing >= width_of(sloped->getType())) return false;
        const bool splits_below = ICmpInst::isLT(predicate) || ICmpInst::isGE(predicate);
        return (splits_below ? base_bits(bound).countMinTrailingZeros() : base_bits(bound).countMinTrailingOnes()) >=
               differing;
    }

    Shape of_bitwise(const Instruction& instruction, const ConstantInt& constant) {
        const Value* operand = instruction.getOperand(0);
        const auto lanes = low_bits(operand);
        const KnownBits left = base_bits(operand), right = KnownBits::makeConstant(constant.getValue());
        if (!lanes || (instruction.isIntDivRem() && !left.isConstant())) return Shape::varying();
        Shape shape{.kind = Shape::Kind::regular, .per_row = shapes_[operand].per_row};
        std::optional<APInt> first;
        for (const uint64_t lane : *lanes) {
            const auto* result = dyn_cast_or_null<ConstantInt>(
                ConstantFoldBinaryOpOperands(instruction.getOpcode(), ConstantInt::get(operand->getType(), lane),
                                             const_cast<ConstantInt*>(&constant), layout_));
            if (!result) return Shape::varying();
            if (!first) first = result->getValue();
            shape.offsets.push_back((result->getValue() - *first).getSExtValue());
        }
        // All rows are in one group, so they agree on the bits of the thread's index above the lane.
        if (isa<Argument>(operand)) {
            const bool drops_lane = instruction.isShift() ? constant.getZExtValue() >= Log2_32(geometry_.lanes)
                                                          : instruction.getOpcode() == Instruction::And &&
                                                                constant.getZExtValue() % geometry_.lanes == 0;
            shape.per_row &= !drops_lane;
        }
        switch (instruction.getOpcode()) {
        case Instruction::And: return finished(std::move(shape), left & right);
        case Instruction::Or: return finished(std::move(shape), left | right);
        case Instruction::Xor: return finished(std::move(shape), left ^ right);
        case Instruction::LShr: return finished(std::move(shape), KnownBits::lshr(left, right));
        case Instruction::AShr: return finished(std::move(shape), KnownBits::ashr(left, right));
        default: return finished(std::move(shape), KnownBits::makeConstant(*first));
        }
    }

    Shape of_extension(const CastInst& extension) {
        const Value* narrow = extension.getOperand(0);
        Shape shape = shapes_[narrow];
        if (shape.wrap) return Shape::varying();
        const unsigned from = width_of(narrow->getType()), to = width_of(extension.getType());
        const bool is_signed = widens_with_sign(extension);
        const KnownBits base = is_signed ? base_bits(narrow).sext(to) : base_bits(narrow).zext(to);
        if (const auto lanes = low_bits(narrow)) {
            const auto widen = [&](uint64_t lane) { return is_signed ? SignExtend64(lane, from) : int64_t(lane); };
            for (unsigned lane = 0; lane < geometry_.row; ++lane)
                shape.offsets[lane] = widen((*lanes)[lane]) - widen((*lanes)[0]);
            return finished(std::move(shape), base);
        }
        const auto [least, greatest] = std::ranges::minmax(shape.offsets);
        const bool is_far_from_limits = from >= 32 && least > -small_offset && greatest < small_offset && is_signed &&
                                        ComputeNumSignBits(narrow, layout_) > 1;
        if (!is_far_from_limits) {
            if (least < 0 && greatest > 0) return Shape::varying();
            shape.wrap = Wrap{.delta = (least < 0 ? 1 : -1) * (int64_t{1} << from), .is_signed = is_signed};
            for (const int64_t offset : shape.offsets) shape.wrap->distances.push_back(std::abs(offset));
        }
        return finished(std::move(shape), base);
    }

    Shape of_address(const GetElementPtrInst& address) {
        SmallMapVector<Value*, APInt, 4> indices;
        APInt constant(64, 0);
        if (!address.collectOffset(layout_, 64, indices, constant)) return Shape::varying();
        SmallVector<Term> terms{{address.getPointerOperand(), 1}};
        for (const auto& [index, scale] : indices) terms.push_back({index, scale.getZExtValue()});
        return sum_of(terms, constant);
    }

    /// All operands are regular, and not all are level.
    Shape of_sloped(const Instruction& instruction) {
        const unsigned width = width_of(instruction.getType());
        const APInt zero(width, 0);
        const Value* left = instruction.getOperand(0);
        const Value* right = instruction.getNumOperands() > 1 ? instruction.getOperand(1) : nullptr;
        const auto* constant = dyn_cast_or_null<ConstantInt>(right);
        switch (instruction.getOpcode()) {
        case Instruction::Or:
            if (!cast<PossiblyDisjointInst>(instruction).isDisjoint()) break;
            [[fallthrough]];
        case Instruction::Add: return sum_of({{left, 1}, {right, 1}}, zero);
        case Instruction::Sub: return sum_of({{left, 1}, {right, ~uint64_t{0}}}, zero);
        case Instruction::Mul: return constant ? sum_of({{left, constant->getZExtValue()}}, zero) : Shape::varying();
        case Instruction::Shl:
            if (!constant || constant->uge(width)) return Shape::varying();
            return sum_of({{left, uint64_t{1} << constant->getZExtValue()}}, zero);
        case Instruction::Xor:
            if (constant && constant->isMinusOne()) return sum_of({{left, ~uint64_t{0}}}, ~zero);
            break;
        case Instruction::GetElementPtr: return of_address(cast<GetElementPtrInst>(instruction));
        case Instruction::Trunc: return finished(shapes_[left], base_bits(left).trunc(width));
        case Instruction::SExt:
        case Instruction::ZExt: return of_extension(cast<CastInst>(instruction));
        case Instruction::PtrToInt:
        case Instruction::IntToPtr:
        case Instruction::AddrSpaceCast:
        case Instruction::Freeze: return width_of(left->getType()) == width ? shapes_[left] : Shape::varying();
        case Instruction::Select: {
            if (!shapes_[left].is_level()) return Shape::varying();
            Shape shape = meet(shapes_[right], shapes_[instruction.getOperand(2)]);
            if (!shape.is_varying()) shape.per_row |= shapes_[left].per_row;
            return shape;
        }
        default: break;
        }
        return constant && isa<BinaryOperator>(instruction) ? of_bitwise(instruction, *constant) : Shape::varying();
    }

    const Shapes& shapes_;
    Geometry geometry_;
    const DataLayout& layout_;
    DenseMap<const Value*, KnownBits> level_bits_;
};

}  // namespace

Shapes::Shapes(Function& kernel, Geometry geometry, const GroupVariables& group_variables, Schedule& schedule) {
    Rules rules(*this, geometry, kernel.getDataLayout());
    shapes_[thread_of(kernel)] = rules.strided(1, Log2_32(geometry.row), 32);

    const auto shape_of = [&](const Instruction& instruction, const Step& step) {
        if (const auto* variable = dyn_cast<AllocaInst>(&instruction)) {
            return group_variables.contains(variable) ? uniform_ : rules.strided(lane_stride(*variable), 0, 64);
        }
        const auto* phi = dyn_cast<PHINode>(&instruction);
        if (!phi) return rules.of(instruction);
        return step.is_join ? Shape::varying() : meet_incoming(*phi);
    };

    // Optimistic: shapes only become less regular, and branches only become divergent.
    for (bool changed = true; changed;) {
        changed = false;
        bool diverged = false;
        for (const Step& step : schedule.steps()) {
            if (!step.block) continue;
            for (const Instruction& instruction : *step.block) {
                if (instruction.getType()->isVoidTy()) continue;
                Shape& shape = shapes_[&instruction];
                if (shape.is_varying()) continue;
                Shape lowered = meet(shape, shape_of(instruction, step));
                // A phi whose first edge brings nothing defined must not stay unknown for its own users.
                if (lowered.kind == Shape::Kind::unknown && isa<PHINode>(instruction)) lowered = uniform_;
                if (lowered == shape) continue;
                shape = std::move(lowered);
                changed = true;
            }
            const Instruction* branch = step.block->getTerminator();
            if (step.targets.size() > 1 && !(*this)[branch->getOperand(0)].is_uniform()) {
                diverged |= schedule.mark_divergent(step.block);
            }
        }
        if (diverged) schedule.update();
        changed |= diverged;
    }
}

Shapes::Shapes(Function& kernel, Geometry geometry, const Schedule& schedule, const Shapes& certain) {
    Rules rules(*this, geometry, kernel.getDataLayout());
    copy_if(certain.shapes_, std::inserter(shapes_, shapes_.end()),
            [](const auto& entry) { return !entry.second.is_varying(); });
    for (bool changed = true; std::exchange(changed, false);) {
        for (const Step& step : schedule.steps()) {
            if (!step.block) continue;
            for (const Instruction& instruction : *step.block) {
                if (!certain[&instruction].is_varying() || (*this)[&instruction].is_varying()) continue;
                const auto* phi = dyn_cast<PHINode>(&instruction);
                Shape found = Shape::varying();
                if (phi && !step.is_join) found = meet_incoming(*phi);
                if (!phi && can_run_on_guesses(instruction)) found = rules.of(instruction);
                if (found.is_varying()) guessed_.insert(&instruction);
                if (is_guessed(&instruction)) found = rules.hope_for(instruction);
                Shape& shape = shapes_[&instruction];
                found = meet(shape, found);
                if (found.kind == Shape::Kind::unknown) found = Shape::varying();
                changed |= std::exchange(shape, found) != found;
            }
        }
    }
}

Shape Shapes::meet_incoming(const PHINode& phi) const {
    Shape shape;
    for (const Value* incoming : phi.incoming_values()) {
        if (!isa<UndefValue>(incoming)) shape = meet(shape, (*this)[incoming]);
    }
    return all_of(phi.incoming_values(), IsaPred<UndefValue>) ? uniform_ : shape;
}

const Shape& Shapes::operator[](const Value* value) const {
    const auto found = shapes_.find(value);
    if (found != shapes_.end()) return found->second;
    return isa<Instruction>(value) ? unknown_ : uniform_;
}

bool is_guess(const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    const StringRef name = call ? call->getCalledFunction()->getName() : "";
    return name.starts_with(twin_marker) || name.starts_with(agreement_marker);
}

uint64_t lane_stride(const AllocaInst& variable) {
    return alignTo(std::max<uint64_t>(*variable.getAllocationSize(variable.getDataLayout()), 1), variable.getAlign());
}

bool widens_with_sign(const CastInst& extension) { return isa<SExtInst>(extension) || extension.hasNonNeg(); }

}  // namespace zluda::cpu
