#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

namespace zluda::os {

/// A helper process that we talk to through its standard input and output, and that ends with its input.
/// The application does not notice it: it is not our child, has its own process group, and inherits no descriptor,
/// preload or signal setting.
class Worker {
public:
    explicit Worker(const std::string& program);
    ~Worker();

    /// Both return how many bytes have moved, which is 0 if `patience` ran out, or nothing if the worker has ended.
    std::optional<size_t> send_some(const char* bytes, size_t size, std::chrono::milliseconds patience) {
        return move_some(const_cast<char*>(bytes), size, true, patience);
    }
    std::optional<size_t> receive_some(char* bytes, size_t size, std::chrono::milliseconds patience) {
        return move_some(bytes, size, false, patience);
    }
    /// For one that has just failed to answer, and so is known to be alive.
    void kill();

    /// The start of what it wrote to stderr.
    std::string complaints() const;

private:
    std::optional<size_t> move_some(char* bytes, size_t size, bool sends, std::chrono::milliseconds patience);

    struct State;
    std::unique_ptr<State> state_;
};

/// For the worker's side: ends the process, even in the middle of a job, once nobody can read its output.
void exit_when_abandoned();

/// For the worker's side: the next job finds its program started afresh.
[[noreturn]] void restart_worker();

}  // namespace zluda::os
