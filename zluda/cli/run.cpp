
#include <filesystem>

#include "dumper/tools/tools.h"
#include "support/error.h"
#include "support/findings.h"
#include "support/log.h"
#include "support/os/environment.h"
#include "support/os/file.h"
#include "support/os/process.h"
#include "support/os/program.h"
#include "zluda/cli/commands.h"
#include "zluda/cli/file_formats.h"
#include "zluda/cli/launcher.h"
#include "zluda/common/installation.h"
#include "zluda/common/settings.h"

namespace zluda::cli {
namespace {

/// Keeps what the user has put there, and adds nothing twice when launchers nest.
void prepend(const char* variable, const std::string& entry, char separator) {
    const std::string old = os::variable(variable);
    if (old == entry || old.starts_with(entry + separator)) return;
    os::set_variable(variable, old.empty() ? entry : entry + separator + old);
}

/// Those that a program needs or is given at its start, as far as that is easily told.
std::string first_libraries(const std::string& program) {
    std::string names = os::variable("LD_PRELOAD");
    try {
        const os::MappedFile file(program);
        for (const std::string& name : read_elf(file.bytes()).libraries) names += " " + name;
    } catch (const Error&) {
        return names;  // It is on the search path, or its start will say what is wrong.
    }
    return names;
}

/// Under LD_AUDIT, glibc sizes the static thread-local storage before it has seen any library, and so jemalloc, for
/// one, does not load. The room comes out of every thread's stack, so it is large only for GCC's sanitizers.
void leave_room_for_thread_locals(const std::string& program) {
    const std::string name = "glibc.rtld.optional_static_tls=";
    if (os::variable("GLIBC_TUNABLES").find(name) != std::string::npos) return;
    const std::string libraries = first_libraries(program);
    const bool needs_much =
        libraries.find("libtsan.so") != std::string::npos || libraries.find("liblsan.so") != std::string::npos;
    prepend("GLIBC_TUNABLES", name + (needs_much ? "1048576" : "4096"), ':');
}

/// Returns the dump's folder, or nothing if there is to be none.
std::string prepare_dump() {
    const CaptureSettings capture = CaptureSettings::from_environment();
    const std::string wanted = os::variable("ZLUDA_DUMP");
    if (wanted.empty()) {
        if (capture.pattern.empty() && !capture.time_kernels) return "";
        fail(Status::invalid_value, "--capture and --time-kernels need --dump");
    }
    // The program may change its working folder, and may die before it can write a summary.
    std::string folder = std::filesystem::absolute(wanted).string();
    os::set_variable("ZLUDA_DUMP", folder);
    os::set_variable("ZLUDA_DUMP_SUMMARY", "later");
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

/// gdb must keep a breakpoint in a kernel that has not been loaded yet.
std::vector<std::string> with_debugger(std::vector<std::string> command) {
    const std::string program = std::filesystem::path(command[0]).stem().string();
    if (program != "gdb" && !program.starts_with("gdb-")) {
        if (!os::stdin_is_terminal() || os::is_being_debugged() || program.starts_with("gdb") ||
            program.starts_with("lldb"))
            return command;
        command.insert(command.begin(), {"gdb", "--quiet", "--args"});
    }
    command.insert(command.begin() + 1, {"-iex", "set breakpoint pending on", "-iex", "set print frame-arguments all"});
    return command;
}

/// Any of the program's processes may have a finding.
[[noreturn]] void run_checked(const std::vector<std::string>& command, const std::string& dump) {
    std::optional<os::TemporaryFolder> folder(std::in_place);
    const std::string mark = folder->path() + "/found";
    os::set_variable(findings_variable, mark);
    os::supervise(command, [&](int status) {
        if (!dump.empty()) print_summary(dump);
        const bool has_findings = std::filesystem::exists(mark);
        folder.reset();
        return status == 0 && has_findings ? findings_exit_status : status;
    });
}

}  // namespace

void prefer_our_libraries(const std::string& program) {
    const std::string folder = library_folder();
    if (!std::filesystem::exists(driver_path())) {
        fail(Status::not_found, "the installation is incomplete: there is no {}", driver_path());
    }
    if (os::is_windows) {
        const std::string first = os::variable("ZLUDA_DUMP").empty() ? folder : dumper_folder();
        os::prefer_libraries({first, folder}, {first + "/" + driver_name, folder + "/nvml.dll"});
    } else {
        os::prefer_libraries({folder}, {});
        prepend("LD_AUDIT", folder + "/libzluda-hooks.so", ':');
        leave_room_for_thread_locals(program);
        // The hooks leave our own files alone, so a preloaded driver would come before the dumper.
        if (!os::variable("ZLUDA_DUMP").empty() &&
            os::variable("LD_PRELOAD").find(folder + "/libcuda.so") != std::string::npos)
            prepend("LD_PRELOAD", dumper_folder() + "/" + driver_name, ':');
    }
    // With it, even an nvcc that is asked only for machine code keeps the PTX.
    prepend("NVCC_APPEND_FLAGS", "-lineinfo", ' ');
}

int run(const std::vector<std::string>& given) {
    const Settings settings = Settings::from_environment();
    const std::vector<std::string> command = settings.cpu.debug ? with_debugger(given) : given;
    const std::string dump = prepare_dump();
    prefer_our_libraries(given[0]);
    try {
        if (settings.cpu.checks.any()) run_checked(command, dump);
        if (!dump.empty())
            os::supervise(command, [&](int status) {
                print_summary(dump);
                return status;
            });
        os::become(command);
    } catch (const Error& error) {
        // As a shell does.
        tell_user(error.what());
        return error.status() == Status::not_found ? 127 : 126;
    }
}

}  // namespace zluda::cli
