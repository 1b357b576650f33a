// Finds the loops in which a thread may wait for another thread to write memory.
#pragma once

namespace llvm {
class Instruction;
class Loop;
}  // namespace llvm

namespace zluda::ptx {

/// A volatile or atomic read whose result is used, or the primitive `yield`.
bool is_poll(const llvm::Instruction& instruction);

/// Whether the loop polls one place until something changes there. A loop that retries a compare-and-swap, takes
/// tickets or moves through memory ends without anybody's help, and does not wait.
bool waits_for_memory(const llvm::Loop& loop);

}  // namespace zluda::ptx
