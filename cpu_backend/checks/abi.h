// What code that was compiled for `zluda run --check` and the checkers agree on.
#pragma once

#include <cstdint>

#include "cpu_backend/abi.h"

namespace zluda::cpu::checks {

/// An instruction that is watched. It is a constant in the code object.
struct Site {
    enum Flag : uint32_t {
        reads = 1,
        writes = 2,
        strong = 4,       ///< atomic or volatile: two such accesses do not race
        releases = 8,     ///< it publishes the thread's earlier accesses
        has_value = 16,   ///< the value that it stores is passed on
        aligned = 32,     ///< a barrier that all threads must reach at this instruction
        is_written = 64,  ///< local memory that is not the program's own
    };

    const char* place;  ///< "file:line", and the calls through which it was inlined
    uint32_t flags, bytes, alignment;
    uint16_t space;   ///< from ptx::space
    uint16_t window;  ///< in Shortcuts
    /// A range of numbers in the tree of post-dominators, which holds those of all sites that must lead to this one.
    /// It is empty for an access in a loop that has a barrier.
    uint32_t first, end;
};

/// A code object lists them in order, under the kernel's name plus `variables_suffix`. The last, with an empty name, is
/// the dynamic shared memory.
struct SharedVariable {
    const char* name;
    uint32_t offset, bytes;
};

inline constexpr const char* variables_suffix = ".shared";
/// With the gaps between variables.
inline constexpr uint32_t max_shared_extent = ptx::max_shared_bytes + (32 << 10);

/// What lets generated code do without a call, nearly always.
struct Shortcuts {
    /// Memory that a site has used before. An aligned access inside it is valid.
    struct Window {
        uint64_t start = UINT64_MAX, last = 0;
        /// The byte at `offset` has been written if `written[offset & mask]` is not 0.
        char* written = nullptr;
        uint64_t mask = 0;

        bool holds(uint64_t address, uint64_t bytes) const { return address >= start && address + (bytes - 1) <= last; }
    };
    /// Sites share windows, but only within a kind: those of shared memory, those of local memory, and the others.
    static constexpr uint32_t windows_of_kind = 128, shared_windows = 0, local_windows = 128, other_windows = 256;
    static constexpr uint32_t longest_access = 32;
    static constexpr uint64_t time_step = 64;

    Window windows[3 * windows_of_kind];
    const Site* latest_barrier = nullptr;                      ///< a thread that comes to the same one need not say so
    uint32_t releases = 0;                                     ///< of barriers
    const Site* last_access[ptx::max_block_threads] = {};      ///< since the thread's last barrier
    const Site* shuffled_origin[ptx::max_block_threads] = {};  ///< of the result of the thread's last shuffle
    /// A read of a word of shared memory adds nothing to its history if its stamp is `time`, or is that plus 1 plus
    /// the reader's warp.
    uint64_t time = 0, stamps[max_shared_extent / 4 + 1] = {};
};

/// What the Block is in fact. The pointer is null unless kernels are being checked.
struct WatchedBlock : Block {
    Shortcuts* shortcuts;
};
inline constexpr size_t shortcuts_offset = sizeof(Block);

/// Each takes the Block, the thread and a Site, and then up to three 64-bit numbers. A value's *origin* is the Site at
/// which it was read from unwritten memory, or 0.
namespace service {
inline constexpr const char* access = "zluda_check_access";  ///< (address, value, its origin): the origin of a load
/// (offset): for a plain and valid access to whole words of shared memory. If they return 0, `access` must be called.
inline constexpr const char* read_words = "zluda_check_read_words";
inline constexpr const char* write_words = "zluda_check_write_words";
inline constexpr const char* use = "zluda_check_use";      ///< (origin): such a value has an effect
inline constexpr const char* local = "zluda_check_local";  ///< (address, bytes): a variable begins
inline constexpr const char* heap = "zluda_check_heap";    ///< (address, bytes): after malloc
inline constexpr const char* free = "zluda_check_free";    ///< (address): before free
inline constexpr const char* fence = "zluda_check_fence";
inline constexpr const char* barrier = "zluda_check_barrier";  ///< (number, threads): before one
/// After a barrier whose release has not been counted, because the code takes turns with no scheduler.
inline constexpr const char* released = "zluda_check_released";
/// Before a warp's shuffle, vote or barrier: (members, a shuffle's source lane, the origin of its value).
inline constexpr const char* meeting = "zluda_check_meeting";
}  // namespace service

}  // namespace zluda::cpu::checks
