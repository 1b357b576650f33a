// What code that was compiled for `zluda run --check` and the checkers agree on.
#pragma once

#include <cstdint>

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
    uint32_t space;  ///< from ptx::space
    /// A range of numbers in the tree of post-dominators, which holds those of all sites that must lead to this one.
    /// It is empty for an access in a loop that has a barrier.
    uint32_t first, end;
};

/// Each takes the Block, the thread and a Site, and then up to three 64-bit numbers. A value's *origin* is the Site at
/// which it was read from unwritten memory, or 0.
namespace service {
inline constexpr const char* access = "zluda_check_access";  ///< (address, value, its origin): the origin of a load
inline constexpr const char* use = "zluda_check_use";        ///< (origin): such a value has an effect
inline constexpr const char* local = "zluda_check_local";    ///< (address, bytes): a variable begins
inline constexpr const char* heap = "zluda_check_heap";      ///< (address, bytes): after malloc
inline constexpr const char* free = "zluda_check_free";      ///< (address): before free
inline constexpr const char* fence = "zluda_check_fence";
inline constexpr const char* barrier = "zluda_check_barrier";  ///< (number, threads): before one
inline constexpr const char* meeting = "zluda_check_meeting";  ///< (members): before a warp's shuffle, vote or barrier
}  // namespace service

}  // namespace zluda::cpu::checks
