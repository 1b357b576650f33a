#include <cstdlib>
#include <filesystem>

#include "dumper/tools/tools.h"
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

/// Returns the dump's folder, or nothing if there is to be none.
std::string prepare_dump() {
    const CaptureSettings capture = CaptureSettings::from_environment();
    const char* wanted = std::getenv("ZLUDA_DUMP");
    if (!wanted || !*wanted) {
        if (capture.pattern.empty() && !capture.time_kernels) return "";
        fail(Status::invalid_value, "--capture and --time-kernels need --dump");
    }
    // The program may change its working folder, and may die before it can write a summary.
    std::string folder = std::filesystem::absolute(wanted);
    setenv("ZLUDA_DUMP", folder.c_str(), 1);
    setenv("ZLUDA_DUMP_SUMMARY", "later", 1);
    return folder;
}

void print_summary(const std::string& dump) {
    try {
        std::error_code absent;
        if (!std::filesystem::is_directory(dump, absent))
            return tell_user("there is no dump: no process has written one");
        std::string summary = dumper::summarise(dump, true);
        if (summary.ends_with('\n')) summary.pop_back();
        if (!summary.empty()) tell_user(summary);
    } catch (const std::exception& error) {
        tell_user(error.what());
    }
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
    const std::string dump = prepare_dump();
    prefer_our_libraries();
    try {
        if (!dump.empty()) os::supervise(command, [&] { print_summary(dump); });
        os::become(command);
    } catch (const Error& error) {
        // As a shell does.
        tell_user(error.what());
        return error.status() == Status::not_found ? 127 : 126;
    }
}

}  // namespace zluda::cli
