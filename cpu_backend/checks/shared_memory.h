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

    explicit SharedHistory(Shortcuts& shortcuts) : shortcuts_(shortcuts) {}

    void begin_block(uint32_t bytes);
    /// `keeps_value`: it writes what the memory holds already.
    Outcome access(uint32_t thread, const Site& site, uint32_t offset, bool keeps_value, bool is_defined);

    /// The same for a plain access to a whole word, with a defined value, if a barrier of the block lies between it and
    /// all that could race with it. Else returns false.
    bool read_quickly(uint32_t thread, const Site& site, uint32_t word);
    bool write_quickly(uint32_t thread, const Site& site, uint32_t word);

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

    /// Two readers are kept, from two warps if there are such, so that a writer who is ordered after one meets the
    /// other.
    struct alignas(64) Cell {
        Access write, read, other_read;
        uint64_t has_many_writers : 1 = 0;
        uint64_t split_at : 63 = 0;  ///< of a word: the block in which its bytes got cells of their own
    };

    uint64_t advance();
    bool is_plainly_ordered(const Access& earlier, uint32_t thread) const {
        return earlier.time < last_full_barrier_ || earlier.thread == thread;
    }
    bool is_ordered(const Access& earlier, uint32_t thread) const;
    void visit(Cell& cell, const Access& current, bool keeps_value, Outcome& outcome) const;

    Shortcuts& shortcuts_;
    uint64_t now_ = 0, block_start_ = 0, last_full_barrier_ = 0, last_release_ = 0;
    std::vector<Cell> words_, bytes_;
    std::array<Clock, warps> warp_clocks_{};
    std::array<Clock, ptx::max_block_threads> lane_clocks_{};
    std::array<Clock, 16> barrier_clocks_{};
    Clock released_{};
};

[[gnu::always_inline]] inline bool SharedHistory::read_quickly(uint32_t thread, const Site& site, uint32_t word) {
    Cell& cell = words_[word];
    if (cell.split_at == block_start_ || cell.write.time < block_start_ || !cell.write.is_defined ||
        !is_plainly_ordered(cell.write, thread))
        return false;
    if (!is_plainly_ordered(cell.read, thread)) {
        // With a meeting in between, the earlier readers may be ordered after all.
        if (cell.read.time != now_ || cell.read.is_strong) return false;
        const uint32_t warp = thread / ptx::warp_size;
        if (cell.read.thread / ptx::warp_size != warp || cell.other_read.time < last_full_barrier_ ||
            cell.other_read.thread / ptx::warp_size == warp)
            cell.other_read = cell.read;
        // Two readers are on record, so more of the same moment tell nothing new, unless theirs is the second warp.
        if (cell.write.time < last_full_barrier_ && cell.other_read.time == now_)
            shortcuts_.stamps[word] =
                shortcuts_.time + (cell.other_read.thread / ptx::warp_size == warp ? 1 + warp : 0);
    }
    cell.read = {now_, thread, false, true, &site};
    return true;
}

[[gnu::always_inline]] inline bool SharedHistory::write_quickly(uint32_t thread, const Site& site, uint32_t word) {
    Cell& cell = words_[word];
    if (cell.split_at == block_start_ || cell.has_many_writers || !is_plainly_ordered(cell.write, thread) ||
        !is_plainly_ordered(cell.read, thread) || !is_plainly_ordered(cell.other_read, thread))
        return false;
    cell.write = {now_, thread, false, true, &site};
    shortcuts_.stamps[word] = 0;
    return true;
}

}  // namespace zluda::cpu::checks
