#pragma once

#include <cstdint>

#include "support/format.h"

namespace zluda {

/// "1 kernel", "2 kernels". `plural` is for a noun that does not just take an s.
inline std::string counted(uint64_t count, std::string_view noun, std::string_view plural = {}) {
    return count == 1 || plural.empty() ? format("{} {}{}", count, noun, count == 1 ? "" : "s")
                                        : format("{} {}", count, plural);
}

}  // namespace zluda
