// Whether files will run, from what they hold.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/counted.h"
#include "support/log.h"
#include "support/os/file.h"
#include "zluda/cli/commands.h"
#include "zluda/cli/imports.h"
#include "zluda/common/compiler.h"
#include "zluda/common/link_result.h"
#include "zluda/common/progress.h"

namespace zluda::cli {
namespace {

namespace fs = std::filesystem;

struct Finding {
    std::string file;
    size_t modules = 0, modules_without_ptx = 0, kernels = 0;
    std::string other_code;
    std::vector<std::string> problems;
    bool calls_cuda = false, is_unopened = false, is_replaced = false;

    bool uses_cuda() const { return modules > 0 || calls_cuda || is_replaced || !problems.empty(); }
};

void check_module(const std::vector<ptx::StoredUnit>& units, Finding& finding) {
    ++finding.modules;
    try {
        const ptx::Program program(lazy_units(units, fs::path(finding.file).filename().string()));
        finding.kernels += program.kernels().size();
        std::ranges::move(program.check(), std::back_inserter(finding.problems));
    } catch (const Error& error) {
        finding.problems.emplace_back(error.what());
    }
}

class Checker {
public:
    void add_path(const std::string& path, bool was_named);
    std::vector<Finding> findings;

private:
    void add_file(const std::string& path, bool was_named);
    void add_bytes(const std::string& name, std::string_view bytes, bool was_named);
    void add_images(std::string_view bytes, Finding& finding);

    Progress progress_{"checking"};
};

void Checker::add_images(std::string_view bytes, Finding& finding) {
    const ProgramContents program = read_program(bytes);
    ImportsVerdict imports = judge_imports(program);
    finding.calls_cuda = imports.calls_cuda;
    finding.problems = std::move(imports.problems);
    if (const size_t nul = bytes.find('\0');
        finding.file.ends_with(".ptx") && !bytes.starts_with("\xFF\xFE") &&
        bytes.find_first_not_of(std::string_view("\0 \r\n", 4), nul) != std::string_view::npos) {
        fail(Status::invalid_image, "a zero byte at offset {} ends the PTX before the file ends", nul);
    }
    // A search would pass over a fat binary that is damaged.
    if (bytes.starts_with("\x50\xED\x55\xBA")) contents_of(bytes);
    const std::vector<ptx::ImageContents> images = program.is_cubin || is_one_module(finding.file, bytes)
                                                       ? std::vector{contents_of(bytes)}
                                                       : ptx::find_images(bytes);

    std::vector<ptx::StoredUnit> relocatable;
    const std::string_view section = program.relocatable_code;
    for (const ptx::ImageContents& image : images) {
        progress_.change(format("checking module {} of {} in {}", &image - images.data() + 1, images.size(),
                                fs::path(finding.file).filename().string()));
        if (image.units.empty()) {
            ++finding.modules_without_ptx;
            finding.other_code = image.other_code;
        } else if (const char* at = image.units[0].bytes.data();
                   at >= section.data() && at < section.data() + section.size()) {
            relocatable.insert(relocatable.end(), image.units.begin(), image.units.end());
        } else {
            check_module(image.units, finding);
        }
    }
    if (!relocatable.empty()) {
        check_module(relocatable, finding);
        // Their linked machine code is a module of its own, which the driver does not need.
        if (finding.modules_without_ptx > 0) --finding.modules_without_ptx;
    }
    finding.modules += finding.modules_without_ptx;
    if (finding.modules_without_ptx > 0) {
        const std::string subject =
            finding.modules == 1 ? "its one module"
                                 : format("{} of its {} modules: each", finding.modules_without_ptx, finding.modules);
        finding.problems.insert(finding.problems.begin(), no_ptx_message(subject, finding.other_code, finding.file));
    }
}

void Checker::add_bytes(const std::string& name, std::string_view bytes, bool was_named) {
    Finding finding{name};
    try {
        if (bytes.starts_with("PK\3\4") && was_named) {
            const auto visit = [&](std::string_view member, std::string_view inner) {
                add_bytes(format("{}/{}", name, member), inner, false);
            };
            const size_t before = findings.size();
            read_zip(bytes, may_hold_code, visit);
            if (findings.size() > before) return;
        } else if (is_replaced(fs::path(name).filename().string())) {
            finding.is_replaced = true;
        } else {
            add_images(bytes, finding);
        }
    } catch (const Error& error) {
        finding.problems.push_back(format("it cannot be read: {}", error.what()));
    }
    if (finding.uses_cuda() || was_named) findings.push_back(std::move(finding));
}

void Checker::add_file(const std::string& path, bool was_named) {
    try {
        add_bytes(path, os::MappedFile(path).bytes(), was_named || path.ends_with(".whl"));
    } catch (const Error& error) {
        findings.push_back({.file = path, .problems = {error.what()}, .is_unopened = true});
    }
}

void Checker::add_path(const std::string& path, bool was_named) {
    if (std::error_code absent; !fs::is_directory(path, absent)) return add_file(path, was_named);
    std::vector<std::string> files;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
        std::error_code vanished;
        const fs::file_status status = entry.symlink_status(vanished);
        if (fs::is_directory(status) || (fs::is_regular_file(status) && may_hold_code(entry.path().generic_string())))
            files.push_back(entry.path().string());
    }
    if (error) {
        findings.push_back(
            {.file = path, .problems = {format("cannot read {}: {}", path, error.message())}, .is_unopened = true});
    }
    std::ranges::sort(files);
    for (const std::string& file : files) add_path(file, false);
}

std::string as_text(const std::vector<Finding>& findings) {
    constexpr size_t max_listed = 10;
    std::string text = findings.empty() ? "No file there uses CUDA.\n" : "";
    for (const Finding& f : findings) {
        if (f.is_unopened) continue;
        if (!f.uses_cuda() || f.is_replaced) {
            text += format("{}: {}\n", f.file, f.is_replaced ? "yes (ours takes its place)" : "has no CUDA code");
            continue;
        }
        text += format("{}: {} ({} in {})\n", f.file, f.problems.empty() ? "yes" : "no", counted(f.kernels, "kernel"),
                       counted(f.modules, "module"));
        for (size_t i = 0; i < std::min(f.problems.size(), max_listed); ++i) text += format("  {}\n", f.problems[i]);
        if (f.problems.size() > max_listed)
            text += format("  and {} more, which --json lists\n", f.problems.size() - max_listed);
    }
    return printable(text);
}

std::string as_json(const std::vector<Finding>& findings, bool runs) {
    using Json = nlohmann::ordered_json;
    Json files = Json::array();
    for (const Finding& f : findings) {
        files.push_back({{"file", f.file},
                         {"runs", f.problems.empty()},
                         {"replaced", f.is_replaced},
                         {"modules", f.modules},
                         {"modules_without_ptx", f.modules_without_ptx},
                         {"kernels", f.kernels},
                         {"problems", f.problems}});
    }
    return Json{{"format", 1}, {"runs", runs}, {"files", files}}.dump(2, ' ', true, Json::error_handler_t::replace) +
           "\n";
}

}  // namespace

int check(const std::vector<std::string>& paths, bool json) {
    std::vector<Finding> findings;
    {
        Checker checker;
        for (const std::string& path : paths) checker.add_path(path, true);
        findings = std::move(checker.findings);
    }
    const bool runs = std::ranges::all_of(findings, [](const Finding& finding) { return finding.problems.empty(); });
    print(json ? as_json(findings, runs) : as_text(findings));
    for (const Finding& finding : findings) {
        if (finding.is_unopened) tell_user(finding.problems.front());
    }
    return runs ? 0 : 1;
}

}  // namespace zluda::cli
