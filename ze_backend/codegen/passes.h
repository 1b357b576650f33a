// The steps from neutral IR to what LLVM's SPIR-V back end translates faithfully, in their order.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "ze_backend/abi.h"

namespace zluda::ze {

namespace storage {
inline constexpr unsigned function = 0, global = 1, workgroup = 3, generic = 4;
}
/// SPIR-V's numbers.
enum class Scope : uint8_t { all_devices, device, workgroup, subgroup };
inline constexpr uint32_t all_memory = 0x300, acquire = 0x2, release = 0x4, sequential = 0x10;

/// Calls a function that the back end knows by its mangled name.
inline llvm::CallInst* call_builtin(llvm::IRBuilderBase& builder, const llvm::Twine& name, llvm::Type* result,
                                    llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::SmallVector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    llvm::Module& module = *builder.GetInsertBlock()->getModule();
    auto* function = llvm::cast<llvm::Function>(
        module.getOrInsertFunction(name.str(), llvm::FunctionType::get(result, types, false)).getCallee());
    function->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    function->setDoesNotThrow();
    llvm::CallInst* call = builder.CreateCall(function, arguments);
    call->setCallingConv(llvm::CallingConv::SPIR_FUNC);
    return call;
}

/// Likewise, for a function of its arguments alone.
inline llvm::CallInst* call_pure_builtin(llvm::IRBuilderBase& builder, const llvm::Twine& name, llvm::Type* result,
                                         llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::CallInst* call = call_builtin(builder, name, result, arguments);
    call->getCalledFunction()->setDoesNotAccessMemory();
    call->getCalledFunction()->setWillReturn();
    return call;
}

/// Defines the device library's functions that OpenCL has better forms of.
void override_library(llvm::Module& module);

/// Renumbers the address spaces. With `spills`, shared memory becomes global.
void move_to_storage_classes(llvm::Module& module, bool spills);

/// Implements the primitives, and adds the entry point under the kernel's name.
void lower_primitives(llvm::Module& module, const ptx::KernelFacts& facts, Form form);

/// Computes with doubles in integer registers, through the device library.
void soften_doubles(llvm::Module& module);

/// Turns atomics and fences into SPIR-V's, or into loops over those.
void lower_atomics(llvm::Module& module, bool has_float_atomics);

/// Rewrites the intrinsics and vectors that the back end lacks or gets wrong.
void legalise_operations(llvm::Module& module);
/// Leaves only integers of 1, 8, 16, 32 and 64 bits.
void legalise_integers(llvm::Module& module);

/// Keeps a compiler from jumping past the blocks that give cycles one entry.
void hide_known_branches(llvm::Module& module);
void avoid_known_faults(llvm::Module& module);

/// Throws Status::not_supported for anything outside what is known to be translated faithfully.
void check_translatable(const llvm::Module& module, const std::string& kernel);

/// Older readers of SPIR-V abort on OpConstantNull of a scalar type.
std::string spell_out_zeros(std::string_view spirv);

}  // namespace zluda::ze
