// The answer to the CUDA runtime's start-up check. docs/startup-check.md describes it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace zluda::driver {

using Block = std::array<uint8_t, 16>;

/// The hash of RFC 1319.
Block md2(std::string_view text);

Block startup_answer(uint32_t runtime_version, std::string_view message);

}  // namespace zluda::driver
