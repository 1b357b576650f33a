#include "ptx/passes/retype.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>

namespace zluda::ptx {
namespace {

using namespace llvm;

class Retyper {
public:
    explicit Retyper(function_ref<Type*(Type*)> map_scalar) : map_scalar_(map_scalar) {}

    Type* map(Type* type) {
        const auto members = map_to_vector(type->subtypes(), [this](Type* member) { return map(member); });
        if (auto* function = dyn_cast<FunctionType>(type))
            return FunctionType::get(members[0], ArrayRef(members).drop_front(), function->isVarArg());
        if (auto* vector = dyn_cast<VectorType>(type)) return VectorType::get(members[0], vector);
        if (type->isArrayTy()) return ArrayType::get(members[0], type->getArrayNumElements());
        if (auto* structure = dyn_cast<StructType>(type)) {
            return equal(members, type->subtypes())
                       ? type
                       : StructType::get(type->getContext(), members, structure->isPacked());
        }
        return map_scalar_(type);
    }

    Constant* map(Constant* constant) {
        if (Constant* function = functions.lookup(constant)) return function;
        Type* type = map(constant->getType());
        if (isa<GlobalValue>(constant) || type == constant->getType()) return constant;
        if (isa<UndefValue>(constant))
            return isa<PoisonValue>(constant) ? PoisonValue::get(type) : UndefValue::get(type);
        if (constant->isNullValue()) return Constant::getNullValue(type);
        if (!type->isAggregateType()) return ConstantExpr::getBitCast(constant, type);
        SmallVector<Constant*> members;
        while (Constant* member = constant->getAggregateElement(members.size())) members.push_back(map(member));
        return type->isArrayTy() ? ConstantArray::get(cast<ArrayType>(type), members)
                                 : ConstantStruct::get(cast<StructType>(type), members);
    }

    void map(Instruction& instruction) {
        instruction.mutateType(map(instruction.getType()));
        for (Use& operand : instruction.operands()) {
            if (auto* constant = dyn_cast<Constant>(operand)) operand.set(map(constant));
        }
        if (auto* call = dyn_cast<CallInst>(&instruction)) {
            call->mutateFunctionType(cast<FunctionType>(map(call->getFunctionType())));
            call->setAttributes(AttributeList::get(call->getContext(), call->getAttributes().getFnAttrs(), {}, {}));
        }
        if (auto* variable = dyn_cast<AllocaInst>(&instruction))
            variable->setAllocatedType(map(variable->getAllocatedType()));
        if (auto* address = dyn_cast<GetElementPtrInst>(&instruction)) {
            address->setSourceElementType(map(address->getSourceElementType()));
            address->setResultElementType(map(address->getResultElementType()));
        }
    }

    DenseMap<Constant*, Function*> functions;

private:
    function_ref<Type*(Type*)> map_scalar_;
};

void expand_constant_expressions(Module& module) {
    SmallVector<Constant*> expressions;
    for (Function& function : module) {
        for (Instruction& instruction : instructions(function)) {
            for (Value* operand : instruction.operands()) {
                for (auto* expression = dyn_cast<ConstantExpr>(operand); expression;
                     expression = dyn_cast<ConstantExpr>(expression->getOperand(0))) {
                    expressions.push_back(expression);
                }
            }
        }
    }
    convertUsersOfConstantsToInstructions(expressions, nullptr, false, true);
}

}  // namespace

void retype(Module& module, function_ref<Type*(Type*)> map_scalar) {
    expand_constant_expressions(module);
    Retyper retyper(map_scalar);
    SmallVector<Function*> replaced;
    for (Function& function : module) {
        if (!function.isIntrinsic() && retyper.map(function.getFunctionType()) != function.getFunctionType())
            replaced.push_back(&function);
    }
    for (Function* old : replaced) {
        Function* function =
            Function::Create(cast<FunctionType>(retyper.map(old->getFunctionType())), old->getLinkage(), "", module);
        function->setAttributes(AttributeList::get(module.getContext(), old->getAttributes().getFnAttrs(), {}, {}));
        function->setCallingConv(old->getCallingConv());
        function->takeName(old);
        function->splice(function->begin(), old);
        for (Argument& parameter : old->args()) {
            parameter.mutateType(function->getArg(parameter.getArgNo())->getType());
            parameter.replaceAllUsesWith(function->getArg(parameter.getArgNo()));
        }
        retyper.functions[old] = function;
    }
    for (Function& function : module) {
        for (Instruction& instruction : instructions(function)) retyper.map(instruction);
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            if (!isa<AddrSpaceCastInst, BitCastInst>(instruction) ||
                instruction.getType() != instruction.getOperand(0)->getType())
                continue;
            instruction.replaceAllUsesWith(instruction.getOperand(0));
            instruction.eraseFromParent();
        }
    }
    for (Function* old : replaced) old->eraseFromParent();
}

}  // namespace zluda::ptx
