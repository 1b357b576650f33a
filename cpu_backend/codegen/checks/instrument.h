// Code for `zluda run --check` and `--debug`. Both work on the scalar path, before any optimisation can make use of
// the bug that is being looked for.
#pragma once

#include "ptx/lower/lower.h"

namespace zluda::cpu::checks {

/// As ptx::lower, with the variables apart and the table of the shared ones.
ptx::LoweredKernel lower(llvm::LLVMContext& context, std::string_view source);

/// Marks the branches, shuffles and variables that are the program's own. It precedes the inlining of the device
/// library.
void mark_program(llvm::Module& module);

/// Adds the calls of checks/abi.h. `follows_values` also tracks what is computed from unwritten memory.
void instrument(llvm::Module& module, bool follows_values);

/// Gives each function the variables threadIdx, blockIdx, blockDim and gridDim, and keeps its lines in order.
void prepare_for_debugger(llvm::Module& module);

}  // namespace zluda::cpu::checks
