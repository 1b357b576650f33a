#include "cpu_backend/codegen/vector/shortcuts.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "cpu_backend/codegen/vector/dot_product.h"
#include "ptx/library/rounding.h"
#include "ptx/library/series.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

constexpr StringRef marker = "lanes.shortcut.", kept_attribute = "zluda-shortcut";
constexpr unsigned avx512_lanes = 16, usual_rounding = 4, raises_nothing = 8;

/// The operands are a register's worth of lanes each, and then the constants.
using Operands = ArrayRef<Value*>;

Value* fma(Lanes& lanes, Value* a, Value* b, Value* c) {
    return lanes.CreateIntrinsic(a->getType(), Intrinsic::fma, {a, b, c});
}

/// One step of Newton's method takes the estimate's 14 bits to nearly 24.
Value* reciprocal_root(Lanes& lanes, Operands operands) {
    Value* x = operands[0];
    Value* estimate = lanes.CreateIntrinsic(Intrinsic::x86_avx512_rsqrt14_ps_512, {x, x, lanes.getInt16(0xffff)});
    Value* error =
        fma(lanes, lanes.CreateFNeg(lanes.CreateFMul(x, estimate)), estimate, ConstantFP::get(x->getType(), 1));
    Value* better = fma(lanes, lanes.CreateFMul(estimate, ConstantFP::get(x->getType(), 0.5)), error, estimate);
    // For zero and infinity the estimate is right, and the step gives NaN. In the mode, a subnormal number is zero.
    return lanes.CreateSelect(lanes.CreateFCmpUNO(error, error), estimate, better);
}

/// The same bits as the library's.
Value* power_of_two(Lanes& lanes, Operands operands) {
    Value *x = operands[0], *all = lanes.getInt16(0xffff), *rounding = lanes.getInt32(usual_rounding);
    Value* fraction = lanes.CreateIntrinsic(Intrinsic::x86_avx512_mask_reduce_ps_512,
                                            {x, lanes.getInt32(raises_nothing), x, all, rounding});
    constexpr float series[] = {ZLUDA_EX2_SERIES};
    Value* power = nullptr;
    for (const float coefficient : reverse(series)) {
        Value* term = ConstantFP::get(x->getType(), coefficient);
        power = power ? fma(lanes, power, fraction, term) : term;
    }
    return lanes.CreateIntrinsic(Intrinsic::x86_avx512_mask_scalef_ps_512,
                                 {power, lanes.CreateFSub(x, fraction), x, all, rounding});
}

template <Intrinsic::ID instruction>
Value* rounded(Lanes& lanes, Operands operands) {
    const auto rounding = static_cast<ptx::Rounding>(cast<ConstantInt>(operands.back())->getZExtValue());
    const unsigned direction = rounding == ptx::Rounding::down ? 1 : rounding == ptx::Rounding::up ? 2 : 3;
    SmallVector<Value*> arguments(operands);
    arguments.back() = lanes.getInt32(direction | raises_nothing);
    return lanes.CreateIntrinsic(instruction, arguments);
}

Value* dot_product(Lanes& lanes, Operands operands) {
    const auto bytes = [&](unsigned index) {
        return Bytes{operands[index], !cast<ConstantInt>(operands[3 + index])->isZero()};
    };
    return add_dot_products(lanes, lanes.abilities, bytes(0), bytes(1), operands[2]);
}

struct Shortcut {
    StringRef function;
    unsigned vectors;  ///< the first operands; the others are constants
    Value* (*emit)(Lanes& lanes, Operands operands);
    bool needs_avx512 = true, rounds = false;
};

constexpr Shortcut shortcuts[] = {
    {"zluda_dot4", 3, dot_product, false},
    {"zluda_approximate_rsqrt_f32", 1, reciprocal_root},
    {"zluda_approximate_ex2_f32", 1, power_of_two},
    {"zluda_rounded_add_f32", 2, rounded<Intrinsic::x86_avx512_add_ps_512>, true, true},
    {"zluda_rounded_mul_f32", 2, rounded<Intrinsic::x86_avx512_mul_ps_512>, true, true},
    {"zluda_rounded_fma_f32", 3, rounded<Intrinsic::x86_avx512_vfmadd_ps_512>, true, true},
    {"zluda_rounded_fma_near_addend_f32", 3, rounded<Intrinsic::x86_avx512_vfmadd_ps_512>, true, true},
};

/// Without the Block and the thread's index.
auto own_operands(const CallInst& call) { return drop_end(call.args(), 2); }

bool suits(const Shortcut& shortcut, const CallInst& call) {
    if (!all_of(drop_begin(own_operands(call), shortcut.vectors), IsaPred<ConstantInt>)) return false;
    const auto last = [&] { return cast<ConstantInt>(call.getArgOperand(shortcut.vectors))->getZExtValue(); };
    using enum ptx::Rounding;
    return !shortcut.rounds || is_contained({zero, down, up}, static_cast<ptx::Rounding>(last()));
}

}  // namespace

void keep_shortcuts(Module& module, const Host& host, bool zeroes_inputs) {
    for (const Shortcut& shortcut : shortcuts) {
        Function* function = module.getFunction(shortcut.function);
        if (!function || (shortcut.needs_avx512 && !host.has_avx512()) || (shortcut.rounds && zeroes_inputs)) continue;
        function->removeFnAttr(Attribute::AlwaysInline);
        function->addFnAttr(kept_attribute);
    }
}

void mark_shortcuts(Module& module) {
    for (const Shortcut& shortcut : shortcuts) {
        Function* function = module.getFunction(shortcut.function);
        if (!function || !function->hasFnAttribute(kept_attribute)) continue;
        auto* stand_in = cast<Function>(
            module.getOrInsertFunction((marker + shortcut.function).str(), function->getFunctionType()).getCallee());
        stand_in->setDoesNotAccessMemory();
        stand_in->setDoesNotThrow();
        stand_in->setWillReturn();
        stand_in->setSpeculatable();
        function->setLinkage(GlobalValue::ExternalLinkage);
        function->replaceUsesWithIf(stand_in,
                                    [&](Use& use) { return suits(shortcut, *cast<CallInst>(use.getUser())); });
    }
}

void unmark_shortcuts_outside(Function& kernel) {
    const auto is_outside = [&](Use& use) { return cast<CallInst>(use.getUser())->getFunction() != &kernel; };
    for (const Shortcut& shortcut : shortcuts) {
        Function* function = kernel.getParent()->getFunction(shortcut.function);
        if (!function || !function->hasFnAttribute(kept_attribute)) continue;
        function->setLinkage(GlobalValue::InternalLinkage);
        if (Function* stand_in = kernel.getParent()->getFunction((marker + shortcut.function).str()))
            stand_in->replaceUsesWithIf(function, is_outside);
    }
}

bool is_shortcut(const Instruction& instruction) {
    return isa<CallInst>(instruction) && cast<CallInst>(instruction).getCalledFunction()->getName().starts_with(marker);
}

Parts emit_shortcut(Lanes& lanes, CallInst& call) {
    const StringRef name = call.getCalledFunction()->getName().drop_front(marker.size());
    const Shortcut& shortcut = *std::ranges::find(shortcuts, name, &Shortcut::function);
    const unsigned length = shortcut.needs_avx512 ? avx512_lanes : lanes.geometry.lanes;
    Parts registers;
    for (unsigned first = 0; first < lanes.geometry.lanes; first += length) {
        SmallVector<Value*> operands(own_operands(call));
        for (Value*& operand : MutableArrayRef(operands).take_front(shortcut.vectors))
            operand = lanes.CreateShuffleVector(lanes.vector(operand), createSequentialMask(first, length, 0));
        registers.push_back(shortcut.emit(lanes, operands));
    }
    return {lanes.join_rows(registers)};
}

}  // namespace zluda::cpu
