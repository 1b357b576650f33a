// Checks all the PTX in programs and libraries, and counts the kernels that cannot be translated, by cause.
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>

#include "bench/ptx/files.h"
#include "ptx/lower/lower.h"
#include "support/hash.h"

namespace zluda::bench {
namespace {

struct Options {
    std::vector<std::string> files;
    uint64_t lower_one_in = 0;
    bool prints_ir = false;
    std::string sample_folder;
};

struct Tally {
    size_t modules = 0, kernels = 0, lowered = 0, bytes = 0, errors = 0;
    std::map<std::string, size_t> refusals;
};

void print(const std::string& text) { std::fputs(printable(text).c_str(), stdout); }

/// A refusal without its position, its kernel and its instruction's modifiers.
std::string cause_of(const std::string& warning) {
    std::string cause = warning.substr(0, warning.rfind(" (in kernel"));
    cause.erase(0, cause.find(": ") + 2);
    const size_t dot = cause.find('.'), quote = cause.find('\'', 1);
    return dot < quote && cause.starts_with('\'') ? cause.erase(dot, quote - dot) : cause;
}

void lower_sample(const ptx::Program& program, const Options& options, Tally& tally) {
    for (size_t kernel = 0; kernel < program.kernels().size(); ++kernel) {
        const Digest digest = digest_of(format("{} {}", tally.modules, program.kernels()[kernel].name));
        if (digest.low % options.lower_one_in != 0) continue;
        try {
            llvm::LLVMContext context;
            const std::string source = program.source_of(kernel);
            const ptx::LoweredKernel lowered = ptx::lower(context, source);
            ptx::link_device_library(*lowered.module);
            ++tally.lowered;
            if (options.prints_ir) lowered.module->print(llvm::outs(), nullptr);
            if (!options.sample_folder.empty())
                std::ofstream(options.sample_folder + "/" + digest.hex(), std::ios::binary) << source;
        } catch (const Error& error) {
            if (error.status() != Status::not_supported) throw;
        }
    }
}

bool survey(const std::string& path, const Options& options) {
    const std::string file = read_file(path);
    Tally tally;
    for (const ptx::ImageContents& image : images_in(file)) {
        if (image.units.empty()) continue;
        ++tally.modules;
        for (const ptx::StoredUnit& unit : image.units) tally.bytes += unit.text_bytes;
        try {
            const ptx::Program program(units_of(image));
            tally.kernels += program.kernels().size();
            for (const std::string& warning : program.check()) ++tally.refusals[cause_of(warning)];
            if (options.lower_one_in) lower_sample(program, options, tally);
        } catch (const Error& error) {
            print(format("{}, module {}: {}\n", path, tally.modules, error.what()));
            ++tally.errors;
        }
    }
    print(format("{}: {} modules, {} MB, {} kernels, {} lowered, {} errors\n", path, tally.modules,
                 tally.bytes / 1'000'000, tally.kernels, tally.lowered, tally.errors));
    for (const auto& [cause, count] : tally.refusals) print(format("{:8} {}\n", count, cause));
    std::fflush(stdout);
    return tally.errors == 0;
}

}  // namespace
}  // namespace zluda::bench

int main(int argc, char** argv) {
    zluda::bench::Options options;
    CLI::App app("Checks all the PTX in programs and libraries.");
    app.add_option("files", options.files, "Programs, libraries or PTX files")->required();
    app.add_option("--lower", options.lower_one_in, "Also lower a fixed sample of one kernel in N");
    app.add_flag("--print-ir", options.prints_ir, "Print the sample's neutral IR");
    app.add_option("--save", options.sample_folder, "Write the sample's sources here")->check(CLI::ExistingDirectory);
    CLI11_PARSE(app, argc, argv);
    try {
        bool passed = true;
        for (const std::string& path : options.files) passed &= zluda::bench::survey(path, options);
        return passed ? 0 : 1;
    } catch (const zluda::Error& error) {
        std::fprintf(stderr, "%s\n", zluda::printable(error.what()).c_str());
        return 1;
    }
}
