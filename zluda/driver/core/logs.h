#pragma once

#include <string>

namespace zluda::driver {

/// Keeps the message for cuLogsDump*, and hands it to the program's callbacks. The driver's lock must not be held.
void log_error(const std::string& message);
void echo_log_to_stderr();

}  // namespace zluda::driver
