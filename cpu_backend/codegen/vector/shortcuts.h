// Functions of the device library for which the processor has vector instructions that LLVM would not find.
#pragma once

#include "cpu_backend/codegen/host.h"
#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {

/// Keeps them from being inlined, until a path has been chosen. `zeroes_inputs` is the mode of flushing.h.
void keep_shortcuts(llvm::Module& module, const Host& host, bool zeroes_inputs);
/// Makes the calls of those that were kept wait for `emit_shortcut`.
void mark_shortcuts(llvm::Module& module);
/// Undoes that in the functions that have not been inlined into the kernel, which run one lane at a time.
void unmark_shortcuts_outside(llvm::Function& kernel);
bool is_shortcut(const llvm::Instruction& instruction);
Parts emit_shortcut(Lanes& lanes, llvm::CallInst& call);

}  // namespace zluda::cpu
