// Valid code that some reader of it gets wrong.
#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/InstIterator.h>

#include <cstring>

#include "ze_backend/codegen/passes.h"

namespace zluda::ze {

using namespace llvm;

namespace {

void insert_after(IRBuilder<>& builder, AllocaInst& variable) {
    builder.SetInsertPointPastAllocas(variable.getFunction());
    if (builder.GetInsertPoint()->comesBefore(&variable)) builder.SetInsertPoint(variable.getNextNode());
}

/// A zero that seems to depend on the thread.
Value* hidden_zero(IRBuilder<>& builder) {
    Value* thread =
        call_pure_builtin(builder, "_Z32__spirv_BuiltInLocalInvocationIdi", builder.getInt64Ty(), builder.getInt32(0));
    return builder.CreateLShr(thread, 16);
}

/// The back end keeps a variable's alignment in a signed byte. For a larger one the variable gets room to spare.
void align_by_hand(AllocaInst& variable) {
    constexpr uint64_t largest = 64;
    const uint64_t alignment = variable.getAlign().value();
    if (alignment <= largest) return;
    IRBuilder<> builder(variable.getContext());
    insert_after(builder, variable);
    const uint64_t bytes = *variable.getAllocationSize(variable.getDataLayout());
    variable.setAllocatedType(ArrayType::get(builder.getInt8Ty(), bytes + alignment));
    variable.setOperand(0, builder.getInt32(1));
    variable.setAlignment(Align(largest));
    Value* start = builder.CreatePtrToInt(&variable, builder.getInt64Ty());
    Value* address = builder.CreatePtrAdd(&variable, builder.CreateAnd(builder.CreateNeg(start), alignment - 1));
    variable.replaceUsesWithIf(address, [&](Use& use) { return use.getUser() != address && use.getUser() != start; });
}

/// If all threads store the same values in a private array, Intel's CPU compiler fills only one thread's copy. A zero
/// that depends on the thread keeps it from seeing that.
void make_address_vary(AllocaInst& variable) {
    IRBuilder<> builder(variable.getContext());
    insert_after(builder, variable);
    Value* address = builder.CreatePtrAdd(&variable, builder.CreateShl(hidden_zero(builder), 4));
    variable.replaceUsesWithIf(address, [&](Use& use) { return use.getUser() != address; });
}

}  // namespace

void hide_known_branches(Module& module) {
    for (Function& function : module) {
        for (BasicBlock& block : function) {
            auto* branch = dyn_cast<BranchInst>(block.getTerminator());
            auto* choice = branch && branch->isConditional() ? dyn_cast<PHINode>(branch->getCondition()) : nullptr;
            if (!choice || none_of(choice->incoming_values(), IsaPred<Constant>)) continue;
            IRBuilder<> builder(branch);
            branch->setCondition(builder.CreateXor(choice, builder.CreateIsNotNull(hidden_zero(builder))));
        }
    }
}

void avoid_known_faults(Module& module) {
    for (Function& function : module) {
        for (Instruction& instruction : instructions(function)) {
            if (auto* variable = dyn_cast<AllocaInst>(&instruction)) {
                make_address_vary(*variable);
                align_by_hand(*variable);
            }
            auto* phi = dyn_cast<PHINode>(&instruction);
            if (!phi) continue;
            for (Use& incoming : phi->incoming_values()) {
                // The back end gives a variable's own pointer type to a phi that has another.
                if (!phi->getType()->isPointerTy() || !isa<Argument, AllocaInst, GlobalVariable>(incoming)) continue;
                BasicBlock* from = phi->getIncomingBlock(incoming);
                Value* zero = ConstantInt::get(Type::getInt64Ty(module.getContext()), 0);
                phi->setIncomingValueForBlock(
                    from, GetElementPtrInst::Create(Type::getInt8Ty(module.getContext()), incoming, zero, "",
                                                    from->getTerminator()->getIterator()));
            }
        }
    }
}

std::string spell_out_zeros(std::string_view spirv) {
    constexpr uint32_t header_words = 5, type_bool = 20, type_int = 21, type_float = 22;
    constexpr uint32_t constant_false = 42, constant = 43, constant_null = 46;
    std::vector<uint32_t> in(spirv.size() / 4);
    std::memcpy(in.data(), spirv.data(), in.size() * 4);
    std::vector<uint32_t> out(in.begin(), in.begin() + std::min<size_t>(header_words, in.size()));
    DenseMap<uint32_t, uint32_t> words_of_scalar;
    for (size_t at = header_words; at < in.size(); at += in[at] >> 16) {
        const uint32_t opcode = in[at] & 0xffff, length = in[at] >> 16;
        if (length == 0 || length > in.size() - at) fail(Status::compiler_failed, "LLVM wrote damaged SPIR-V");
        if (opcode == type_bool) words_of_scalar[in[at + 1]] = 0;
        if (opcode == type_int || opcode == type_float) words_of_scalar[in[at + 1]] = divide_up(in[at + 2], 32);
        const size_t start = out.size();
        out.insert(out.end(), &in[at], &in[at] + length);
        if (opcode != constant_null || !words_of_scalar.contains(in[at + 1])) continue;
        const uint32_t words = words_of_scalar[in[at + 1]];
        out[start] = (length + words) << 16 | (words ? constant : constant_false);
        out.resize(out.size() + words);
    }
    return {reinterpret_cast<const char*>(out.data()), out.size() * 4};
}

}  // namespace zluda::ze
