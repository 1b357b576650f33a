// What a process is started with. All text is UTF-8, as are paths throughout the project.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace zluda::os {

std::optional<std::string> find_variable(const char* name);
/// Empty if it is not set.
inline std::string variable(const char* name) { return find_variable(name).value_or(""); }
/// For this process and those that it starts. Nothing removes it.
void set_variable(const char* name, const std::optional<std::string>& value);

/// Empty if the user has none.
std::string home_folder();
std::string user_cache_folder();

/// Call it first in `main`: it also sets the standard streams to pass bytes unchanged.
std::vector<std::string> start_program(int count, char** arguments);

}  // namespace zluda::os
