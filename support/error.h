// The one exception type. It never crosses the C boundary: the driver turns its status into a CUDA error.
#pragma once

#include <cstdint>
#include <stdexcept>

#include "support/format.h"

namespace zluda {

enum class Status : uint8_t {
    invalid_value,
    invalid_image,  ///< a damaged container or code object
    no_ptx,
    invalid_ptx,
    not_supported,
    not_found,
    no_device,
    out_of_memory,
    out_of_resources,  ///< a launch that asks for more than the device has
    compiler_failed,
    operating_system,
    // A kernel's faults, which stay with its context.
    illegal_address,
    misaligned_address,
    stack_overflow,
    launch_failed,
    internal,
};

class Error : public std::runtime_error {
public:
    Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
    Status status() const { return status_; }

private:
    Status status_;
};

template <typename... Arguments>
[[noreturn]] void fail(Status status, fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    throw Error(status, format_arguments(pattern, fmt::make_format_args(arguments...)));
}

}  // namespace zluda
