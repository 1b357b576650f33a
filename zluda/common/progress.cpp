#include "zluda/common/progress.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "support/format.h"
#include "support/os/process.h"

namespace zluda {
namespace {

constexpr const char* clear_line = "\r\x1b[K";

/// Short enough not to wrap, since only the last line can be cleared.
std::string one_line(const std::string& text) {
    constexpr size_t limit = 62;
    std::string line = printable(text.size() > limit ? text.substr(0, limit - 3) + "..." : text);
    std::replace(line.begin(), line.end(), '\n', ' ');
    return line;
}

}  // namespace

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
    if (os::stderr_is_terminal()) thread_ = os::start_quiet_thread([this] { show(); });
}

Progress::~Progress() {
    if (!thread_.joinable()) return;
    {
        const std::lock_guard lock(mutex_);
        finished_ = true;
    }
    finishing_.notify_one();
    thread_.join();
}

void Progress::change(std::string activity) {
    const std::lock_guard lock(mutex_);
    activity_ = std::move(activity);
}

void Progress::show() {
    const auto start = std::chrono::steady_clock::now();
    std::unique_lock lock(mutex_);
    int seconds = 2;
    while (!finishing_.wait_until(lock, start + std::chrono::seconds(seconds), [this] { return finished_; })) {
        std::fputs(format("{}zluda: {} ({} s)", clear_line, one_line(activity_), seconds++).c_str(), stderr);
    }
    if (seconds > 2) std::fputs(clear_line, stderr);
}

}  // namespace zluda
