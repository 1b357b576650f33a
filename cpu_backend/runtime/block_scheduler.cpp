// Barriers and warp operations between the fibers of a block.
#include <bit>
#include <utility>

#include "cpu_backend/checks/checker.h"
#include "cpu_backend/runtime/block_runner.h"
#include "cpu_backend/runtime/grid.h"
#include "support/bits.h"

namespace zluda::cpu {
namespace {

using ptx::warp_size;

constexpr uint32_t bit(uint32_t index) { return 1U << index; }
constexpr uint32_t lowest_bits(uint32_t count) { return count >= 32 ? ~0U : bit(count) - 1; }

template <typename Visit>
void each_bit(uint32_t mask, Visit visit) {
    for (; mask; mask &= mask - 1) visit(static_cast<uint32_t>(std::countr_zero(mask)));
}

template <typename Visit>
void each_bit_downwards(uint32_t mask, Visit visit) {
    while (mask) {
        const uint32_t index = std::bit_width(mask) - 1;
        visit(index);
        mask ^= bit(index);
    }
}

/// After this many yields for each fiber, a block probably waits for another block.
constexpr uint32_t yields_before_stall = 64;

}  // namespace

void BlockRunner::run_fibers() {
    const auto start = [](void* argument) {
        auto& runner = *static_cast<BlockRunner*>(argument);
        runner.entry_(&runner, runner.current_, runner.current_ + 1);
        runner.exit();
    };
    for (uint32_t fiber = 0; fiber < groups_; ++fiber) {
        fibers_[fiber] = start_fiber(stacks + (fiber + 1) * group_stack_bytes_, start, this);
        ready_[fiber] = fiber;
    }
    const uint32_t warps = is_scalar_ ? divide_up(groups_, warp_size) : groups_;
    if (is_scalar_) {
        for (uint32_t warp = 0; warp < warps; ++warp) warps_[warp] = {.live = lowest_bits(groups_ - warp * warp_size)};
    }
    live_warps_ = lowest_bits(warps);
    each_bit(std::exchange(open_barriers_, 0), [this](uint32_t number) { barriers_[number] = {}; });
    current_ = yields_ = 0;
    ready_begin_ = 1;
    ready_end_ = groups_;
    zluda_switch_fiber(&between_blocks_, fibers_[0]);
}

/// Runs other fibers until this one has been made ready.
inline void BlockRunner::suspend() {
    if (is_scalar_ && warps_[current_ / warp_size].gathering) release_gathering(current_ / warp_size);
    if (ready_begin_ == ready_end_) [[unlikely]] {
        break_deadlock();
    }
    const uint32_t previous = std::exchange(current_, ready_[ready_begin_++ % ready_.size()]);
    if (current_ != previous) zluda_switch_fiber(&fibers_[previous], fibers_[current_]);
}

/// Programs name lanes in a mask that never come. Hardware often lets them pass, and so does the vector path.
void BlockRunner::break_deadlock() {
    if (!is_scalar_) stop(Stop::deadlock);
    each_bit(live_warps_, [this](uint32_t warp) {
        uint32_t stranded = 0;
        each_bit(warps_[warp].meeting, [&](uint32_t lane) {
            if (offers_[warp * warp_size + lane].meeting != Meeting::barrier) stranded |= bit(lane);
        });
        if (!stranded) return;
        if (checker_) {
            const uint32_t thread = warp * warp_size + std::countr_zero(stranded);
            checker_->strand(thread, offers_[thread].members & warps_[warp].live & ~stranded);
        }
        conclude_meeting(warp, stranded);
    });
    if (ready_begin_ == ready_end_) stop(Stop::deadlock);
}

void BlockRunner::exit() {
    const uint32_t warp = is_scalar_ ? current_ / warp_size : current_;
    if (is_scalar_) {
        if (checker_) checker_->exit(current_);
        Warp& lanes = warps_[warp];
        lanes.live &= ~bit(current_ % warp_size);
        each_bit(lanes.meeting, [&](uint32_t lane) {
            if (lanes.meeting & bit(lane)) try_meeting(warp, lane);
        });
    }
    if (!is_scalar_ || !warps_[warp].live) {
        live_warps_ &= ~bit(warp);
        if (!live_warps_) zluda_switch_fiber(&fibers_[current_], between_blocks_);
        each_bit(open_barriers_, [this](uint32_t number) {
            Barrier& barrier = barriers_[number];
            if (barrier.waiting && !(live_warps_ & ~barrier.arrived)) release_barrier(barrier);
        });
    }
    suspend();
    __builtin_unreachable();
}

void BlockRunner::yield() {
    if (++yields_ >= yields_before_stall * groups_) {
        yields_ = 0;
        if (!grid_->stall(stall_period_)) stop(Stop::none);
    }
    make_ready(current_);
    if (!is_scalar_) return suspend();
    uint32_t& yielded = warps_[current_ / warp_size].yielded;
    yielded |= bit(current_ % warp_size);
    suspend();
    yielded &= ~bit(current_ % warp_size);
}

inline void BlockRunner::arrive(uint32_t warp, uint32_t number, uint32_t threads, uint32_t truths, bool waits) {
    number %= barriers_.size();
    Barrier& barrier = barriers_[number];
    open_barriers_ |= bit(number);
    if (checker_) checker_->arrive(number, warp);
    barrier.arrivals += warp_size;
    barrier.arrived |= bit(warp);
    barrier.waiting |= uint32_t{waits} << warp;
    barrier.truths += truths;
    const bool has_count = threads && barrier.arrivals >= threads;
    const bool has_everyone = barrier.waiting && !(live_warps_ & ~barrier.arrived);
    if (has_count || has_everyone) release_barrier(barrier);
}

void BlockRunner::release_barrier(Barrier& barrier) {
    if (checker_) checker_->release_barrier(&barrier - barriers_.data(), barrier.waiting, live_warps_);
    const auto wake = [&](uint32_t fiber) {
        results_[fiber] = barrier.truths;
        make_ready(fiber);
    };
    each_bit(barrier.waiting, [&](uint32_t warp) {
        if (!is_scalar_) return wake(warp);
        each_bit(std::exchange(warps_[warp].at_barrier, 0), [&](uint32_t lane) { wake(warp * warp_size + lane); });
    });
    barrier = {};
}

uint32_t BlockRunner::barrier(uint32_t number, uint32_t threads, uint32_t truths, bool waits) {
    if (is_scalar_) {
        Warp& warp = warps_[current_ / warp_size];
        warp.barrier_number = number;
        warp.barrier_threads = threads;
        warp.barrier_waits = waits;
        return meet({~0U, truths, 0, Meeting::barrier});
    }
    arrive(current_, number, threads, truths, waits);
    if (waits) suspend();
    return results_[current_];
}

uint32_t BlockRunner::shuffle(uint32_t members, uint32_t value, uint32_t source) {
    return meet({members, value, source % warp_size, Meeting::shuffle});
}

uint32_t BlockRunner::ballot(uint32_t members, uint32_t truth) { return meet({members, truth, 0, Meeting::ballot}); }

inline uint32_t BlockRunner::meet(const Offer& offer) {
    const uint32_t warp = current_ / warp_size, lane = current_ % warp_size;
    offers_[current_] = offer;
    Warp& lanes = warps_[warp];
    lanes.meeting |= bit(lane);
    if (!(offer.members & lanes.live & ~lanes.meeting)) try_meeting(warp, lane);
    suspend();
    return results_[current_];
}

bool BlockRunner::try_meeting(uint32_t warp, uint32_t lane) {
    const Offer* offers = &offers_[warp * warp_size];
    const Offer& own = offers[lane];
    const uint32_t expected = (own.members | bit(lane)) & warps_[warp].live;
    if (expected & ~warps_[warp].meeting) return false;
    bool agree = true;
    each_bit(expected, [&](uint32_t other) {
        agree &= offers[other].members == own.members && offers[other].meeting == own.meeting;
    });
    if (agree) conclude_meeting(warp, expected);
    return agree;
}

void BlockRunner::conclude_meeting(uint32_t warp, uint32_t lanes) {
    const uint32_t first = warp * warp_size;
    const Offer* offers = &offers_[first];
    Warp& state = warps_[warp];
    state.meeting &= ~lanes;
    if (checker_) checker_->meet(warp, lanes, state.live);
    uint32_t votes = 0;
    each_bit(lanes, [&](uint32_t lane) { votes |= uint32_t{offers[lane].value != 0} << lane; });

    const bool is_barrier = offers[std::countr_zero(lanes)].meeting == Meeting::barrier;
    if (is_barrier && state.barrier_waits) {
        state.at_barrier = lanes;
    } else {
        // The warp goes on at once, while its stacks are in the cache.
        each_bit_downwards(lanes, [&](uint32_t lane) {
            const Offer& offer = offers[lane];
            results_[first + lane] =
                offer.meeting == Meeting::shuffle ? offers[offer.source].value : votes & offer.members;
            make_next(first + lane);
        });
    }
    if (is_barrier)
        arrive(warp, state.barrier_number, state.barrier_threads, std::popcount(votes), state.barrier_waits);
}

uint32_t BlockRunner::active_lanes(uint32_t place) {
    offers_[current_].source = place;
    warps_[current_ / warp_size].gathering |= bit(current_ % warp_size);
    suspend();
    return results_[current_];
}

/// Once no lane of the warp can move, those at the earliest place count as being there together.
void BlockRunner::release_gathering(uint32_t warp) {
    Warp& state = warps_[warp];
    if (state.live & ~(state.gathering | state.meeting | state.yielded | state.at_barrier)) return;
    const uint32_t first = warp * warp_size;
    uint32_t earliest = ~0U, together = 0;
    each_bit(state.gathering, [&](uint32_t lane) {
        const uint32_t place = offers_[first + lane].source;
        if (place < earliest) together = 0;
        if (place <= earliest) {
            earliest = place;
            together |= bit(lane);
        }
    });
    state.gathering &= ~together;
    each_bit_downwards(together, [&](uint32_t lane) {
        results_[first + lane] = together;
        make_next(first + lane);
    });
}

}  // namespace zluda::cpu
