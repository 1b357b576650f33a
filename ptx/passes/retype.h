#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

namespace llvm {
class Module;
class Type;
}  // namespace llvm

namespace zluda::ptx {

/// Replaces scalar types with others of the same size throughout a module: in values, aggregates and the signatures
/// of all functions but intrinsics. Constants keep their bits. Casts that have become needless are removed.
void retype(llvm::Module& module, llvm::function_ref<llvm::Type*(llvm::Type*)> map_scalar);

}  // namespace zluda::ptx
