// Independent thread scheduling, which AMD's waves lack.
//
// The lanes of a wave share one program counter. A lane that spins for a lock held by its neighbour never lets that
// neighbour run, and lanes on two sides of a branch cannot meet. In a kernel where that may happen, each lane gets a
// program counter of its own: at a meeting it records where it is and what it waits for, and goes to the shared place
// of its stage (stages.h), where zluda_hip_meet serves the requests that are complete. Those lanes resume; the others
// pass by again. Between meetings the code runs in lockstep as usual, and other kernels are left as they are.
#pragma once

#include "hip_backend/codegen/job.h"

namespace zluda::hip {

void schedule_lanes(Job& job);

}  // namespace zluda::hip
