// Where lanes in lockstep would not do what independent threads do.
#pragma once

#include "cpu_backend/codegen/vector/schedule.h"

namespace llvm {
class Instruction;
}

namespace zluda::cpu {

/// One of two meetings that lanes may come to by different branches, to meet each other.
const llvm::Instruction* find_meeting_across_branches(const Schedule& schedule);

/// A loop in which lanes may wait for others of their group, which are held outside it meanwhile.
const llvm::Loop* find_blocking_wait(const Schedule& schedule, const llvm::LoopInfo& loops);

}  // namespace zluda::cpu
