#pragma once

namespace zluda::os {

/// For names and advice that differ. Code that calls the system is in posix/ and windows/.
#ifdef _WIN32
inline constexpr bool is_windows = true;
#else
inline constexpr bool is_windows = false;
#endif

}  // namespace zluda::os
