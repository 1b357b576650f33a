// The Entry of abi.h, around the function that runs one group.
#pragma once

#include <string>

#include "cpu_backend/abi.h"

namespace llvm {
class Function;
}

namespace zluda::cpu {

/// Whether all that groups wait for are barriers of the whole block, in this function itself.
bool has_only_plain_barriers(const llvm::Function& group);

/// Calls the function for one group after another, or once if it suspends.
void add_entry(llvm::Function& group, const Descriptor& descriptor, const std::string& name);

/// For a function with only plain barriers. It becomes a loop that takes every group to its next barrier in turn,
/// which is several times cheaper than switching stacks. A block has at most `max_groups`.
void add_entry_with_barriers(llvm::Function& group, unsigned lanes, unsigned max_groups, const std::string& name);

}  // namespace zluda::cpu
