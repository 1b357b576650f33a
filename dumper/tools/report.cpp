// One archive for a bug report.
#include <cstdlib>
#include <fstream>

#include "dumper/format.h"
#include "dumper/tools/reading.h"
#include "dumper/tools/tools.h"
#include "support/counted.h"
#include "support/error.h"
#include "support/os/environment.h"
#include "support/os/file.h"
#include "support/os/platform.h"
#include "support/os/program.h"
#include "zluda/common/progress.h"

namespace zluda::dumper {
namespace {

/// Copies text without the user's home folder, or the zero bytes that follow the log of a process that died.
void copy_text(const fs::path& from, const fs::path& to) {
    std::string home = os::home_folder();
    while (home.ends_with('/')) home.pop_back();
    std::vector<std::string> spellings{home + "/"};
    if (os::is_windows) {
        const std::string quoted = Json(home + "\\").dump();
        spellings = {home + "/", home + "\\", quoted.substr(1, quoted.size() - 2)};
    }
    std::ifstream input(from, std::ios::binary);
    std::ofstream output(to, std::ios::binary);
    for (std::string line; std::getline(input, line);) {
        std::erase(line, '\0');
        for (const std::string& spelling : spellings) {
            for (size_t at = 0; !home.empty() && (at = line.find(spelling, at)) != std::string::npos; ++at)
                line.replace(at, spelling.size(), "~/");
        }
        if (!line.empty() || !input.eof()) output << line << '\n';
    }
    if (!input.eof() || !output.flush())
        fail(Status::operating_system, "cannot copy {} to {}", from.string(), to.string());
}

class Packing {
public:
    explicit Packing(fs::path root) : root_(std::move(root)) {}

    /// Takes the regular files of `folder` that have these endings, and nothing else that the user may have put there.
    void add(const fs::path& folder, const fs::path& inside, std::initializer_list<std::string_view> endings) {
        uint64_t files = 0, bytes = 0;
        fs::create_directories(root_ / inside);
        for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
            const std::string name = entry.path().filename().string();
            const auto matches = [&](std::string_view ending) { return name.ends_with(ending); };
            if (!fs::is_regular_file(entry.symlink_status()) || std::ranges::none_of(endings, matches)) continue;
            if (name.ends_with(".bin")) {
                fs::copy_file(entry, root_ / inside / name);
            } else {
                copy_text(entry, root_ / inside / name);
            }
            ++files;
            bytes += fs::file_size(root_ / inside / name);
        }
        listing += format("  {}/: {}, {}\n", inside.string(), counted(files, "file"), counted(bytes, "byte"));
    }

    std::string listing;

private:
    fs::path root_;
};

}  // namespace

std::string pack_report(const std::string& folder, const std::string& archive, bool with_memory,
                        const std::string& device_facts) {
    summarise(folder, true);
    const Progress progress("packing the report");
    const os::TemporaryFolder staging;
    const fs::path root = fs::path(staging.path()) / "zluda-report";
    Packing packing(root);
    size_t captures = 0;
    const std::vector<fs::path> processes = process_folders(folder);
    for (const fs::path& process : processes) {
        packing.add(process, process.filename(), {".jsonl", ".json", ".txt", ".ptx", ".ll"});
        for (const fs::path& launch : numbered_folders(process, launch_prefix)) {
            ++captures;
            if (with_memory) packing.add(launch, process.filename() / launch.filename(), {".json", ".bin"});
        }
    }
    const fs::path modules = processes.front().parent_path() / modules_folder;
    if (fs::is_directory(fs::symlink_status(modules))) packing.add(modules, modules_folder, {".ptx"});
    os::write_file((root / "system.txt").string(), device_facts);

    const std::string packed = staging.path() + "/report.tar.gz";
    std::string complaints;
    std::vector<std::string> command{"tar", "-czf", packed, "-C", staging.path(), root.filename().string()};
    // Windows has another tar, and no owners to hide.
    if (!os::is_windows) command.insert(command.begin() + 1, {"--owner=0", "--group=0", "--numeric-owner"});
    if (os::run_and_read(command, [&](std::string_view text) { complaints += text; })) {
        fail(Status::operating_system, "tar failed: {}", complaints);
    }
    os::replace_file(archive, os::MappedFile(packed).bytes());

    const char* memory =
        with_memory ? "It holds the program's data from captured launches.\n"
                    : "Captured launches hold the program's data, and are left out; --with-memory adds them.\n";
    return format(
        "{} holds the logs, the program's PTX, and no environment. Your home is written as ~, except in the strings "
        "of kernels:\n  system.txt: versions and devices\n{}{}",
        archive, packing.listing, captures ? memory : "");
}

}  // namespace zluda::dumper
