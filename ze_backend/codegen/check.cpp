// The back end may miscompile, or end the process over, what it does not know. So only what has been seen to come
// through is let in.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "ze_backend/codegen/passes.h"

namespace zluda::ze {
namespace {

using namespace llvm;

bool is_known(Type* type) {
    if (type->isIntegerTy()) return is_contained({1U, 8U, 16U, 32U, 64U}, type->getIntegerBitWidth());
    if (const auto* vector = dyn_cast<FixedVectorType>(type)) {
        Type* element = vector->getElementType();
        return is_contained({2U, 3U, 4U, 8U, 16U}, vector->getNumElements()) && is_known(element) &&
               !element->isPointerTy() && !element->isIntegerTy(1);
    }
    if (type->isAggregateType()) return all_of(type->subtypes(), [](Type* member) { return is_known(member); });
    return type->isVoidTy() || type->isLabelTy() || type->isPointerTy() || type->isHalfTy() || type->isFloatTy() ||
           type->isDoubleTy();
}

bool is_known(const Instruction& instruction) {
    if (!is_known(instruction.getType()) ||
        !all_of(instruction.operands(), [](const Value* operand) { return is_known(operand->getType()); }))
        return false;
    if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
        namespace is = Intrinsic;
        return is_contained<is::ID>({is::ceil, is::copysign, is::ctlz, is::ctpop, is::cttz, is::fabs, is::floor,
                                     is::fma, is::maxnum, is::minnum, is::rint, is::round, is::sqrt, is::trunc},
                                    call->getIntrinsicID());
    }
    if (const auto* variable = dyn_cast<AllocaInst>(&instruction)) return variable->isStaticAlloca();
    return !instruction.isAtomic() && !isa<SwitchInst, FreezeInst, IndirectBrInst, VAArgInst>(instruction) &&
           instruction.getOpcode() != Instruction::FRem;
}

}  // namespace

void check_translatable(const Module& module, const std::string& kernel) {
    for (const Function& function : module) {
        if (function.isDeclaration() && !function.isIntrinsic() && !function.use_empty() &&
            !function.getName().contains("__spirv_")) {
            fail(Status::not_supported, "kernel {} calls {}, which Intel GPUs lack", kernel, function.getName().str());
        }
        for (const Instruction& instruction : instructions(function)) {
            if (is_known(instruction)) continue;
            std::string text;
            raw_string_ostream(text) << instruction;
            fail(Status::not_supported, "kernel {}: `{}` cannot be translated to SPIR-V faithfully", kernel,
                 StringRef(text).trim().str());
        }
    }
}

}  // namespace zluda::ze
