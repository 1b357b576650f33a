#pragma once

#include <string_view>

namespace zluda {

/// Writes "zluda: `message`" to stderr in one piece, with control characters made visible.
void tell_user(std::string_view message);

}  // namespace zluda
