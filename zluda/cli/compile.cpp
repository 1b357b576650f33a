#include <algorithm>
#include <charconv>
#include <filesystem>

#include "support/os/file.h"
#include "ze_backend/abi.h"
#include "zluda/cli/commands.h"
#include "zluda/common/compiler.h"

namespace zluda::cli {
namespace {

backend::TargetName target_named(const std::string& name, const Settings& settings) {
    if (name == "cpu") return cpu::target_name(settings.cpu);
    if (name == "spirv") return {"spirv"};
    if (name.starts_with("gfx")) return {"amdgpu", name};
    fail(Status::invalid_value, "no target is named '{}'; there are cpu, gfxNNN (such as gfx1100) and spirv", name);
}

backend::Extent block_named(const std::string& text) {
    backend::Extent block;
    const char *next = text.c_str(), *end = next + text.size();
    bool valid = true;
    for (uint32_t* size : {&block.x, &block.y, &block.z}) {
        const auto [rest, error] = std::from_chars(next, end, *size);
        valid &= error == std::errc{} && *size >= 1 && *size <= ptx::max_block_threads;
        next = rest;
        if (*next != ',' || size == &block.z) break;
        ++next;
    }
    if (!valid || next != end || block.count() > ptx::max_block_threads || block.z > 64) {
        fail(Status::invalid_value, "--block takes X[,Y[,Z]] with at most 1024 threads and a Z of at most 64, not '{}'",
             text);
    }
    return block;
}

backend::Variant variant_for(const CompileOptions& options, const Settings& settings) {
    const backend::Extent block = block_named(options.block);
    if (options.target == "cpu") return cpu::discover(settings.cpu).devices.at(0)->variant_for({{}, block}, 0, true);
    if (options.target != "spirv") fail(Status::invalid_value, "--block is for the targets cpu and spirv");
    return ze::Form::for_block(block).variant();
}

std::vector<std::string> chosen_sources(const ptx::Program& program, const CompileOptions& options) {
    std::vector<std::string> sources;
    for (size_t i = 0; i < program.kernels().size(); ++i) {
        const bool wanted = options.kernels.empty() || std::ranges::count(options.kernels, program.kernels()[i].name);
        if (wanted) sources.push_back(program.source_of(i));
    }
    for (const std::string& name : options.kernels) {
        if (!program.find_kernel(name)) fail(Status::not_found, "{} has no kernel {}", options.input, name);
    }
    if (sources.empty()) fail(Status::not_found, "{} has no kernel", options.input);
    return sources;
}

}  // namespace

int compile(const CompileOptions& options) {
    Settings settings = Settings::from_environment();
    settings.cache_folder.clear();
    settings.log_remarks |= options.remarks;
    backend::CompileRequest request{target_named(options.target, settings)};
    if (options.emit != "code")
        request.output = options.emit == "llvm" ? backend::Output::llvm_ir : backend::Output::assembly;
    if (!options.block.empty()) request.variant = variant_for(options, settings);
    if (std::error_code absent; std::filesystem::equivalent(options.input, options.output, absent)) {
        fail(Status::invalid_value, "the output would overwrite the input, {}", options.input);
    }

    const std::string file = os::read_file(options.input);
    ptx::ImageContents contents;
    try {
        contents = ptx::read_image(file);
    } catch (const Error& error) {
        fail(error.status(), "{}: {}", options.input, error.what());
    }
    if (contents.units.empty()) throw Error(Status::no_ptx, no_ptx_message(options.input, contents.other_code));
    const ptx::Program program(lazy_units(contents.units, options.input));
    if (options.kernels.empty()) program.check();
    request.kernel_sources = chosen_sources(program, options);
    request.allows_pieces = request.output == backend::Output::code;

    const backend::Code code = Compiler(settings).compile(request, options.input);
    if (options.output == "-") {
        print(code.bytes);
    } else {
        os::replace_file(options.output, code.bytes);
    }
    return 0;
}

}  // namespace zluda::cli
