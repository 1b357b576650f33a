#include "cpu_backend/codegen/checks/origins.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>

namespace zluda::cpu::checks {
namespace {

using namespace llvm;

/// A value that goes to another function is taken as defined there.
bool passes_origin_on(const Instruction& instruction) {
    if (instruction.getType()->isVoidTy() || instruction.mayReadOrWriteMemory() || isa<AllocaInst>(instruction))
        return false;
    return !isa<CallInst>(instruction) || isa<IntrinsicInst>(instruction);
}

}  // namespace

Origins::Origins(Function& function, DenseMap<Value*, Value*> loaded) : origins_(std::move(loaded)) {
    DenseSet<Instruction*> reached;
    SmallVector<Value*> pending(make_first_range(origins_));
    while (!pending.empty()) {
        for (User* user : pending.pop_back_val()->users()) {
            auto* instruction = cast<Instruction>(user);
            if (passes_origin_on(*instruction) && reached.insert(instruction).second) pending.push_back(instruction);
        }
    }
    IRBuilder<> builder(function.getContext());
    SmallVector<PHINode*> joins;
    for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
        for (Instruction& instruction : *block) {
            if (!reached.contains(&instruction)) continue;
            builder.SetInsertPoint(&instruction);
            auto* join = dyn_cast<PHINode>(&instruction);
            if (join) joins.push_back(join);
            Value* origin = join ? builder.CreatePHI(builder.getInt64Ty(), 2) : compute(instruction, builder);
            origins_[&instruction] = origin;
        }
    }
    for (PHINode* join : joins) {
        for (unsigned index = 0; index < join->getNumIncomingValues(); ++index) {
            Value* origin = of(join->getIncomingValue(index));
            cast<PHINode>(of(join))->addIncoming(origin ? origin : builder.getInt64(0), join->getIncomingBlock(index));
        }
    }
}

Value* Origins::compute(Instruction& instruction, IRBuilder<>& builder) const {
    Value* none = builder.getInt64(0);
    const auto origin_of = [&](Value* value) { return of(value) ? of(value) : none; };
    const auto either = [&](Value* a, Value* b) {
        return a == none ? b : b == none ? a : builder.CreateBinaryIntrinsic(Intrinsic::umax, a, b);
    };
    if (auto* choice = dyn_cast<SelectInst>(&instruction); choice && !choice->getCondition()->getType()->isVectorTy()) {
        return either(origin_of(choice->getCondition()),
                      builder.CreateSelect(choice->getCondition(), origin_of(choice->getTrueValue()),
                                           origin_of(choice->getFalseValue())));
    }
    Value* origin = none;
    for (Value* operand : instruction.operands()) origin = either(origin, origin_of(operand));

    // A defined operand may decide the result alone: false or 0 in an `and` or a product, true in an `or`.
    const unsigned opcode = instruction.getOpcode();
    const bool is_or = opcode == Instruction::Or;
    if (!instruction.getType()->isIntegerTy() || !(is_or || opcode == Instruction::And || opcode == Instruction::Mul))
        return origin;
    for (Value* operand : instruction.operands()) {
        Value* decides = builder.CreateIsNull(is_or ? builder.CreateNot(operand) : operand);
        origin =
            builder.CreateSelect(builder.CreateAnd(decides, builder.CreateIsNull(origin_of(operand))), none, origin);
    }
    return origin;
}

}  // namespace zluda::cpu::checks
