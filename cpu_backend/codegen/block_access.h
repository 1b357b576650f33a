// How generated code reaches the runtime. Every function's last two parameters are the Block and the thread's index.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "cpu_backend/abi.h"

namespace zluda::cpu {

inline llvm::Argument* block_of(llvm::Function& function) { return function.getArg(function.arg_size() - 2); }
inline llvm::Argument* thread_of(llvm::Function& function) { return function.getArg(function.arg_size() - 1); }

inline llvm::Value* block_field(llvm::IRBuilderBase& builder, size_t offset) {
    return builder.CreateConstGEP1_64(builder.getInt8Ty(), block_of(*builder.GetInsertBlock()->getParent()), offset);
}

inline llvm::LoadInst* load_unchanging(llvm::IRBuilderBase& builder, llvm::Type* type, llvm::Value* address) {
    llvm::LoadInst* load = builder.CreateLoad(type, address);
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(builder.getContext(), {}));
    return load;
}

/// `name` is from namespace `service`.
inline llvm::CallInst* call_service(llvm::IRBuilderBase& builder, const char* name, llvm::Type* result,
                                    llvm::ArrayRef<llvm::Value*> numbers = {}) {
    llvm::Function& caller = *builder.GetInsertBlock()->getParent();
    llvm::SmallVector<llvm::Value*> arguments{block_of(caller)};
    arguments.append(numbers.begin(), numbers.end());
    llvm::SmallVector<llvm::Type*> types(arguments.size(), builder.getInt32Ty());
    types[0] = builder.getPtrTy();
    llvm::FunctionCallee callee =
        caller.getParent()->getOrInsertFunction(name, llvm::FunctionType::get(result, types, false));
    auto* declaration = llvm::cast<llvm::Function>(callee.getCallee());
    declaration->addFnAttr(llvm::Attribute::NonLazyBind);
    declaration->setDoesNotThrow();
    return builder.CreateCall(callee, arguments);
}

}  // namespace zluda::cpu
