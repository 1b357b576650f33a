// Questions about, and changes to, a module's calls.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallPtrSet.h>

namespace llvm {
class Function;
class Instruction;
class Module;
class Type;
}  // namespace llvm

namespace zluda::ptx {

using FunctionSet = llvm::SmallPtrSet<const llvm::Function*, 8>;

/// The functions that hold such an instruction, or call one that does at any depth.
FunctionSet functions_reaching(const llvm::Module& module, llvm::function_ref<bool(const llvm::Instruction&)> matches);

/// Those that can call themselves, directly or not.
FunctionSet recursive_functions(llvm::Module& module);

/// The size of all functions' local variables together.
uint32_t local_bytes_of(const llvm::Module& module);

/// Appends parameters to every function that has a body. Each call passes on its caller's.
void append_parameters(llvm::Module& module, llvm::ArrayRef<llvm::Type*> types);

/// The device library's routines for a trap, a failed assertion and a full stack.
bool reports_fault(const llvm::Function& function);

}  // namespace zluda::ptx
