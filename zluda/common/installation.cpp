#include "zluda/common/installation.h"

#include <filesystem>

#include "support/os/process.h"

namespace zluda {
namespace {

std::filesystem::path prefix() {
    const std::filesystem::path folder = std::filesystem::path(own_file()).parent_path();
    if (os::is_windows) return folder.filename() == "zluda-dump" ? folder.parent_path() : folder;
    return folder.filename() == "bin" ? folder.parent_path() : folder.parent_path().parent_path();
}

}  // namespace

const std::string& own_file() {
    static const auto& path = *new std::string(os::file_containing(reinterpret_cast<const void*>(&prefix)));
    return path;
}

std::string own_command() { return (prefix() / (os::is_windows ? "zluda.exe" : "bin/zluda")).string(); }
std::string library_folder() { return (os::is_windows ? prefix() : prefix() / "lib/zluda").string(); }
std::string dumper_folder() { return (prefix() / (os::is_windows ? "zluda-dump" : "lib/zluda-dump")).string(); }
std::string driver_path() { return (std::filesystem::path(library_folder()) / driver_name).string(); }

std::string helper_program(const std::string& name) {
    if (!os::is_windows) return (prefix() / "libexec/zluda" / name).string();
    // Where there is no Windows build of a helper, the Linux one may stand in.
    const std::filesystem::path native = prefix() / (name + ".exe"), foreign = prefix() / name;
    std::error_code absent;
    return (!exists(native, absent) && exists(foreign, absent) ? foreign : native).string();
}

}  // namespace zluda
