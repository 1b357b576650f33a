#pragma once

#include "ptx/passes/toolchain.h"

namespace llvm {
class Function;
}

namespace zluda::ptx {

/// Gives every cycle one entry. A module that has no other kind is left as it is, and false returned.
bool make_reducible(llvm::Module& module, const Toolchain& toolchain);

/// Where one header serves a loop with a meeting and one without, makes the second an inner loop. Lanes in lockstep
/// then finish it before they meet, as independent threads would.
void nest_loops_around_meetings(llvm::Function& function);

}  // namespace zluda::ptx
