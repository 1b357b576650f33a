#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cmath>

#include "ze_backend/codegen/passes.h"

namespace zluda::ze {
namespace {

using namespace llvm;

class Rewriter : IRBuilder<> {
public:
    explicit Rewriter(Instruction& instruction)
        : IRBuilder(&instruction), instruction_(instruction), type_(instruction.getType()) {}

    /// Null if the instruction is fine as it is.
    Value* replacement() {
        if (isa<FreezeInst>(instruction_))
            return isa<UndefValue>(operand(0)) ? Constant::getNullValue(type_) : operand(0);
        if (const auto* call = dyn_cast<IntrinsicInst>(&instruction_)) return of_intrinsic(*call);
        if (instruction_.getNumOperands() > 0 && operand(0)->getType()->isIntegerTy(1)) return of_truths();
        const auto* comparison = dyn_cast<ICmpInst>(&instruction_);
        if (comparison && operand(0)->getType()->isPointerTy()) {
            return CreateICmp(comparison->getPredicate(), CreatePtrToInt(operand(0), getInt64Ty()),
                              CreatePtrToInt(operand(1), getInt64Ty()));
        }
        return nullptr;
    }

private:
    Value* operand(unsigned index) const { return instruction_.getOperand(index); }
    Value* number(uint64_t value) const { return ConstantInt::get(type_, value); }

    /// SPIR-V's truth values are not numbers.
    Value* of_truths() {
        const auto widen = [&](unsigned index, bool is_signed) {
            return CreateIntCast(operand(index), getInt32Ty(), is_signed);
        };
        if (const auto* comparison = dyn_cast<ICmpInst>(&instruction_)) {
            return CreateICmp(comparison->getPredicate(), widen(0, comparison->isSigned()),
                              widen(1, comparison->isSigned()));
        }
        switch (instruction_.getOpcode()) {
        case Instruction::Add:
        case Instruction::Sub: return CreateXor(operand(0), operand(1));
        case Instruction::Mul: return CreateAnd(operand(0), operand(1));
        case Instruction::UIToFP: return CreateSelect(operand(0), ConstantFP::get(type_, 1), ConstantFP::get(type_, 0));
        case Instruction::SIToFP:
            return CreateSelect(operand(0), ConstantFP::get(type_, -1), ConstantFP::get(type_, 0));
        default: return nullptr;
        }
    }

    /// Swaps neighbouring fields of 2^k bits, for every k from `least` up.
    Value* reverse_fields(unsigned least) {
        Value* value = operand(0);
        const unsigned width = type_->getIntegerBitWidth();
        for (unsigned size = least; size < width; size *= 2) {
            const APInt low = APInt::getSplat(width, APInt::getLowBitsSet(2 * size, size));
            value = CreateOr(CreateShl(CreateAnd(value, low), size), CreateAnd(CreateLShr(value, size), low));
        }
        return value;
    }

    Value* funnel_shift(bool left) {
        const unsigned width = type_->getIntegerBitWidth();
        Value* count = CreateURem(operand(2), number(width));
        if (const auto* known = dyn_cast<ConstantInt>(count); known && !known->isZero()) {
            const uint64_t up = left ? known->getZExtValue() : width - known->getZExtValue();
            return CreateOr(CreateShl(operand(0), up), CreateLShr(operand(1), width - up));
        }
        Value* rest = CreateSub(number(width - 1), count);
        if (left) return CreateOr(CreateShl(operand(0), count), CreateLShr(CreateLShr(operand(1), 1), rest));
        return CreateOr(CreateShl(CreateShl(operand(0), 1), rest), CreateLShr(operand(1), count));
    }

    /// The result, and whether it overflowed.
    std::pair<Value*, Value*> checked(const BinaryOpIntrinsic& call) {
        Value *a = operand(0), *b = operand(1);
        Value* result = CreateBinOp(call.getBinaryOp(), a, b);
        if (call.getBinaryOp() == Instruction::Mul) {
            Type* wide = getIntNTy(2 * a->getType()->getIntegerBitWidth());
            const auto widen = [&](Value* value) { return CreateIntCast(value, wide, call.isSigned()); };
            return {result, CreateICmpNE(CreateMul(widen(a), widen(b)), widen(result))};
        }
        const bool adds = call.getBinaryOp() == Instruction::Add;
        if (!call.isSigned()) return {result, adds ? CreateICmpULT(result, a) : CreateICmpULT(a, b)};
        return {result, CreateIsNeg(CreateAnd(CreateXor(result, a), CreateXor(adds ? result : a, b)))};
    }

    Value* saturated(const SaturatingInst& call) {
        const auto [result, overflows] = checked(call);
        const unsigned width = type_->getIntegerBitWidth();
        Value* limit = call.isSigned() ? CreateXor(CreateAShr(operand(0), width - 1), APInt::getSignedMaxValue(width))
                       : call.getBinaryOp() == Instruction::Add ? Constant::getAllOnesValue(type_)
                                                                : number(0);
        return CreateSelect(overflows, limit, result);
    }

    /// OpenCL's fmin and fmax may take either zero. Equal numbers differ in nothing but that sign.
    Value* extreme(bool least, bool keeps_nan) {
        Value *a = operand(0), *b = operand(1);
        Type* bits = getIntNTy(type_->getScalarSizeInBits());
        Value* merged = CreateBitCast(
            CreateBinOp(least ? Instruction::Or : Instruction::And, CreateBitCast(a, bits), CreateBitCast(b, bits)),
            type_);
        Value* takes_a = CreateOr(least ? CreateFCmpOLT(a, b) : CreateFCmpOGT(a, b),
                                  keeps_nan ? CreateFCmpUNO(a, a) : CreateFCmpUNO(b, b));
        return CreateSelect(CreateFCmpOEQ(a, b), merged, CreateSelect(takes_a, a, b));
    }

    Value* saturated_conversion(bool is_signed) {
        Value* real = operand(0)->getType()->isHalfTy() ? CreateFPExt(operand(0), getFloatTy()) : operand(0);
        const unsigned width = type_->getIntegerBitWidth();
        const auto power = [&](double sign) {
            return ConstantFP::get(real->getType(), std::ldexp(sign, width - is_signed));
        };
        Value* is_high = CreateFCmpOGE(real, power(1));
        Value* is_low = CreateFCmpOLE(real, is_signed ? power(-1) : power(0));
        Value* safe = CreateSelect(CreateOr({is_high, is_low, CreateFCmpUNO(real, real)}), power(0), real);
        Value* result = is_signed
                            ? CreateSelect(is_low, getInt(APInt::getSignedMinValue(width)), CreateFPToSI(safe, type_))
                            : CreateFPToUI(safe, type_);
        return CreateSelect(is_high, getInt(is_signed ? APInt::getSignedMaxValue(width) : APInt::getAllOnes(width)),
                            result);
    }

    Value* is_of_class(FPClassTest classes) {
        const fltSemantics& format = operand(0)->getType()->getFltSemantics();
        Value* bits = CreateBitCast(operand(0), getIntNTy(APFloat::getSizeInBits(format)));
        const auto bits_of = [](const APFloat& value) { return value.bitcastToAPInt(); };
        const APInt infinity = bits_of(APFloat::getInf(format)),
                    normal = bits_of(APFloat::getSmallestNormalized(format));
        const APInt quiet = bits_of(APFloat::getQNaN(format)), sign = APInt::getSignMask(infinity.getBitWidth()),
                    zero = sign ^ sign;
        const struct {
            FPClassTest positive, negative;
            APInt first, end;
        } ranges[] = {{fcPosZero, fcNegZero, zero, zero + 1},       {fcPosSubnormal, fcNegSubnormal, zero + 1, normal},
                      {fcPosNormal, fcNegNormal, normal, infinity}, {fcPosInf, fcNegInf, infinity, infinity + 1},
                      {fcSNan, fcSNan, infinity + 1, quiet},        {fcQNan, fcQNan, quiet, sign}};
        Value* result = getFalse();
        for (const auto& range : ranges) {
            const bool positive = classes & range.positive, negative = classes & range.negative;
            if (!positive && !negative) continue;
            Value* place = CreateSub(positive && negative ? CreateAnd(bits, ~sign) : bits,
                                     getInt(positive ? range.first : range.first | sign));
            result = CreateOr(CreateICmpULT(place, getInt(range.end - range.first)), result);
        }
        return result;
    }

    Value* of_intrinsic(const IntrinsicInst& call) {
        if (const auto* saturating = dyn_cast<SaturatingInst>(&call)) return saturated(*saturating);
        if (const auto* with_overflow = dyn_cast<WithOverflowInst>(&call)) {
            const auto [result, overflows] = checked(*with_overflow);
            return CreateInsertValue(CreateInsertValue(PoisonValue::get(type_), result, 0), overflows, 1);
        }
        if (const auto* ordering = dyn_cast<CmpIntrinsic>(&call)) {
            const auto holds = [&](CmpInst::Predicate predicate) {
                return CreateZExt(CreateICmp(predicate, operand(0), operand(1)), type_);
            };
            Value* greater = holds(ordering->getGTPredicate());
            return CreateSub(greater, holds(ordering->getLTPredicate()));
        }
        if (const auto* choice = dyn_cast<MinMaxIntrinsic>(&call))
            return CreateSelect(CreateICmp(choice->getPredicate(), operand(0), operand(1)), operand(0), operand(1));
        switch (call.getIntrinsicID()) {
        case Intrinsic::abs: return CreateSelect(CreateIsNeg(operand(0)), CreateNeg(operand(0)), operand(0));
        case Intrinsic::bitreverse: return reverse_fields(1);
        case Intrinsic::bswap: return reverse_fields(8);
        case Intrinsic::fshl: return funnel_shift(true);
        case Intrinsic::fshr: return funnel_shift(false);
        case Intrinsic::minimumnum: return extreme(true, false);
        case Intrinsic::maximumnum: return extreme(false, false);
        case Intrinsic::minimum: return extreme(true, true);
        case Intrinsic::maximum: return extreme(false, true);
        case Intrinsic::fptosi_sat: return saturated_conversion(true);
        case Intrinsic::fptoui_sat: return saturated_conversion(false);
        case Intrinsic::is_fpclass:
            return is_of_class(static_cast<FPClassTest>(cast<ConstantInt>(operand(1))->getZExtValue()));
        case Intrinsic::fmuladd: return CreateFMA(operand(0), operand(1), operand(2));
        case Intrinsic::roundeven:
        case Intrinsic::nearbyint: return CreateUnaryIntrinsic(Intrinsic::rint, operand(0));
        default: return nullptr;
        }
    }

    Instruction& instruction_;
    Type* type_;
};

}  // namespace

void legalise_operations(Module& module) {
    for (Function& function : module) {
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            const auto* hint = dyn_cast<IntrinsicInst>(&instruction);
            if (hint && hint->getType()->isVoidTy() && hint->isAssumeLikeIntrinsic()) {
                instruction.eraseFromParent();
            } else if (Value* replacement = isa<PHINode>(instruction) ? nullptr : Rewriter(instruction).replacement()) {
                instruction.replaceAllUsesWith(replacement);
                instruction.eraseFromParent();
            } else {
                // They would become decorations that need extensions.
                instruction.dropPoisonGeneratingAnnotations();
                instruction.dropUnknownNonDebugMetadata();
            }
        }
    }
}

}  // namespace zluda::ze
