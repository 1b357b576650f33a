#include "ptx/lower/cleanup.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <cmath>

namespace zluda::ptx {
namespace {

void promote_registers(llvm::Function& function, llvm::DominatorTree& dominators) {
    std::vector<llvm::AllocaInst*> slots;
    for (llvm::Instruction& instruction : function.getEntryBlock()) {
        auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
        if (slot && llvm::isAllocaPromotable(slot)) slots.push_back(slot);
    }
    llvm::PromoteMemToReg(slots, dominators);
}

/// A register that was never written holds some number on hardware. LLVM's `undef` would license much more.
void zero_unwritten_registers(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        for (llvm::Use& operand : instruction.operands()) {
            if (llvm::isa<llvm::UndefValue>(operand) && !operand->getType()->isVectorTy()) {
                operand = llvm::Constant::getNullValue(operand->getType());
            }
        }
    }
}

bool is_call_of(const llvm::Value* value, llvm::StringRef name) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
    return call && call->getCalledOperand()->getName() == name;
}

bool is_flush(const llvm::Value* value) { return is_call_of(value, "zluda_flush_f32"); }

/// The value behind flushes and the casts of registers that have no type.
const llvm::Value* origin_of(const llvm::Value* value) {
    while (is_flush(value) || llvm::isa<llvm::BitCastInst>(value)) value = llvm::cast<llvm::User>(value)->getOperand(0);
    return value;
}

std::optional<llvm::APFloat> float_constant(const llvm::Value* value) {
    if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value)) return real->getValue();
    const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value);
    if (!number || number->getBitWidth() != 32) return std::nullopt;
    return llvm::APFloat(llvm::APFloat::IEEEsingle(), number->getValue());
}

/// expf and its kin take a floor as fma.rm(saturate(x), constant, larger constant), which needs no f64.
void simplify_floors(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (!is_call_of(&instruction, "zluda_rounded_fma_f32")) continue;
        auto& call = llvm::cast<llvm::CallInst>(instruction);
        const auto factor = float_constant(origin_of(call.getOperand(1))),
                   addend = float_constant(origin_of(call.getOperand(2)));
        if (!factor || !addend || !is_call_of(origin_of(call.getOperand(0)), "zluda_saturate_f32")) continue;
        const double size = std::fabs(factor->convertToDouble()), limit = std::fabs(addend->convertToDouble()) / 2;
        if (size >= 1 && size <= limit && limit < 0x1p100) {
            call.setCalledFunction(
                function.getParent()->getOrInsertFunction("zluda_rounded_fma_near_addend_f32", call.getFunctionType(),
                                                          call.getCalledFunction()->getAttributes()));
        }
    }
}

/// The inputs of an instruction whose result can be subnormal only if one of them is.
llvm::SmallVector<llvm::Value*, 2> sources_of(llvm::Instruction& instruction) {
    if (const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
        switch (intrinsic->getIntrinsicID()) {
        case llvm::Intrinsic::fabs:
        case llvm::Intrinsic::minimumnum:
        case llvm::Intrinsic::maximumnum: return {intrinsic->arg_begin(), intrinsic->arg_end()};
        default: return {};
        }
    }
    if (is_call_of(&instruction, "zluda_saturate_f32")) return {instruction.getOperand(0)};
    if (llvm::isa<llvm::SelectInst>(instruction)) return {instruction.getOperand(1), instruction.getOperand(2)};
    if (llvm::isa<llvm::PHINode, llvm::BitCastInst, llvm::UnaryOperator>(instruction)) {
        return {instruction.op_begin(), instruction.op_end()};
    }
    return {};
}

/// A .ftz instruction flushes its inputs and its result, but most inputs are the results of other such instructions.
void remove_repeated_flushes(llvm::Function& function) {
    if (!function.getParent()->getFunction("zluda_flush_f32")) return;
    llvm::DenseSet<const llvm::Value*> doubtful;
    std::vector<llvm::Instruction*> to_spread;
    const auto is_doubtful = [&](const llvm::Value* value) {
        if (llvm::isa<llvm::Instruction>(value)) return doubtful.contains(value);
        const auto constant = float_constant(value);
        return !constant || constant->isDenormal();
    };
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (is_flush(&instruction) || llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst, llvm::FPExtInst>(instruction))
            continue;
        const auto sources = sources_of(instruction);
        if (!sources.empty() && llvm::none_of(sources, is_doubtful)) continue;
        doubtful.insert(&instruction);
        to_spread.push_back(&instruction);
    }
    while (!to_spread.empty()) {
        llvm::Instruction* value = to_spread.back();
        to_spread.pop_back();
        for (llvm::User* user : value->users()) {
            auto* next = llvm::cast<llvm::Instruction>(user);
            if (llvm::is_contained(sources_of(*next), value) && doubtful.insert(next).second) to_spread.push_back(next);
        }
    }
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
        if (!is_flush(&instruction) || is_doubtful(instruction.getOperand(0))) continue;
        instruction.replaceAllUsesWith(instruction.getOperand(0));
        instruction.eraseFromParent();
    }
}

bool is_invariant_in(const llvm::Loop& loop, const llvm::Value* value, int depth = 0) {
    constexpr int deepest = 6;
    if (loop.isLoopInvariant(value)) return true;
    const auto* instruction = llvm::cast<llvm::Instruction>(value);
    if (depth == deepest || llvm::isa<llvm::PHINode>(instruction) || instruction->mayReadFromMemory()) return false;
    return llvm::all_of(instruction->operand_values(),
                        [&](auto* each) { return is_invariant_in(loop, each, depth + 1); });
}

/// Programs poll with ld.cg, which hardware performs each time. Elsewhere it is a hint, and stays a plain load.
void keep_polling_loads(llvm::Function& function, const llvm::DominatorTree& dominators) {
    const llvm::LoopInfo loops(dominators);
    const unsigned kind = function.getContext().getMDKindID(marker::bypasses_cache);
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (!instruction.hasMetadata(kind)) continue;
        instruction.setMetadata(kind, nullptr);
        auto& load = llvm::cast<llvm::LoadInst>(instruction);
        const llvm::Loop* loop = loops.getLoopFor(load.getParent());
        if (loop && is_invariant_in(*loop, load.getPointerOperand())) load.setVolatile(true);
    }
}

/// Unlike LLVM's simple removal, this also finds the cycles that old address arithmetic leaves in loops.
void remove_dead_code(llvm::Function& function) {
    llvm::DenseSet<llvm::Instruction*> live;
    std::vector<llvm::Instruction*> to_visit;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (!llvm::wouldInstructionBeTriviallyDead(&instruction) && live.insert(&instruction).second) {
            to_visit.push_back(&instruction);
        }
    }
    while (!to_visit.empty()) {
        llvm::Instruction* user = to_visit.back();
        to_visit.pop_back();
        for (llvm::Value* operand : user->operand_values()) {
            auto* used = llvm::dyn_cast<llvm::Instruction>(operand);
            if (used && live.insert(used).second) to_visit.push_back(used);
        }
    }
    std::vector<llvm::Instruction*> dead;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (live.contains(&instruction)) continue;
        instruction.dropAllReferences();
        dead.push_back(&instruction);
    }
    for (llvm::Instruction* instruction : dead) instruction->eraseFromParent();
}

}  // namespace

void clean_up(llvm::Function& function) {
    for (llvm::BasicBlock& block : function) {
        if (!block.getTerminator()) new llvm::UnreachableInst(function.getContext(), &block);
    }
    llvm::EliminateUnreachableBlocks(function);
    llvm::DominatorTree dominators(function);
    promote_registers(function, dominators);
    recover_pointers(function);
    zero_unwritten_registers(function);
    remove_dead_code(function);
    remove_repeated_flushes(function);
    simplify_floors(function);
    keep_polling_loads(function, dominators);
}

}  // namespace zluda::ptx
