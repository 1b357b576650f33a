#pragma once

#include <string_view>

namespace zluda {

/// A shell's pattern: `*`, `?`, `[a-z]`, `[!a-z]`, and a backslash before a character that stands for itself.
bool matches_wildcards(std::string_view pattern, std::string_view text);

}  // namespace zluda
