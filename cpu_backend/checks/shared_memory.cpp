#include "cpu_backend/checks/shared_memory.h"

#include <algorithm>

namespace zluda::cpu::checks {
namespace {

using ptx::warp_size;

template <typename Clock>
void merge(Clock& into, const Clock& from) {
    for (size_t index = 0; index < into.size(); ++index) into[index] = std::max(into[index], from[index]);
}

}  // namespace

uint64_t SharedHistory::advance() {
    shortcuts_.time = ++now_ * Shortcuts::time_step;
    return now_;
}

void SharedHistory::begin_block(uint32_t bytes) {
    block_start_ = last_full_barrier_ = advance();
    if (words_.size() <= bytes / 4) words_.resize(bytes / 4 + 1);
}

inline bool SharedHistory::is_ordered(const Access& earlier, uint32_t thread) const {
    if (is_plainly_ordered(earlier, thread)) return true;
    const uint32_t warp = thread / warp_size, other = earlier.thread / warp_size;
    return earlier.time < warp_clocks_[warp][other] ||
           (warp == other && earlier.time < lane_clocks_[thread][earlier.thread % warp_size]);
}

[[gnu::always_inline]] inline void SharedHistory::visit(Cell& cell, const Access& current, bool keeps_value,
                                                        Outcome& outcome) const {
    const auto races = [&](const Access& earlier) {
        return !is_ordered(earlier, current.thread) && !(earlier.is_strong && current.is_strong);
    };
    const bool was_written = cell.write.time >= block_start_;
    if (was_written && cell.write.is_defined) outcome.is_unwritten = false;
    if (!(current.site->flags & Site::writes)) {
        if (!cell.has_many_writers && races(cell.write)) outcome.rival = cell.write;
        const uint32_t warp = current.thread / warp_size;
        const bool keeps_other = cell.read.thread / warp_size == warp && cell.other_read.thread / warp_size != warp &&
                                 !is_ordered(cell.other_read, current.thread);
        if (!keeps_other && !is_ordered(cell.read, current.thread)) cell.other_read = cell.read;
        cell.read = current;
        return;
    }
    // Threads that all store one value, such as a flag, do each other no harm, and each may read it back.
    if (keeps_value && was_written && cell.write.time >= last_full_barrier_) {
        if (cell.write.thread != current.thread) cell.has_many_writers = true;
        cell.write.is_defined = current.is_defined;
        return;
    }
    for (const Access* earlier : {&cell.other_read, &cell.read, &cell.write}) {
        if (races(*earlier)) outcome.rival = *earlier;
    }
    // The atomic operations that follow must still meet a plain write.
    if (current.is_strong && !cell.write.is_strong && cell.write.time >= last_full_barrier_)
        cell.other_read = cell.write;
    cell.write = current;
    cell.has_many_writers = false;
}

SharedHistory::Outcome SharedHistory::access(uint32_t thread, const Site& site, uint32_t offset, bool keeps_value,
                                             bool is_defined) {
    const Access current{now_, thread, (site.flags & Site::strong) != 0, is_defined, &site};
    Outcome outcome;
    for (const uint32_t end = offset + site.bytes; offset < end;) {
        Cell& word = words_[offset / 4];
        if (site.flags & Site::writes) shortcuts_.stamps[offset / 4] = 0;
        if (word.split_at != block_start_) {
            if (offset % 4 == 0 && end - offset >= 4) {
                visit(word, current, keeps_value, outcome);
                offset += 4;
                continue;
            }
            bytes_.resize(4 * words_.size());
            std::fill_n(&bytes_[offset / 4 * 4], 4, word);
            word.split_at = block_start_;
        }
        visit(bytes_[offset++], current, keeps_value, outcome);
    }
    return outcome;
}

void SharedHistory::meet_in_warp(uint32_t warp, uint32_t lanes, bool is_whole_warp) {
    advance();
    if (is_whole_warp) {
        warp_clocks_[warp][warp] = now_;
        return;
    }
    Clock joined{};
    for (uint32_t lane = 0; lane < warp_size; ++lane) {
        if (!(lanes >> lane & 1)) continue;
        merge(joined, lane_clocks_[warp * warp_size + lane]);
        joined[lane] = now_;
    }
    for (uint32_t lane = 0; lane < warp_size; ++lane) {
        if (lanes >> lane & 1) lane_clocks_[warp * warp_size + lane] = joined;
    }
}

void SharedHistory::arrive(uint32_t barrier, uint32_t warp) { merge(barrier_clocks_[barrier], warp_clocks_[warp]); }

void SharedHistory::release_barrier(uint32_t barrier, uint32_t waiting, uint32_t live) {
    if (waiting == live) last_full_barrier_ = advance();
    for (uint32_t warp = 0; waiting != live && warp < warps; ++warp) {
        if (waiting >> warp & 1) merge(warp_clocks_[warp], barrier_clocks_[barrier]);
    }
    barrier_clocks_[barrier] = {};
}

void SharedHistory::release(uint32_t thread) {
    merge(released_, warp_clocks_[thread / warp_size]);
    released_[thread / warp_size] = last_release_ = advance();
}

void SharedHistory::acquire(uint32_t thread) {
    if (last_release_ > last_full_barrier_) merge(warp_clocks_[thread / warp_size], released_);
}

}  // namespace zluda::cpu::checks
