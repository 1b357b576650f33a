// Lanes that spin in a loop hold up the lanes that have left it, and those may be the ones to end the wait. So a lane
// whose poll has failed is parked: it skips to where the warp next has to be together, and comes back from there once
// the others have had their turn (after ElTantawy and Aamodt, 2016).
#pragma once

namespace llvm {
class DominatorTree;
class Loop;
class LoopInfo;
}  // namespace llvm

namespace zluda::cpu {

/// Returns false, having changed nothing, if there is no such one place. Otherwise the analyses are out of date.
bool park_waiting_lanes(const llvm::Loop& loop, const llvm::DominatorTree& dominators, const llvm::LoopInfo& loops);

}  // namespace zluda::cpu
