// Finds the loops in which a thread may wait for another thread to write memory.
#pragma once

#include <vector>

#include "ptx/passes/calls.h"

namespace llvm {
class BasicBlock;
class Loop;
}  // namespace llvm

namespace zluda::ptx {

/// A volatile or atomic read whose result is used, or the primitive `yield`.
bool is_poll(const llvm::Instruction& instruction);
/// A large function of the device library, such as printf. It finishes without help from its own block.
bool is_library_routine(const llvm::Function& function);
/// A poll outside those.
bool is_programs_poll(const llvm::Instruction& instruction);

/// Whether the loop polls one place until something changes there. A loop that retries a compare-and-swap, takes
/// tickets or moves through memory ends without anybody's help, and does not wait.
bool waits_for_memory(const llvm::Loop& loop);

/// A cycle, natural or not, that polls.
struct PollingLoop {
    llvm::BasicBlock *latch, *header;
    bool waits;         ///< as far as can be told
    bool gathers_warp;  ///< it holds a meeting of the whole warp
};
std::vector<PollingLoop> find_polling_loops(llvm::Function& function);

/// Calls the primitive `yield` on the loop's back edge.
void insert_yield(const PollingLoop& loop);

}  // namespace zluda::ptx
