#include "cpu_backend/codegen/flushing.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "ptx/lower/lower.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

constexpr const char* flush_function = "zluda_flush_f32";
/// An operation that must keep subnormal inputs costs about as much as this many flushes.
constexpr size_t exception_cost = 6;

StringRef callee_of(const Value* value) {
    return isa<CallInst>(value) ? cast<CallInst>(value)->getCalledOperand()->getName() : "";
}
Intrinsic::ID intrinsic_of(const Value* value) {
    return isa<IntrinsicInst>(value) ? cast<IntrinsicInst>(value)->getIntrinsicID() : Intrinsic::not_intrinsic;
}
bool is_flush(const Value* value) { return callee_of(value) == flush_function; }
bool is_single(const Value* value) { return value->getType()->getScalarType()->isFloatTy(); }
bool is_double(const Value* value) { return value->getType()->getScalarType()->isDoubleTy(); }

/// Library functions that treat their arguments as an instruction does in the mode.
bool follows_mode(StringRef name) {
    return name == "zluda_saturate_f32" || name.starts_with("zluda_divide_") ||
           (name.starts_with("zluda_approximate_") && name.ends_with("_f32"));
}

/// Those that meet no subnormal number, and those for which the manual leaves their treatment open.
bool ignores_mode(StringRef name) {
    return (name.starts_with("zluda_mma_") && !name.contains("f64")) ||
           is_contained({flush_function, "zluda_fma_f16", "zluda_round_to_fp8", "zluda_fp8_to_f32", "zluda_sample",
                         "zluda_decode_channel"},
                        name);
}

/// Whether flushing this operand comes to the same as flushing the result.
bool is_passed_on(const Use& use) {
    const auto* user = cast<Instruction>(use.getUser());
    if (!user->getType()->isFloatTy() && !user->getType()->isIntegerTy(32)) return false;
    switch (intrinsic_of(user)) {
    case Intrinsic::fabs:
    case Intrinsic::copysign: return use.getOperandNo() == 0;
    case Intrinsic::minimumnum:
    case Intrinsic::maximumnum: return use.getOperandNo() < 2;
    default: break;
    }
    if (callee_of(user) == "zluda_saturate_f32") return use.getOperandNo() == 0;
    if (isa<BitCastInst>(user)) return !use->getType()->isVectorTy();
    return isa<PHINode, UnaryOperator, FreezeInst>(user) || (isa<SelectInst>(user) && use.getOperandNo() > 0);
}

/// Whether a subnormal operand gives the same result as a zero of its sign, in any mode.
bool rounds_it_away(const Instruction& instruction) {
    if (const auto* comparison = dyn_cast<FCmpInst>(&instruction))
        return is_contained({FCmpInst::FCMP_ORD, FCmpInst::FCMP_UNO}, comparison->getPredicate());
    return isa<FPTruncInst, FPToSIInst, FPToUIInst>(instruction) ||
           is_contained({Intrinsic::trunc, Intrinsic::roundeven}, intrinsic_of(&instruction));
}

bool heeds_mode(const Instruction& instruction) {
    if (rounds_it_away(instruction) ||
        is_contained({Intrinsic::fabs, Intrinsic::copysign}, intrinsic_of(&instruction))) {
        return false;
    }
    // The manual lets these flush in global memory.
    const auto* update = dyn_cast<AtomicRMWInst>(&instruction);
    if (update && is_single(update) && update->getPointerAddressSpace() == ptx::space::global) return false;
    const bool computes = isa<BinaryOperator, FCmpInst, FPExtInst, IntrinsicInst, AtomicRMWInst>(instruction) ||
                          follows_mode(callee_of(&instruction));
    return computes &&
           any_of(instruction.operand_values(), [](auto* each) { return is_single(each) || is_double(each); });
}

/// LLVM may turn a comparison that could be one with zero into an integer test, and that needs flushed operands.
bool may_become_integer_test(const Instruction& instruction) {
    const auto* comparison = dyn_cast<FCmpInst>(&instruction);
    if (!comparison || rounds_it_away(instruction)) return false;
    for (const Value* operand : instruction.operand_values()) {
        if (const auto* constant = dyn_cast<ConstantFP>(operand)) return constant->isZero();
    }
    return comparison->isEquality();
}

const Value* source_of(const Value* value) {
    while (isa<BitCastInst>(value) || is_flush(value)) value = cast<Instruction>(value)->getOperand(0);
    return value;
}

/// A product with 1 or a sum with 0 may be folded into its other operand, which has to be flushed if the result is not.
bool may_fold_away(const Instruction& instruction) {
    return is_single(&instruction) && !all_of(instruction.users(), is_flush);
}

/// Or else LLVM would fold the arithmetic on constants later, with their subnormal results unflushed.
void fold_constants(Function& function) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
        Constant* folded = nullptr;
        if (!is_flush(&instruction)) {
            folded = ConstantFoldInstruction(&instruction, function.getDataLayout());
        } else if (auto* constant = dyn_cast<ConstantFP>(instruction.getOperand(0))) {
            const bool is_subnormal = constant->getValue().isDenormal();
            folded = is_subnormal ? ConstantFP::getZero(constant->getType(), constant->isNegative()) : constant;
        }
        if (!folded) continue;
        instruction.replaceAllUsesWith(folded);
        instruction.eraseFromParent();
    }
}

/// Whether it can be done in double precision with the same result.
bool can_widen(const Instruction& instruction) {
    if (any_of(instruction.operand_values(),
               [](auto* each) { return is_double(each) || each->getType()->isVectorTy(); }))
        return false;
    return isa<BinaryOperator, FCmpInst, FPExtInst>(instruction) ||
           is_contained({Intrinsic::fma, Intrinsic::sqrt, Intrinsic::floor, Intrinsic::ceil, Intrinsic::minimumnum,
                         Intrinsic::maximumnum, Intrinsic::minimum, Intrinsic::maximum},
                        intrinsic_of(&instruction));
}

class Rewriter {
public:
    explicit Rewriter(Module& module) : module_(module) {
        for (Function& function : module) {
            if (ignores_mode(function.getName()) || follows_mode(function.getName())) continue;
            fold_constants(function);
            append_range(instructions_, make_pointer_range(instructions(function)));
        }
        find_doubtful();
        for (Instruction* instruction : instructions_) {
            const auto may_be_subnormal = [&](const Value* operand) {
                return is_double(operand) || (is_single(operand) && is_doubtful(operand));
            };
            if (is_flush(instruction)) flushes_.push_back(instruction);
            if (heeds_mode(*instruction) && any_of(instruction->operand_values(), may_be_subnormal))
                exceptions_.insert(instruction);
        }
    }

    bool pays() const {
        return exceptions_.size() * exception_cost < flushes_.size() &&
               all_of(exceptions_, [](const Instruction* each) { return can_widen(*each); });
    }

    void rewrite() {
        postpone_flushes();
        for (Instruction* exception : exceptions_) compute_in_doubles(*exception);
        ptx::link_device_library(module_);
    }

private:
    bool is_doubtful(const Value* value) const {
        if (const auto* real = dyn_cast<ConstantFP>(value)) return real->getValue().isDenormal();
        if (const auto* bits = dyn_cast<ConstantInt>(value))
            return APFloat(APFloat::IEEEsingle(), bits->getValue()).isDenormal();
        return !isa<Instruction>(value) || doubtful_.contains(value);
    }

    /// The values that may be subnormal. PTX's untyped registers make integers of some floats.
    void find_doubtful() {
        SmallVector<const Instruction*> pending;
        for (const Instruction* instruction : instructions_) {
            if (is_flush(instruction) || isa<SIToFPInst, UIToFPInst, FPExtInst>(instruction)) continue;
            const auto brings_doubt = [&](const Use& use) { return is_passed_on(use) && is_doubtful(use); };
            if (any_of(instruction->operands(), is_passed_on) && none_of(instruction->operands(), brings_doubt))
                continue;
            doubtful_.insert(instruction);
            pending.push_back(instruction);
        }
        while (!pending.empty()) {
            for (const Use& use : pending.pop_back_val()->uses()) {
                if (is_passed_on(use) && doubtful_.insert(use.getUser()).second)
                    pending.push_back(cast<Instruction>(use.getUser()));
            }
        }
    }

    /// A choice between the numbers compared must keep their bits, which x86's minimum and maximum do not in the mode.
    bool may_become_minimum(const Instruction& instruction) const {
        if (!isa<FCmpInst>(instruction)) return false;
        const auto is_compared = [&](const Use& use) {
            return is_passed_on(use) && is_doubtful(use) &&
                   is_contained({source_of(instruction.getOperand(0)), source_of(instruction.getOperand(1))},
                                source_of(use));
        };
        return any_of(instruction.users(),
                      [&](const User* user) { return isa<SelectInst>(user) && any_of(user->operands(), is_compared); });
    }

    /// Moves each flush past what only passes its result on, and drops it at the arithmetic.
    void postpone_flushes() {
        SetVector<Instruction*> unflushed(flushes_.begin(), flushes_.end());
        SmallVector<Use*> escapes;
        for (size_t next = 0; next < unflushed.size(); ++next) {
            for (Use& use : unflushed[next]->uses()) {
                auto* user = cast<Instruction>(use.getUser());
                const bool reads_zero = (heeds_mode(*user) || rounds_it_away(*user)) && !exceptions_.contains(user) &&
                                        !may_fold_away(*user) && !may_become_integer_test(*user) &&
                                        !may_become_minimum(*user);
                if (is_passed_on(use) && !is_doubtful(user)) {
                    unflushed.insert(user);
                } else if (!reads_zero && !is_flush(user)) {
                    escapes.push_back(&use);
                }
            }
        }
        for (Use* use : escapes) flush_at(*use, unflushed);
        for (Instruction* flush : flushes_) {
            flush->replaceAllUsesWith(flush->getOperand(0));
            flush->eraseFromParent();
        }
    }

    void flush_at(Use& use, const SetVector<Instruction*>& unflushed) {
        // A phi may have had this edge under another of its entries.
        if (!unflushed.contains(cast<Instruction>(use))) return;
        auto* phi = dyn_cast<PHINode>(use.getUser());
        IRBuilder<> builder(phi ? phi->getIncomingBlock(use)->getTerminator() : cast<Instruction>(use.getUser()));
        Value* flushed =
            builder.CreateCall(module_.getFunction(flush_function), builder.CreateBitCast(use, builder.getFloatTy()));
        flushed = builder.CreateBitCast(flushed, use->getType());
        if (phi) return phi->setIncomingValueForBlock(phi->getIncomingBlock(use), flushed);
        use.set(flushed);
    }

    void compute_in_doubles(Instruction& instruction) {
        IRBuilder<> builder(&instruction);
        Type *narrow = builder.getFloatTy(), *wide = builder.getDoubleTy();
        SmallVector<Value*> operands;
        for (Value* operand : make_filter_range(instruction.operand_values(), is_single))
            operands.push_back(
                builder.CreateCall(module_.getOrInsertFunction("zluda_widen_by_bits", wide, narrow), operand));
        Value* result = operands[0];
        if (const auto* comparison = dyn_cast<FCmpInst>(&instruction)) {
            result = builder.CreateFCmp(comparison->getPredicate(), operands[0], operands[1]);
        } else if (const auto* operation = dyn_cast<BinaryOperator>(&instruction)) {
            result = builder.CreateBinOp(operation->getOpcode(), operands[0], operands[1]);
        } else if (intrinsic_of(&instruction) == Intrinsic::fma) {
            result =
                builder.CreateCall(module_.getOrInsertFunction("zluda_fma_to_odd", wide, wide, wide, wide), operands);
        } else if (const Intrinsic::ID intrinsic = intrinsic_of(&instruction)) {
            result = builder.CreateIntrinsic(wide, intrinsic, operands);
        }
        instruction.replaceAllUsesWith(is_single(&instruction) ? builder.CreateFPTrunc(result, narrow) : result);
        instruction.eraseFromParent();
    }

    Module& module_;
    std::vector<Instruction*> instructions_, flushes_;
    DenseSet<const Value*> doubtful_;
    SetVector<Instruction*> exceptions_;  ///< arithmetic that has to see subnormal inputs
};

}  // namespace

bool rely_on_zeroed_inputs(Module& module) {
    if (!module.getFunction(flush_function)) return false;
    Rewriter rewriter(module);
    if (!rewriter.pays()) return false;
    rewriter.rewrite();
    mark_zeroed_inputs(module);
    return true;
}

void mark_zeroed_inputs(Module& module) {
    // LLVM must assume neither mode. In the usual one it makes a comparison of a test for zero bits; in the real one it
    // takes the comparison in a flush for such a test.
    for (Function& function : module) {
        if (!function.isDeclaration()) function.addFnAttr("denormal-fp-math", "ieee,dynamic");
    }
}

}  // namespace zluda::cpu
