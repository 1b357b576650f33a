// Gives a kernel CUDA's independent threads on a GPU whose warps run in lockstep and whose barrier is only one, for
// all threads at once.
//
// The kernel becomes a loop of rounds. In each, every thread that can runs on to its next barrier, yield or exit, and
// keeps its place and its values in registers. Then all threads, the exited ones too, settle who goes on
// (ptx/library/rounds.cpp).
#pragma once

#include "ptx/passes/cooperation.h"

namespace zluda::ptx {

/// What remains of the kernel's barriers is one `barrier(0, 0)` that all threads reach together; `yield`, `exit` and
/// `abort` are gone from it. Warp operations wait their turn too where `cooperation` shows the need.
///
/// Blocks must be launched with whole warps: `thread_index` then exceeds what `block_size` says in the added threads,
/// which do nothing else. The module gains a shared variable of 256 bytes, and needs link_device_library again.
void run_in_rounds(llvm::Function& kernel, const Cooperation& cooperation);

/// All lanes of a warp execute the same matrix product, so once they have met before one, they stay together to the end
/// of its basic block. This records that, before inlining, and spares `run_in_rounds` a place to wait at each of the
/// shuffles.
void note_matrix_products(llvm::Module& module);

}  // namespace zluda::ptx
