// PTX flushes subnormal numbers instruction by instruction, which takes three more instructions each time. x86 has a
// mode in which arithmetic reads them as zero. There a result needs flushing only where it leaves the arithmetic, and
// every bit stays the same. The mode that also flushes results is not used: it judges them before they are rounded.
#pragma once

namespace llvm {
class Module;
}

namespace zluda::cpu {

/// Rewrites a module that mostly flushes, as after --use_fast_math, for that mode. Returns whether it did.
bool rely_on_zeroed_inputs(llvm::Module& module);
/// For functions that are added to such a module later, before they are optimised.
void mark_zeroed_inputs(llvm::Module& module);

}  // namespace zluda::cpu
