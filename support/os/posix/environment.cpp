#include "support/os/environment.h"

#include <cstdlib>

namespace zluda::os {

std::optional<std::string> find_variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? std::optional<std::string>(value) : std::nullopt;
}

void set_variable(const char* name, const std::optional<std::string>& value) {
    value ? setenv(name, value->c_str(), 1) : unsetenv(name);
}

std::string home_folder() { return variable("HOME"); }

std::string user_cache_folder() {
    if (std::string chosen = variable("XDG_CACHE_HOME"); !chosen.empty()) return chosen;
    return home_folder().empty() ? "" : home_folder() + "/.cache";
}

std::vector<std::string> start_program(int count, char** arguments) { return {arguments, arguments + count}; }

}  // namespace zluda::os
