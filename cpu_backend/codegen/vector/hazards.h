#pragma once

#include "cpu_backend/codegen/vector/schedule.h"

namespace zluda::cpu {

/// Lanes in lockstep cannot wait for each other across branches. Returns why this kernel's might, or null.
const char* find_lockstep_hazard(const Schedule& schedule, const llvm::LoopInfo& loops);

}  // namespace zluda::cpu
