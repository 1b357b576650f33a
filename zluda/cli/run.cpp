#include <cstdlib>
#include <filesystem>

#include "support/error.h"
#include "support/log.h"
#include "support/os/program.h"
#include "zluda/cli/commands.h"
#include "zluda/cli/launcher.h"
#include "zluda/common/installation.h"
#include "zluda/common/settings.h"

namespace zluda::cli {
namespace {

/// Keeps what the user has put there, and adds nothing twice when launchers nest.
void prepend(const char* variable, const std::string& entry, char separator) {
    const char* set = std::getenv(variable);
    const std::string old = set ? set : "";
    if (old == entry || old.starts_with(entry + separator)) return;
    setenv(variable, (old.empty() ? entry : entry + separator + old).c_str(), 1);
}

}  // namespace

void prefer_our_libraries() {
    const std::string folder = library_folder();
    if (!std::filesystem::exists(folder + "/libcuda.so.1")) {
        fail(Status::not_found, "the installation is incomplete: there is no {}/libcuda.so.1", folder);
    }
    if (folder.find_first_of(":;$") != std::string::npos) {
        fail(Status::invalid_value, "the loader cannot search {}, because its name holds ':', ';' or '$'", folder);
    }
    prepend("LD_LIBRARY_PATH", folder, ':');
    prepend("LD_AUDIT", folder + "/libzluda-hooks.so", ':');
    // With it, even an nvcc that is asked only for machine code keeps the PTX.
    prepend("NVCC_APPEND_FLAGS", "-lineinfo", ' ');
}

int run(const std::vector<std::string>& command) {
    Settings::from_environment();
    prefer_our_libraries();
    try {
        os::become(command);
    } catch (const Error& error) {
        // As a shell does.
        tell_user(error.what());
        return error.status() == Status::not_found ? 127 : 126;
    }
}

}  // namespace zluda::cli
