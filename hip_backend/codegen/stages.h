// Divides a scheduled kernel at the barriers that nothing can bypass or repeat. All lanes are together there, so each
// stage can have a state machine of its own, which carries only that stage's values and places. LLVM takes time with
// the product of the two.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Instructions.h>

#include <vector>

namespace zluda::hip {

using Instructions = llvm::SmallSetVector<llvm::Instruction*, 16>;

struct Stage {
    /// The last place before any suspension that all of the stage's lanes pass once. What precedes it stays outside the
    /// machine, where uniform values keep to scalar registers. Null if there is no suspension.
    llvm::Instruction* start = nullptr;
    Instructions suspensions;
    /// Returns, and branches to the barriers that begin other stages.
    llvm::SmallVector<llvm::Instruction*> ends;
};

/// A shared return would be a way round every barrier between the two branches to it.
void separate_returns(llvm::Function& kernel);

/// Returns the stages that have suspensions, or in which some lanes may exit while others go on. If lanes may meet from
/// different branches, `is_divisible` must be false, and the whole kernel is one stage.
std::vector<Stage> divide_into_stages(llvm::Function& kernel, Instructions suspensions, bool is_divisible);

}  // namespace zluda::hip
