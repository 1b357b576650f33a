// What a kernel's threads ask of each other that a GPU other than NVIDIA's may not give.
#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace zluda::ptx {

class Toolchain;

/// Inlines every function that, at any depth, meets other threads, polls memory, ends its thread, allocates as it
/// runs or calls a recursive function. Only the kernel and the recursive functions then do such things. The device
/// library must have been linked.
void gather_into_kernel(llvm::Module& module, const Toolchain& toolchain);

/// Whether a recursive function meets or waits for other threads, so that it too must be part of the kernel (see
/// make_stack_explicit) before the rest of this applies.
bool cooperates_recursively(llvm::Module& module);

struct Cooperation {
    bool divergent_barriers = false;     ///< threads may exit before a barrier, or come to it by different paths
    bool named_barriers = false;         ///< barriers have thread counts, or are only arrived at
    bool may_deadlock = false;           ///< warps may wait at barriers with different numbers
    bool meets_across_branches = false;  ///< barriers or warp operations of one kind on both sides of a branch
    bool waits = false;                  ///< a loop waits for another thread
    bool waits_in_warp = false;          ///< and that thread may be in its own warp
};

Cooperation find_cooperation(llvm::Function& kernel);

}  // namespace zluda::ptx
