// One launch: shares its blocks out in order, so that a block which looks back finds its predecessors started.
#pragma once

#include <optional>
#include <vector>

#include "cpu_backend/runtime/kernel.h"
#include "cpu_backend/runtime/spin.h"
#include "cpu_backend/runtime/thread_pool.h"

namespace zluda::cpu {

struct GridLaunch {
    /// Aligned as the widest parameter may be.
    struct alignas(64) Line {
        std::byte bytes[64];
    };

    const Kernel* kernel;
    ptx::HiddenArguments hidden;
    std::vector<Line> parameters;
    uint64_t stack_bytes, dynamic_shared_bytes;
    bool cooperative;
};

struct BlockRange {
    uint64_t first, count;
};

class Grid final : public SharedWork {
public:
    Grid(const GridLaunch& launch, ThreadPool& pool, int priority);
    /// Returns when all blocks have run, or throws the first fault.
    void run();

    const GridLaunch& launch() const { return launch_; }
    BlockRange take_blocks();
    /// A block can do nothing but wait for another. Returns false if the launch has ended. `last_period` is the
    /// calling thread's own, and starts as 0.
    bool stall(uint64_t& last_period);
    void abort() { ended_ = true; }
    void fail(const Error& error);

private:
    void take_part(uint32_t participant) noexcept override;
    void invite_helpers();
    void add_thread_if_all_wait(uint64_t& last_period);

    const GridLaunch& launch_;
    ThreadPool& pool_;
    const uint64_t blocks_;
    uint64_t largest_share_ = 1;
    const Clock::time_point start_ = Clock::now();
    std::atomic<bool> ended_ = false, has_invited_ = false;
    std::mutex mutex_;
    std::optional<Error> fault_;
    std::atomic<uint32_t> running_ = 0;
    // A period ends when a block starts or a thread is added.
    uint64_t period_ = 0, taken_at_period_start_ = 0;
    Clock::time_point period_start_;
    uint32_t stalled_ = 0;
    alignas(64) std::atomic<uint64_t> taken_ = 0;
};

}  // namespace zluda::cpu
