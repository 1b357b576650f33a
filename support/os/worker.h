#pragma once

#include <span>
#include <string>
#include <string_view>

#include "support/os/descriptor.h"

namespace zluda::os {

/// A helper process that we talk to through its standard input and output, and that ends with its input.
/// The application does not notice it: it is not our child, has its own process group, and inherits no descriptor,
/// preload or signal setting.
class Worker {
public:
    explicit Worker(const std::string& program);

    /// Both return false if the worker has ended.
    bool send(std::string_view bytes);
    bool receive(std::span<char> bytes);

    /// The start of what it wrote to stderr.
    std::string complaints() const;

private:
    Descriptor socket_;
    Descriptor errors_;
};

/// For the worker's side: ends the process, even in the middle of a job, once nobody can read its output.
void exit_when_abandoned();

/// For the worker's side: runs its program again from the start, on the same streams.
[[noreturn]] void restart_worker();

}  // namespace zluda::os
