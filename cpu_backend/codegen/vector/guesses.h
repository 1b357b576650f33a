// An index stops being regular where lanes could have taken different ways: after a loop with an end for each thread,
// or at a clamp. Most groups take one way. So the index gets a regular twin there, one comparison says whether the two
// are equal, and the addresses that follow from it get twins too.
#pragma once

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {

/// Adds the twins to the kernel. Unless the result is empty, the shapes are then out of date.
Guesses guess_addresses(llvm::Function& kernel, Geometry geometry, const Schedule& schedule, const Shapes& shapes);

/// For a call that `is_guess`.
Parts emit_guess(Lanes& lanes, llvm::CallInst& call);

}  // namespace zluda::cpu
