#include "cpu_backend/codegen/vector/runs.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IntrinsicInst.h>

#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;
/// From each lane of a run to the next; nothing if it is not known to be constant.
using Slope = std::optional<uint64_t>;

constexpr size_t max_values = 200;

/// For one question: what it assumes about a phi holds only if the whole answer is found.
class Slopes {
public:
    Slopes(const Shapes& shapes, const Schedule& schedule, unsigned length)
        : shapes_(shapes), schedule_(schedule), length_(length) {}

    Slope of(const Value* value) {
        if (!shapes_[value].is_varying()) return of_regular(shapes_[value]);
        const auto [known, is_new] = known_.try_emplace(value);
        if (!is_new) return known->second;
        if (known_.size() > max_values) return std::nullopt;
        const Slope slope = of_varying(*cast<Instruction>(value));
        return known_[value] = slope;
    }

private:
    Slope of_regular(const Shape& shape) const {
        const uint64_t slope = shape.offset(1);
        for (unsigned lane = 1; lane < shape.offsets.size(); ++lane) {
            if (lane % length_ != 0 && uint64_t(shape.offsets[lane]) - shape.offsets[lane - 1] != slope)
                return std::nullopt;
        }
        return slope;
    }

    Slope sum(Slope first, const Value* second, uint64_t factor) {
        const Slope slope = first ? of(second) : first;
        return first && slope ? Slope(*first + *slope * factor) : std::nullopt;
    }

    Slope of_phi(const PHINode& phi) {
        const Position here = schedule_.position_of(phi.getParent());
        if (schedule_.steps()[here].is_join) return std::nullopt;
        const auto* earlier = find_if(phi.blocks(), [&](auto* from) { return schedule_.position_of(from) < here; });
        const Slope slope = of(phi.getIncomingValueForBlock(*earlier));
        known_[&phi] = slope;
        const auto agrees = [&](const Value* incoming) { return of(incoming) == slope; };
        return slope && all_of(phi.incoming_values(), agrees) ? slope : std::nullopt;
    }

    Slope of_address(const GetElementPtrInst& address) {
        SmallMapVector<Value*, APInt, 4> indices;
        APInt constant(64, 0);
        if (!address.collectOffset(address.getDataLayout(), 64, indices, constant)) return std::nullopt;
        Slope slope = of(address.getPointerOperand());
        for (const auto& [index, scale] : indices) slope = sum(slope, index, scale.getZExtValue());
        return slope;
    }

    Slope of_varying(const Instruction& instruction) {
        const auto is_level = [&](const Value* operand) { return of(operand) == Slope(0); };
        if (const auto* phi = dyn_cast<PHINode>(&instruction)) return of_phi(*phi);
        if (const auto* address = dyn_cast<GetElementPtrInst>(&instruction)) return of_address(*address);
        if (ptx::primitive_of(&instruction) == ptx::Primitive::shuffle)
            return is_level(instruction.getOperand(2)) ? Slope(0) : std::nullopt;
        const bool is_own = isa<AllocaInst>(instruction) || instruction.mayHaveSideEffects();
        if (is_own || (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction))) return std::nullopt;

        const Value* left = instruction.getOperand(0);
        // Narrower numbers overflow in ordinary programs.
        const auto is_wide = [](const Value* value) {
            return value->getType()->isPointerTy() || value->getType()->isIntegerTy(32) ||
                   value->getType()->isIntegerTy(64);
        };
        if (is_wide(&instruction) && is_wide(left)) {
            if (isa<CastInst, FreezeInst>(instruction)) return of(left);
            const Value* right = instruction.getOperand(instruction.getNumOperands() - 1);
            const auto* constant = dyn_cast<ConstantInt>(right);
            const auto* either = dyn_cast<PossiblyDisjointInst>(&instruction);
            const unsigned opcode = either && either->isDisjoint() ? Instruction::Add : instruction.getOpcode();
            if (opcode == Instruction::Add) return sum(of(left), right, 1);
            if (opcode == Instruction::Sub) return sum(of(left), right, ~uint64_t{0});
            if (opcode == Instruction::Mul && constant) return sum(0, left, constant->getSExtValue());
            if (opcode == Instruction::Shl && constant && constant->getValue().ult(31))
                return sum(0, left, uint64_t{1} << constant->getZExtValue());
        }
        return all_of(instruction.operand_values(), is_level) ? Slope(0) : std::nullopt;
    }

    const Shapes& shapes_;
    const Schedule& schedule_;
    const unsigned length_;
    DenseMap<const Value*, Slope> known_;
};

constexpr int64_t far = 1 << 20;

int64_t guess_slope(const Value* value, const Shapes& shapes, unsigned& budget) {
    const auto limited = [](int64_t slope) { return std::clamp(slope, -far, far); };
    if (!shapes[value].is_varying()) return limited(shapes[value].offset(1));
    if (budget == 0) return far;
    --budget;
    const auto& instruction = *cast<Instruction>(value);
    const auto slope = [&](unsigned operand) { return guess_slope(instruction.getOperand(operand), shapes, budget); };
    const auto steeper = [](int64_t a, int64_t b) { return std::abs(a) > std::abs(b) ? a : b; };
    const auto* constant =
        isa<BinaryOperator>(instruction) ? dyn_cast<ConstantInt>(instruction.getOperand(1)) : nullptr;
    const int64_t number = constant ? limited(constant->getValue().trySExtValue().value_or(far)) : far;
    switch (instruction.getOpcode()) {
    case Instruction::Add:
    case Instruction::Or: return limited(slope(0) + slope(1));
    case Instruction::Sub: return limited(slope(0) - slope(1));
    case Instruction::Mul: return limited(steeper(slope(0), slope(1)) * number);
    case Instruction::Shl: return limited(slope(0) * (int64_t{1} << std::clamp<int64_t>(number, 0, 20)));
    case Instruction::LShr:
    case Instruction::AShr: return constant && number > 0 && number < 20 ? slope(0) / (1 << number) : 0;
    case Instruction::UDiv:
    case Instruction::SDiv: return 0;
    case Instruction::And: return number & 1 ? slope(0) : slope(0) / 2;
    case Instruction::Xor:
    case Instruction::URem:
    case Instruction::SRem: return slope(0);
    case Instruction::Select: return steeper(slope(1), slope(2));
    case Instruction::GetElementPtr: {
        SmallMapVector<Value*, APInt, 4> indices;
        APInt offset(64, 0);
        if (!cast<GetElementPtrInst>(instruction).collectOffset(instruction.getDataLayout(), 64, indices, offset))
            return far;
        int64_t sum = slope(0);
        for (const auto& [index, scale] : indices)
            sum = limited(sum + guess_slope(index, shapes, budget) * limited(scale.getSExtValue()));
        return sum;
    }
    default: break;
    }
    if (isa<MinMaxIntrinsic>(instruction)) return steeper(slope(0), slope(1));
    if (isa<CastInst, FreezeInst>(instruction)) return slope(0);
    const auto* phi = dyn_cast<PHINode>(&instruction);
    if (!phi) return far;
    // Where a loop's value starts is what is known of it.
    const auto is_step = [&](const Value* incoming) {
        return isa<Instruction>(incoming) && is_contained(cast<Instruction>(incoming)->operand_values(), phi);
    };
    const auto* start = find_if_not(phi->incoming_values(), is_step);
    return start == phi->op_end() ? far : slope(start->getOperandNo());
}

}  // namespace

uint64_t likely_step(const Value* address, const Shapes& shapes) {
    unsigned budget = 48;
    return std::abs(guess_slope(address, shapes, budget));
}

bool is_scrambled(const Value* address, const Shapes& shapes) {
    const auto varies = [&](const Value* value) { return shapes[value].is_varying(); };
    bool takes_bits = false;
    for (const auto* step = dyn_cast<Instruction>(address); step && varies(step);) {
        if (step->getOpcode() == Instruction::Xor && all_of(step->operand_values(), varies)) return true;
        if (isa<LoadInst, ExtractElementInst>(step)) return takes_bits || step->getType()->isIntegerTy(8);
        if (isa<PHINode, CallInst>(step) || count_if(step->operand_values(), varies) != 1) break;
        takes_bits |= is_contained({Instruction::And, Instruction::LShr, Instruction::URem}, step->getOpcode());
        step = dyn_cast<Instruction>(*find_if(step->operand_values(), varies));
    }
    return false;
}

unsigned run_length(const Instruction& access, int64_t stride, const Shapes& shapes, const Schedule& schedule,
                    Geometry geometry) {
    unsigned length = 1;
    while (length < geometry.row &&
           Slopes(shapes, schedule, 2 * length).of(getLoadStorePointerOperand(&access)) == Slope(stride))
        length *= 2;
    return length;
}

}  // namespace zluda::cpu
