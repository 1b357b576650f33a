// Some of LLVM's passes for AMDGPU take time with the square of a block's or a function's length. Unrolled hashes and
// matrix products have blocks of tens of thousands of instructions, which would take them minutes.
#pragma once

#include <string>

namespace llvm {
class Module;
}

namespace zluda::hip {

/// Their names, each after a comma.
std::string passes_too_slow_for(const llvm::Module& module);

/// Lets the instruction scheduler take a long block in parts.
void divide_long_blocks(llvm::Module& module);

}  // namespace zluda::hip
