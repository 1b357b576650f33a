#pragma once

namespace llvm {
class Function;
}

namespace zluda::cpu {

/// Moves integer and address arithmetic down to its uses, which are often a rare path or beyond a barrier. Unlike
/// LLVM's pass it moves nothing that has more vectors going in than coming out: those would all have to be kept
/// meanwhile.
void sink_addresses(llvm::Function& function);

}  // namespace zluda::cpu
