#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "ptx/lower/lower.h"
#include "ptx/passes/retype.h"
#include "ze_backend/codegen/passes.h"

namespace zluda::ze {
namespace {

using namespace llvm;

constexpr uint64_t sign_bit = uint64_t{1} << 63, one = uint64_t{0x3ff} << 52;

class Softener : IRBuilder<> {
public:
    explicit Softener(Instruction& instruction) : IRBuilder(&instruction), instruction_(instruction) {}

    /// The result's bits, or null for an instruction that only moves doubles about.
    Value* result() {
        Type* type = instruction_.getType();
        switch (instruction_.getOpcode()) {
        case Instruction::FNeg: return CreateXor(bits(0), sign_bit);
        case Instruction::FAdd: return soft("fma", {bits(0), getInt64(one), bits(1)});
        case Instruction::FSub: return soft("fma", {bits(1), getInt64(one | sign_bit), bits(0)});
        case Instruction::FMul: return soft("fma", {bits(0), bits(1), getInt64(sign_bit)});
        case Instruction::FDiv: return soft("divide", {bits(0), bits(1)});
        case Instruction::FCmp: return holds(cast<FCmpInst>(instruction_).getPredicate(), bits(0), bits(1));
        case Instruction::FPToSI:
        case Instruction::FPToUI: return CreateTrunc(soft("to_integer", bits(0)), type);
        case Instruction::SIToFP:
        case Instruction::UIToFP: {
            const bool is_signed = isa<SIToFPInst>(instruction_);
            return soft("from_integer",
                        {CreateIntCast(instruction_.getOperand(0), getInt64Ty(), is_signed), getInt32(is_signed)});
        }
        case Instruction::FPExt:
            return soft("from_float",
                        CreateBitCast(CreateFPExt(instruction_.getOperand(0), getFloatTy()), getInt32Ty()));
        case Instruction::FPTrunc:
            return CreateTrunc(soft(type->isFloatTy() ? "to_float" : "to_half", bits(0), 32),
                               getIntNTy(type->getScalarSizeInBits()));
        default:
            return isa<IntrinsicInst>(instruction_) ? of_intrinsic(cast<IntrinsicInst>(instruction_).getIntrinsicID())
                                                    : nullptr;
        }
    }

private:
    Value* bits(unsigned operand) { return CreateBitCast(instruction_.getOperand(operand), getInt64Ty()); }

    Value* soft(const char* name, ArrayRef<Value*> arguments, unsigned result_bits = 64) {
        SmallVector<Type*> types;
        for (const Value* argument : arguments) types.push_back(argument->getType());
        auto* type = FunctionType::get(getIntNTy(result_bits), types, false);
        return CreateCall(instruction_.getModule()->getOrInsertFunction(format("zluda_soft_{}", name), type),
                          arguments);
    }

    Value* holds(CmpInst::Predicate predicate, Value* a, Value* b) {
        return CreateIsNotNull(CreateAnd(soft("compare", {a, b}, 32), predicate));
    }

    Value* extreme(CmpInst::Predicate order) {
        return CreateSelect(CreateOr(holds(order, bits(0), bits(1)), holds(CmpInst::FCMP_UNO, bits(1), bits(1))),
                            bits(0), bits(1));
    }

    Value* of_intrinsic(Intrinsic::ID intrinsic) {
        const auto integral = [&](Value* away) { return soft("integral", {bits(0), CreateZExt(away, getInt32Ty())}); };
        switch (intrinsic) {
        case Intrinsic::fma: return soft("fma", {bits(0), bits(1), bits(2)});
        case Intrinsic::sqrt: return soft("sqrt", bits(0));
        case Intrinsic::fabs: return CreateAnd(bits(0), ~sign_bit);
        case Intrinsic::copysign: return CreateOr(CreateAnd(bits(0), ~sign_bit), CreateAnd(bits(1), sign_bit));
        case Intrinsic::minnum: return extreme(CmpInst::FCMP_OLT);
        case Intrinsic::maxnum: return extreme(CmpInst::FCMP_OGT);
        case Intrinsic::trunc: return integral(getInt32(0));
        case Intrinsic::floor: return integral(CreateIsNeg(bits(0)));
        case Intrinsic::ceil: return integral(CreateIsNotNeg(bits(0)));
        case Intrinsic::rint: return integral(getInt32(2));
        case Intrinsic::round: return integral(getInt32(3));
        default: fail(Status::not_supported, "{} needs a GPU with doubles", Intrinsic::getBaseName(intrinsic).str());
        }
    }

    Instruction& instruction_;
};

}  // namespace

void soften_doubles(Module& module) {
    const auto is_double = [](const Value* value) { return value->getType()->isDoubleTy(); };
    for (Function& function : module) {
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            if (!is_double(&instruction) && none_of(instruction.operands(), is_double)) continue;
            if (Value* bits = Softener(instruction).result()) {
                instruction.replaceAllUsesWith(IRBuilder<>(&instruction).CreateBitCast(bits, instruction.getType()));
                instruction.eraseFromParent();
            }
        }
    }
    ptx::retype(module, [](Type* type) { return type->isDoubleTy() ? Type::getInt64Ty(type->getContext()) : type; });
    ptx::link_device_library(module);
}

}  // namespace zluda::ze
