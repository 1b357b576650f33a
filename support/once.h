#pragma once

#include <atomic>
#include <mutex>

namespace zluda {

/// As std::call_once, for an action that may throw. That one calls it from the C library, and an exception which passes
/// through there ends a process in which we have an unwinder of our own.
class Once {
public:
    template <typename Action>
    void run(Action action) {
        if (is_done_.load(std::memory_order_acquire)) return;
        const std::lock_guard lock(mutex_);
        if (is_done_) return;
        action();
        is_done_ = true;
    }

private:
    std::mutex mutex_;
    std::atomic<bool> is_done_ = false;
};

}  // namespace zluda
