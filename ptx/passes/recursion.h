#pragma once

#include <cstdint>

namespace llvm {
class Module;
}

namespace zluda::ptx {

/// Whether a thread's stack can grow as it runs, by recursion or alloca.
bool grows_stack(llvm::Module& module);

/// Moves every recursive function into the kernel, and keeps their frames and all run-time allocas in a local array of
/// `stack_bytes`. Whatever else calls them, or allocates so, must have been inlined (see gather_into_kernel). An
/// overflow calls zluda_stack_overflow.
void make_stack_explicit(llvm::Module& module, uint32_t stack_bytes);

}  // namespace zluda::ptx
