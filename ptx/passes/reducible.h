#pragma once

#include "ptx/passes/toolchain.h"

namespace zluda::ptx {

/// Gives every cycle one entry. A module that has no other kind is left as it is.
void make_reducible(llvm::Module& module, const Toolchain& toolchain);

}  // namespace zluda::ptx
