#include "zluda/cli/imports.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "support/format.h"

namespace zluda::cli {
namespace {

struct Support {
    const char *function, *refusal;
};

constexpr Support exports[] = {
#include "generated/api_support.inc"
#include "generated/cublasLt_support.inc"
#include "generated/cublas_support.inc"
#include "generated/cudnn_support.inc"
#include "generated/cufft_support.inc"
};

/// Both libcublas.so.13 and CUBLAS64_13.DLL are "cublas" and 13.
struct LibraryName {
    explicit LibraryName(std::string name) {
        for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
        const size_t start = name.starts_with("lib") ? 3 : 0;
        family = name.substr(start, name.find_first_of(".0123456789") - start);
        const bool is_dll = name.ends_with(".dll");
        const size_t before = is_dll ? name.rfind('_') : name.find(".so.");
        if (before != std::string::npos) version = std::strtol(&name[before + (is_dll ? 1 : 4)], nullptr, 10);
    }

    bool is_ours() const {
        if (family == "cublas" || family == "cublaslt") return version == 12 || version == 13;
        if (family == "cufft") return version == 11 || version == 12;
        return family == "cudnn" && version == 9;
    }

    std::string family;
    long version = 0;
};

bool has_prefix(std::string_view function, std::string_view prefix) {
    return function.starts_with(prefix) && function.size() > prefix.size() && function[prefix.size()] >= 'A' &&
           function[prefix.size()] <= 'Z';
}

/// Whether the name starts with the same word as one of the driver's, as cuMemFuture does and cuFileRead does not.
bool is_like_the_drivers(std::string_view name) {
    const std::string_view start = name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 3));
    return std::ranges::any_of(exports, [&](const Support& known) { return has_prefix(known.function, start); });
}

void judge_function(const std::string& name, bool needs_driver, ImportsVerdict& verdict) {
    const bool is_of_library = has_prefix(name, "cublas") || has_prefix(name, "cudnn") || has_prefix(name, "cufft");
    if (!is_of_library && !has_prefix(name, "cu")) return;
    const Support* known = std::ranges::find(exports, name, &Support::function);
    const bool is_graphics = std::ranges::any_of(std::array{"GL", "VDPAU", "D3D"},
                                                 [&](const char* api) { return name.find(api) != std::string::npos; });
    // Other libraries use the driver's prefix too.
    if (known == std::end(exports) && !is_graphics && !is_of_library && !(needs_driver && is_like_the_drivers(name)))
        return;
    verdict.calls_cuda = true;
    if (known == std::end(exports)) {
        verdict.problems.push_back(
            format("it needs {}, which is not exported{}", name,
                   is_graphics && !is_of_library ? ": there is no graphics interoperation" : ""));
    } else if (*known->refusal) {
        verdict.problems.push_back(format("it may call {}, which is not supported: {}", name, known->refusal));
    }
}

}  // namespace

ImportsVerdict judge_imports(const ProgramContents& program) {
    ImportsVerdict verdict;
    bool needs_driver = false;
    for (const std::string& library : program.libraries) {
        const LibraryName name(library);
        needs_driver |= name.family == "cuda" || name.family == "nvcuda";
        verdict.calls_cuda |= name.family == "cudart" || needs_driver;
        for (const char* start : {"cublas", "cudnn", "nvinfer"}) {
            if (name.family.starts_with(start) && !name.is_ours())
                verdict.problems.push_back(format("it needs {}, most of whose kernels have no PTX", library));
        }
    }
    for (const std::string& function : program.imports) judge_function(function, needs_driver, verdict);
    return verdict;
}

bool is_replaced(const std::string& file_name) {
    LibraryName name(file_name);
    if (name.family.starts_with("cudnn_")) name.family = "cudnn";
    return name.is_ours();
}

}  // namespace zluda::cli
