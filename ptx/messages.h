// The buffer through which kernels print, fail assertions and trap. It is device memory: a header, then records.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "ptx/message_header.h"

namespace zluda::ptx {

struct Messages {
    std::string output;       ///< for stdout
    std::string diagnostics;  ///< failed assertions, for stderr
    bool overflowed = false;
};

/// `records` are the min(used, capacity) bytes after the header. A wild kernel may have damaged them.
Messages decode_messages(const MessageHeader& header, std::span<const std::byte> records);

}  // namespace zluda::ptx
