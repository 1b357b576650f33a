#include "zluda/common/installation.h"

#include <filesystem>

#include "support/os/process.h"

namespace zluda {
namespace {

std::filesystem::path prefix() {
    const std::filesystem::path folder = std::filesystem::path(own_file()).parent_path();
    return folder.filename() == "bin" ? folder.parent_path() : folder.parent_path().parent_path();
}

}  // namespace

const std::string& own_file() {
    static const auto& path = *new std::string(os::file_containing(reinterpret_cast<const void*>(&prefix)));
    return path;
}

std::string own_command() { return prefix() / "bin/zluda"; }
std::string library_folder() { return prefix() / "lib/zluda"; }
std::string helper_program(const std::string& name) { return prefix() / "libexec/zluda" / name; }

}  // namespace zluda
