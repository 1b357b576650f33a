// PTX to target-neutral LLVM IR. primitives.h describes that IR.
#pragma once

#include <memory>
#include <string_view>

#include "ptx/device_abi.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace zluda::ptx {

struct ModuleDeleter {
    void operator()(llvm::Module* module) const;
};

struct LoweredKernel {
    std::unique_ptr<llvm::Module, ModuleDeleter> module;
    KernelFacts facts;
};

/// `source` is from Program::source_of. Throws Status::invalid_ptx or Status::not_supported, naming the kernel, the
/// line and the instruction. Registers are promoted and pointers recovered; nothing else is optimised.
LoweredKernel lower(llvm::LLVMContext& context, std::string_view source, bool with_lines = false);

/// Gives a body to each device library function (`zluda_*`) that the module declares, with internal linkage. A target
/// overrides one by defining it beforehand; that also holds for calls from within the library.
void link_device_library(llvm::Module& module);

}  // namespace zluda::ptx
