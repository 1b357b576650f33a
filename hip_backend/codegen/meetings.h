// Where threads meet, and whether the lanes of a wave can get there in lockstep.
#pragma once

#include "hip_backend/codegen/job.h"
#include "hip_backend/library/request.h"

namespace zluda::hip {

/// What the instruction waits for: `none` unless it is a warp operation, a barrier or a yield.
Request request_of(const llvm::Instruction& instruction);
inline bool is_barrier(Request request) { return request == Request::barrier || request == Request::barrier_count; }
/// A barrier for the block, or the start of the library's code for a named one that waits.
bool begins_barrier(const llvm::Instruction& instruction);
/// Whether every thread of the warp that has not exited takes part.
bool takes_whole_warp(const llvm::Instruction& meeting);
/// The library's tensor-core operations, which the whole warp reaches at one place. They stay calls until scheduling.
bool is_matrix_call(const llvm::Instruction& instruction);

/// Inlines what meets or polls into the kernel.
void inline_meetings(Job& job);
/// `inline_meetings` keeps some functions of the library as calls, until this lets them be inlined.
void set_opaque_inlined(Job& job, bool inlined);

/// Puts a yield on each way round a loop that waits for memory. Returns whether, in the kernel, a lane may wait
/// for another of its wave.
bool insert_yields(Job& job);

/// The blocks at whose end the lanes of a warp, or else of a wave, may part.
llvm::SmallPtrSet<const llvm::BasicBlock*, 16> divergent_branches(const Job& job, bool within_warp);

/// Whether lanes that have branched apart may have to meet from different places in the kernel.
bool meets_across_branches(const Job& job);

/// The place for an instruction that runs whenever this edge is taken.
llvm::Instruction* place_on_edge(llvm::BasicBlock* from, llvm::BasicBlock* to);

/// Keeps LLVM from copying the block for each of the paths that join in it. It costs no instruction.
void keep_joined(const Job& job, llvm::IRBuilder<>& builder);
/// Gives a loop that holds a meeting one way round, and keeps it. With two, LLVM may share the end of one with the code
/// before the loop. That makes an outer loop, in which some lanes wait while the others go to the meeting alone.
void join_before_next_turns(const Job& job);
/// What lanes write just before they exit happens before the others pass their next barrier. Returns false
/// if that takes scheduling every lane on its own.
bool order_last_writes(const Job& job);

}  // namespace zluda::hip
