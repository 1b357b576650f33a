#include "dumper/tools/failed_kernels.h"

#include <algorithm>

#include "dumper/format.h"
#include "ptx/kernel_source.h"
#include "support/os/file.h"
#include "zluda/common/compiler.h"

namespace zluda::dumper {
namespace {

struct FailedKernel {
    std::string name, file_stem, notes;
};

std::string functions_in(const std::string& source) {
    std::string text;
    for (const ptx::KernelSource::Part& part : wire::decode<ptx::KernelSource>(source).parts) {
        if (!part.text.empty()) text += format("// {}:{}\n{}\n\n", printable(part.file), part.line, part.text);
    }
    return text;
}

void save_forms(const fs::path& folder, const std::string& source, FailedKernel& kernel) {
    write_into_dump(folder / (kernel.file_stem + ".ptx"), functions_in(source));
    kernel.notes += format("The kernel and the functions that it reaches: {}.ptx\n", kernel.file_stem);
    backend::Code code;
    try {
        Settings settings = Settings::from_environment();
        settings.cache_folder.clear();
        code = Compiler(settings).compile({{"neutral"}, 0, backend::Output::llvm_ir, {source}}, kernel.name);
    } catch (const Error& error) {
        kernel.notes += format("There is no neutral IR: {}\n", error.what());
        return;
    }
    write_into_dump(folder / (kernel.file_stem + ".ll"), code.bytes);
    kernel.notes += format("Its neutral IR, which the back end was given: {}.ll\n", kernel.file_stem);
}

void search_module(const fs::path& folder, const std::vector<std::string>& files, std::vector<FailedKernel>& kernels) {
    std::vector<std::string> texts;
    std::vector<ptx::StoredUnit> units;
    texts.reserve(files.size());
    units.reserve(files.size());
    for (const std::string& file : files) {
        const std::string& text = texts.emplace_back(os::read_file(unit_path(folder, file)));
        units.push_back({.name = format("{}/{}", modules_folder, file), .bytes = text, .text_bytes = text.size()});
    }
    std::optional<ptx::Program> program;
    for (FailedKernel& kernel : kernels) {
        const auto mentions = [&](const std::string& text) { return text.find(kernel.name) != std::string::npos; };
        if (std::ranges::none_of(texts, mentions)) continue;
        std::string source;
        try {
            if (!program) program.emplace(lazy_units(units, ""));
            const std::optional<size_t> index = program->find_kernel(kernel.name);
            if (!index) continue;
            source = program->source_of(*index);
        } catch (const Error& error) {
            kernel.notes += format("Its module cannot be read: {}\n", error.what());
        }
        for (const ptx::StoredUnit& unit : units) kernel.notes += format("PTX: {}\n", unit.name);
        if (!source.empty()) save_forms(folder, source, kernel);
    }
}

}  // namespace

void save_failed_kernels(const fs::path& process_folder, const std::map<std::string, std::string>& messages,
                         const std::set<std::vector<std::string>>& modules) {
    if (messages.empty()) return;
    // The files' names are ours, never the kernel's.
    std::vector<FailedKernel> kernels;
    kernels.reserve(messages.size());
    for (const auto& [name, message] : messages) {
        kernels.push_back(
            {name, format("failed-kernel-{}", kernels.size() + 1), format("kernel: {}\nmessage: {}\n", name, message)});
    }
    for (const std::vector<std::string>& files : modules) search_module(process_folder, files, kernels);
    for (const FailedKernel& kernel : kernels)
        write_into_dump(process_folder / (kernel.file_stem + ".txt"), printable(kernel.notes));
}

}  // namespace zluda::dumper
