#pragma once

#include <chrono>
#include <thread>

namespace zluda::cpu {

using Clock = std::chrono::steady_clock;

/// Polls for about as long as sleeping and being woken would take, and lets other threads have the core meanwhile.
/// Returns whether the condition came true.
template <typename Condition>
bool spin_until(Condition condition) {
    if (condition()) return true;
    const auto deadline = Clock::now() + std::chrono::microseconds(50);
    do {
        std::this_thread::yield();
        if (condition()) return true;
    } while (Clock::now() < deadline);
    return false;
}

}  // namespace zluda::cpu
