// The bugs that `zluda run --check` finds in a program.
#pragma once

#include <cstdint>
#include <string>

namespace zluda {

/// Names a file that a process creates at its first finding, so that the launcher learns of it.
inline constexpr const char* findings_variable = "ZLUDA_CHECK_MARK";
inline constexpr int findings_exit_status = 1;

/// Tells the user, unless one with this `identity` has been told before. Thread-safe.
void report_finding(const std::string& identity, const std::string& text);
uint64_t finding_count();

}  // namespace zluda
