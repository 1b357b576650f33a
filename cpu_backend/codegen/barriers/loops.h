// Barriers as loops over the groups, which are several times cheaper than switching stacks.
#pragma once

#include "cpu_backend/layout.h"

namespace llvm {
class Function;
}

namespace zluda::cpu {

/// Whether all that groups wait for are barriers of the whole block, in this function itself.
bool has_only_plain_barriers(const llvm::Function& group);

/// Moves the body of such a function into the empty `entry`, which then runs a whole block.
void loop_over_groups(llvm::Function& group, llvm::Function& entry, unsigned lanes, const Layout& layout);

}  // namespace zluda::cpu
