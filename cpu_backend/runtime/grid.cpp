#include "cpu_backend/runtime/grid.h"

#include <algorithm>

#include "cpu_backend/runtime/block_runner.h"

namespace zluda::cpu {
namespace {

using namespace std::chrono_literals;

/// Less work than this is over before another thread could wake.
constexpr auto worth_sharing = 15us;
/// When no block has started for this long and one is waiting, it may be waiting for one that has no thread yet.
constexpr auto patience = 5ms;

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
    try {
        BlockRunner::of_this_thread().run(*this, participant);
    } catch (const Error& error) {
        fail(error);
    } catch (const std::bad_alloc&) {
        fail(no_memory);
    }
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

bool Grid::stall() {
    if (const uint64_t taken = taken_; taken < blocks_ && launch_.kernel->descriptor().polls) {
        const std::lock_guard lock(mutex_);
        const auto now = Clock::now();
        if (taken != taken_at_last_stall_) {
            taken_at_last_stall_ = taken;
            last_progress_ = now;
        } else if (now - last_progress_ > patience) {
            last_progress_ = now;
            has_invited_ = true;
            pool_.insist(*this, 1);
        }
    }
    std::this_thread::yield();
    return !ended_;
}

void Grid::fail(const Error& error) {
    const std::lock_guard lock(mutex_);
    if (!fault_) fault_ = error;
    ended_ = true;
}

}  // namespace zluda::cpu
