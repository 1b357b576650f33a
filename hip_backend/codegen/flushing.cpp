// PTX flushes subnormal numbers instruction by instruction, AMD by a mode. A kernel in which every f32 operation
// flushes, as after --use_fast_math, runs in that mode. Any other keeps them, and flushes in software.
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>

#include "hip_backend/codegen/job.h"
#include "ptx/passes/calls.h"

namespace zluda::hip {
namespace {

using namespace llvm;

constexpr const char* flush_function = "zluda_flush_f32";

StringRef callee_of(const Value* value) {
    return isa<CallInst>(value) ? cast<CallInst>(value)->getCalledOperand()->getName() : "";
}
bool is_flush(const Value* value) { return callee_of(value) == flush_function; }
bool is_single(const Value* value) { return value->getType()->getScalarType()->isFloatTy(); }
bool only_moves_bits(const Value* value) {
    return isa<SelectInst, UnaryOperator>(value) || callee_of(value).starts_with("llvm.fabs") ||
           callee_of(value).starts_with("llvm.copysign");
}
/// The functions that come down to instructions which follow the mode.
bool is_library_arithmetic(const Value* value) {
    const StringRef name = callee_of(value);
    // tanh has no .ftz form.
    return (name.starts_with("zluda_approximate_") && !name.contains("tanh")) || name.starts_with("zluda_divide_") ||
           is_contained({"zluda_rounded_add_f32", "zluda_rounded_mul_f32", "zluda_rounded_fma_f32"}, name);
}

/// Whether the mode can change its result. Narrowing a subnormal number gives zero either way.
bool heeds_mode(const Instruction& instruction) {
    if (const auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
        return is_single(update) && update->getPointerAddressSpace() != ptx::space::global;
    }
    if (isa<FPTruncInst>(instruction)) return is_single(&instruction);
    if (only_moves_bits(&instruction) || callee_of(&instruction).starts_with("llvm.fpto")) return false;
    const bool computes =
        isa<BinaryOperator, FCmpInst, FPExtInst, IntrinsicInst>(instruction) || is_library_arithmetic(&instruction);
    return computes && any_of(instruction.operand_values(), is_single);
}

bool is_never_subnormal(const Value* value, unsigned depth = 4) {
    if (!is_single(value) || is_flush(value)) return true;
    if (const auto* constant = dyn_cast<ConstantFP>(value)) return !constant->getValue().isDenormal();
    return depth && only_moves_bits(value) && all_of(cast<User>(value)->operand_values(), [&](const Value* operand) {
               return is_never_subnormal(operand, depth - 1);
           });
}

bool flushes_everything(const Job& job) {
    const auto is_library = [](const Function& function) { return function.getName().starts_with("zluda_"); };
    const ptx::FunctionSet computing = ptx::functions_reaching(job.module, heeds_mode);
    const auto keeps_subnormals = [&](const Instruction& instruction) {
        if (is_library(*instruction.getFunction()) || is_flush(&instruction)) return false;
        if (heeds_mode(instruction)) {
            return !all_of(instruction.operand_values(),
                           [](const Value* operand) { return is_never_subnormal(operand); }) ||
                   isa<AtomicRMWInst>(instruction) ||
                   (is_single(&instruction) && !all_of(instruction.users(), is_flush));
        }
        const Function* callee = isa<CallInst>(instruction) ? cast<CallInst>(instruction).getCalledFunction() : nullptr;
        return callee && is_library(*callee) && computing.contains(callee);
    };
    return job.find(keeps_subnormals).empty();
}

/// These instructions flush in every mode, so the .ftz forms need nothing else.
void use_flushing_instructions(Job& job) {
    constexpr std::pair<const char*, Intrinsic::ID> instructions[] = {{"reciprocal", Intrinsic::amdgcn_rcp},
                                                                      {"sqrt", Intrinsic::amdgcn_sqrt},
                                                                      {"rsqrt", Intrinsic::amdgcn_rsq},
                                                                      {"ex2", Intrinsic::amdgcn_exp2},
                                                                      {"lg2", Intrinsic::amdgcn_log}};
    for (const auto& [name, instruction] : instructions) {
        for (CallInst* call : job.calls_of((Twine("zluda_approximate_") + name + "_f32").str())) {
            if (!is_flush(call->getArgOperand(0)) || !all_of(call->users(), is_flush)) continue;
            Value* result = IRBuilder<>(call).CreateUnaryIntrinsic(
                instruction, cast<CallInst>(call->getArgOperand(0))->getArgOperand(0));
            for (User* flush : make_early_inc_range(call->users())) {
                flush->replaceAllUsesWith(result);
                cast<Instruction>(flush)->eraseFromParent();
            }
            call->eraseFromParent();
        }
    }
}

}  // namespace

void choose_flushing(Job& job) {
    job.flushes = !job.calls_of(flush_function).empty() && flushes_everything(job);
    use_flushing_instructions(job);
    if (!job.flushes) return;
    // Arithmetic now flushes its own inputs. LLVM drops the canonicalisation of what is canonical already.
    const auto flushes_input = [](const Use& use) {
        const auto* user = cast<Instruction>(use.getUser());
        const StringRef name = callee_of(user);
        return isa<BinaryOperator, FCmpInst>(user) || is_library_arithmetic(user) || name.starts_with("llvm.fma");
    };
    for (CallInst* flush : job.calls_of(flush_function)) {
        Value* operand = flush->getArgOperand(0);
        flush->replaceUsesWithIf(operand, flushes_input);
        flush->replaceAllUsesWith(IRBuilder<>(flush).CreateUnaryIntrinsic(Intrinsic::canonicalize, operand));
        flush->eraseFromParent();
    }
}

}  // namespace zluda::hip
