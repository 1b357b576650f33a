#pragma once

namespace llvm {
class Function;
}

namespace zluda::cpu {

/// Without mask registers, LLVM packs a mask into bytes wherever it spans registers or blocks, and unpacks it for each
/// use. This keeps masks as comparisons give them: a register of 32-bit numbers for each `register_lanes`. It has to
/// come after the optimiser, which would undo it.
void widen_masks(llvm::Function& function, unsigned register_lanes);

}  // namespace zluda::cpu
