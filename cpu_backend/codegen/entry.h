// The Entry of abi.h, around the function that runs one group.
#pragma once

#include <string>

#include "cpu_backend/abi.h"
#include "cpu_backend/layout.h"

namespace llvm {
class Function;
}

namespace zluda::cpu {

/// Calls the function for one group after another, or once if it suspends.
void add_entry(llvm::Function& group, const Descriptor& descriptor, const std::string& name);

/// For a function with only plain barriers. This entry always runs the whole block.
void add_entry_with_barriers(llvm::Function& group, unsigned lanes, const Layout& layout, const std::string& name);

}  // namespace zluda::cpu
