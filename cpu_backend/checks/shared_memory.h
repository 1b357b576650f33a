// The history of a block's shared memory: who has written and read each byte, and which of those accesses are ordered.
//
// Time advances at each synchronisation. A warp knows, for every warp, up to which time that one's accesses are ordered
// before its own; a thread knows the same for the lanes of its warp. Times only grow, so a new block clears nothing.
#pragma once

#include <array>

#include <vector>

#include "cpu_backend/checks/abi.h"
#include "ptx/device_abi.h"

namespace zluda::cpu::checks {

class SharedHistory {
public:
    struct Access {
        uint64_t time : 52 = 0, thread : 10 = 0, is_strong : 1 = 0;
        uint64_t is_defined : 1 = 0;  ///< of a write: its value did not come from unwritten memory
        const Site* site = nullptr;
    };
    struct Outcome {
        bool is_unwritten = true;
        Access rival;  ///< with a site if there is a race
    };

    void begin_block(uint32_t bytes);
    /// `keeps_value`: it writes what the memory holds already.
    Outcome access(uint32_t thread, const Site& site, uint32_t offset, bool keeps_value, bool is_defined);

    /// The same, if it is a plain read of a whole word that was written before the last barrier.
    bool read_quickly(uint32_t thread, const Site& site, uint32_t offset) {
        Cell& cell = words_[offset / 4];
        if (site.flags != Site::reads || site.bytes != 4 || offset % 4 || cell.split_at == block_start_) return false;
        if (cell.write.time < block_start_ || cell.write.time >= last_full_barrier_ || !cell.write.is_defined)
            return false;
        if (cell.read.thread != thread && cell.read.time >= last_full_barrier_) cell.other_read = cell.read;
        cell.read = {now_, thread, false, true, &site};
        return true;
    }

    void meet_in_warp(uint32_t warp, uint32_t lanes, bool is_whole_warp);
    void arrive(uint32_t barrier, uint32_t warp);
    /// These are masks of warps.
    void release_barrier(uint32_t barrier, uint32_t waiting, uint32_t live);
    /// Through memory. All flags and locks count as one, and a thread speaks for its warp, which may hide a race.
    void release(uint32_t thread);
    void acquire(uint32_t thread);

private:
    static constexpr uint32_t warps = ptx::max_block_threads / ptx::warp_size;
    using Clock = std::array<uint64_t, warps>;

    /// Two readers are kept, so that a writer who is one of them still meets the other.
    struct Cell {
        Access write, read, other_read;
        uint64_t has_many_writers : 1 = 0;
        uint64_t split_at : 63 = 0;  ///< of a word: the block in which its bytes got cells of their own
    };

    bool is_ordered(const Access& earlier, uint32_t thread) const;
    void visit(Cell& cell, const Access& current, bool keeps_value, Outcome& outcome) const;

    uint64_t now_ = 0, block_start_ = 0, last_full_barrier_ = 0, last_release_ = 0;
    std::vector<Cell> words_, bytes_;
    std::array<Clock, warps> warp_clocks_{};
    std::array<Clock, ptx::max_block_threads> lane_clocks_{};
    std::array<Clock, 16> barrier_clocks_{};
    Clock released_{};
};

}  // namespace zluda::cpu::checks
