#include "cpu_backend/runtime/grid.h"

#include <algorithm>
#include <utility>

#include "cpu_backend/runtime/block_runner.h"

namespace zluda::cpu {
namespace {

using namespace std::chrono_literals;

/// Less work than this is over before another thread could wake.
constexpr auto worth_sharing = 15us;
/// When no block has started for this long and all are waiting, they may be waiting for one that has no thread yet.
constexpr auto patience = 5ms;
/// With more threads than cores, those that wait leave the cores to the others.
constexpr auto nap = 50us;

/// Made beforehand, since copying it takes no memory.
const Error& no_memory = *new Error(Status::out_of_memory, "there is no memory to run a kernel");

uint64_t product(const unsigned (&size)[3]) { return uint64_t{size[0]} * size[1] * size[2]; }

}  // namespace

Grid::Grid(const GridLaunch& launch, ThreadPool& pool, int priority)
    : SharedWork(priority), launch_(launch), pool_(pool), blocks_(product(launch.hidden.grid)) {
    if (!launch.kernel->descriptor().polls && !launch.cooperative) {
        largest_share_ = std::clamp<uint64_t>(blocks_ / (pool.width() * uint64_t{16}), 1, 1024);
    }
}

void Grid::run() {
    const float threads = static_cast<float>(blocks_) * static_cast<float>(product(launch_.hidden.block));
    std::atomic<float>& cost = launch_.kernel->nanoseconds_per_thread;
    if (launch_.cooperative) {
        has_invited_ = true;
        pool_.insist(*this, blocks_ - 1);
    } else if (std::chrono::duration<float, std::nano>(threads * cost) > worth_sharing) {
        invite_helpers();
    }
    take_part(0);
    if (has_invited_) pool_.finish(*this);
    cost = std::chrono::duration<float, std::nano>(Clock::now() - start_).count() / threads;
    if (fault_) throw Error(*fault_);
}

void Grid::invite_helpers() {
    if (blocks_ > 1 && !has_invited_.exchange(true))
        pool_.invite(*this, std::min<uint64_t>(blocks_ - 1, pool_.width()));
}

void Grid::take_part(uint32_t participant) noexcept {
    ++running_;
    try {
        BlockRunner::of_this_thread().run(*this, participant);
    } catch (const Error& error) {
        fail(error);
    } catch (const std::bad_alloc&) {
        fail(no_memory);
    }
    --running_;
}

BlockRange Grid::take_blocks() {
    const uint64_t seen = taken_.load(std::memory_order_relaxed);
    if (ended_ || seen >= blocks_) return {0, 0};
    if (!has_invited_ && seen > 0 && Clock::now() - start_ > worth_sharing) invite_helpers();
    // Shares shrink towards the end, so that the threads finish together.
    const uint64_t share = std::clamp<uint64_t>((blocks_ - seen) / (pool_.width() * uint64_t{2}), 1, largest_share_);
    const uint64_t first = taken_.fetch_add(share, std::memory_order_relaxed);
    return {first, first < blocks_ ? std::min(share, blocks_ - first) : 0};
}

void Grid::add_thread_if_all_wait(uint64_t& last_period) {
    const std::lock_guard lock(mutex_);
    const auto now = Clock::now();
    const uint64_t taken = taken_;
    // A block that works, or has lost its core, does not come here. More threads would only take its time.
    const bool is_stuck = taken == taken_at_period_start_ && stalled_ >= running_ && now - period_start_ > patience;
    if (is_stuck || taken != taken_at_period_start_) {
        ++period_;
        period_start_ = now;
        taken_at_period_start_ = taken;
        stalled_ = 0;
    }
    if (std::exchange(last_period, period_) != period_) ++stalled_;
    if (!is_stuck) return;
    has_invited_ = true;
    pool_.insist(*this, 1);
}

bool Grid::stall(uint64_t& last_period) {
    if (taken_ < blocks_ && launch_.kernel->descriptor().polls) add_thread_if_all_wait(last_period);
    if (running_ > pool_.width()) {
        std::this_thread::sleep_for(nap);
    } else {
        std::this_thread::yield();
    }
    return !ended_;
}

void Grid::fail(const Error& error) {
    const std::lock_guard lock(mutex_);
    if (!fault_) fault_ = error;
    ended_ = true;
}

}  // namespace zluda::cpu
