// Whether files will run, from what they hold.
#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "support/os/file.h"
#include "zluda/cli/commands.h"
#include "zluda/cli/file_formats.h"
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
    bool calls_cuda = false;

    bool uses_cuda() const { return modules > 0 || calls_cuda || !problems.empty(); }
};

void check_module(const std::vector<ptx::StoredUnit>& units, Finding& finding) {
    ++finding.modules;
    try {
        const ptx::Program program(lazy_units(units, fs::path(finding.file).filename()));
        finding.kernels += program.kernels().size();
        std::ranges::move(program.check(), std::back_inserter(finding.problems));
    } catch (const Error& error) {
        finding.problems.emplace_back(error.what());
    }
}

void check_imports(const ElfContents& elf, Finding& finding) {
    static const std::map<std::string_view, std::string_view> refusals = {
#include "generated/api_support.inc"
    };
    for (const std::string& name : elf.imports) {
        if (name.size() < 3 || !name.starts_with("cu") || name[2] < 'A' || name[2] > 'Z') continue;
        const auto known = refusals.find(name);
        const bool is_graphics = name.find("GL") != std::string::npos || name.find("VDPAU") != std::string::npos;
        // Other libraries use the prefix too.
        if (known == refusals.end() && !is_graphics) continue;
        finding.calls_cuda = true;
        if (known == refusals.end()) {
            finding.problems.push_back(
                format("it needs {}, which is not exported: there is no graphics interoperation", name));
        } else if (!known->second.empty()) {
            finding.problems.push_back(format("it may call {}, which is not supported: {}", name, known->second));
        }
    }
    for (const std::string& library : elf.libraries) {
        finding.calls_cuda |= library.starts_with("libcudart.") || library.starts_with("libcuda.");
        for (const char* start : {"libcublas", "libcudnn", "libnvinfer"}) {
            if (library.starts_with(start))
                finding.problems.push_back(format("it needs {}, most of whose kernels have no PTX", library));
        }
    }
}

class Checker {
public:
    void add_path(const std::string& path);
    std::vector<Finding> findings;

private:
    void add_file(const std::string& path, bool was_named);
    void add_bytes(const std::string& name, std::string_view bytes, bool was_named);
    void add_images(std::string_view bytes, Finding& finding);

    Progress progress_{"checking"};
};

bool may_hold_code(std::string_view name) {
    const std::string_view file = name.substr(name.rfind('/') + 1);
    const auto ends = [&](std::string_view ending) { return file.ends_with(ending); };
    constexpr std::string_view endings[] = {".so", ".dll", ".pyd", ".exe", ".ptx", ".cubin", ".fatbin", ".whl"};
    return !file.empty() && (file.find('.') == std::string_view::npos || file.find(".so.") != std::string_view::npos ||
                             std::ranges::any_of(endings, ends));
}

void Checker::add_images(std::string_view bytes, Finding& finding) {
    const ElfContents elf = read_elf(bytes);
    check_imports(elf, finding);
    const std::vector<ptx::ImageContents> images =
        elf.is_cubin || finding.file.ends_with(".ptx") ? std::vector{contents_of(bytes)} : ptx::find_images(bytes);

    std::vector<ptx::StoredUnit> relocatable;
    const std::string_view section = elf.relocatable_code;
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
        const std::string subject = format("{} of its {} modules: each", finding.modules_without_ptx, finding.modules);
        finding.problems.insert(finding.problems.begin(), no_ptx_message(subject, finding.other_code));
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
        } else {
            add_images(bytes, finding);
        }
    } catch (const Error& error) {
        finding.problems.push_back(format("it cannot be read: {}", error.what()));
    }
    if (finding.uses_cuda() || was_named) findings.push_back(std::move(finding));
}

void Checker::add_file(const std::string& path, bool was_named) {
    add_bytes(path, os::MappedFile(path).bytes(), was_named || path.ends_with(".whl"));
}

void Checker::add_path(const std::string& path) {
    if (std::error_code absent; !fs::is_directory(path, absent)) return add_file(path, true);
    std::vector<std::string> files;
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied)) {
        if (fs::is_regular_file(entry.symlink_status()) && may_hold_code(entry.path().native()))
            files.push_back(entry.path());
    }
    std::ranges::sort(files);
    for (const std::string& file : files) {
        try {
            add_file(file, false);
        } catch (const Error& error) {
            findings.push_back({.file = file, .problems = {error.what()}});
        }
    }
}

std::string as_text(const std::vector<Finding>& findings) {
    constexpr size_t max_listed = 10;
    std::string text = findings.empty() ? "No file there uses CUDA.\n" : "";
    for (const Finding& f : findings) {
        if (!f.uses_cuda()) {
            text += format("{}: has no CUDA code\n", f.file);
            continue;
        }
        text += format("{}: {} ({} kernels in {} modules)\n", f.file, f.problems.empty() ? "yes" : "no", f.kernels,
                       f.modules);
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
        for (const std::string& path : paths) checker.add_path(path);
        findings = std::move(checker.findings);
    }
    const bool runs = std::ranges::all_of(findings, [](const Finding& finding) { return finding.problems.empty(); });
    print(json ? as_json(findings, runs) : as_text(findings));
    return runs ? 0 : 1;
}

}  // namespace zluda::cli
