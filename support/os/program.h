// Running other programs, for the command-line tool. Their names are looked up in PATH.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace zluda::os {

/// The programs that this process starts search these folders first. On Windows they also start with `libraries`
/// loaded, which then answer to their names wherever the program looks.
void prefer_libraries(const std::vector<std::string>& folders, const std::vector<std::string>& libraries);

/// Replaces this process. Throws if the program cannot be started.
[[noreturn]] void become(const std::vector<std::string>& command);

/// As `become`, but this process outlives the program to call `afterwards` with its exit status. It then ends by the
/// program's signal, or with the status that `afterwards` returns.
[[noreturn]] void supervise(const std::vector<std::string>& command, const std::function<int(int status)>& afterwards);

/// Hands over what the program writes to stdout and stderr. Returns its exit status, or 128 plus its signal.
int run_and_read(const std::vector<std::string>& command, const std::function<void(std::string_view)>& output);

/// The kernel's name and release, and the architecture.
std::string system_name();

}  // namespace zluda::os
