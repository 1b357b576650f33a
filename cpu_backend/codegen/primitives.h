// The neutral IR's primitives on the CPU.
#pragma once

#include "cpu_backend/layout.h"
#include "ptx/passes/calls.h"

namespace zluda::cpu {

/// Gives every function the Block and the thread's index, and computes from them what a thread knows about itself.
/// What remains are the primitives that involve other threads.
void lower_queries(llvm::Module& module, const Layout& layout, uint32_t parameter_bytes);

/// Whether this call may need other threads to run before it returns, or ends a thread from within a call.
bool needs_scheduler(const llvm::Instruction& instruction);

void turn_exits_into_returns(llvm::Function& kernel);

/// Lets other threads run in every loop that may wait for them. Returns whether one is likely to.
bool insert_yields(llvm::Module& module);

/// Makes legacy code that passes values through volatile shared memory, with no barrier, work one thread at a time.
void imitate_lockstep(llvm::Module& module);

/// Turns the remaining primitives into calls of the runtime, for one thread at a time.
void lower_to_services(llvm::Module& module, bool leaves_barriers);

/// Checks the stack's limit wherever it can grow without bound. Returns whether it can.
bool guard_stacks(llvm::Module& module, unsigned lanes);

/// One host thread runs a whole block, and switches only in calls. So shared memory needs no atomic instructions.
void relax_block_atomics(llvm::Module& module);

}  // namespace zluda::cpu
