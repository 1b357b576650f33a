// Runs captured launches again, through our driver, without their program.
#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "dumper/format.h"
#include "dumper/tools/captured_launch.h"
#include "dumper/tools/reading.h"
#include "dumper/tools/tools.h"
#include "support/counted.h"
#include "support/error.h"
#include "support/os/file.h"
#include "support/os/library.h"
#include "support/os/program.h"
#include "zluda/api/cuda_types.h"
#include "zluda/common/installation.h"
#include "zluda/common/progress.h"

#define DRIVER(function, ...) \
    must(reinterpret_cast<decltype(&function)>(driver().find(#function))(__VA_ARGS__), #function)

namespace zluda::dumper {
namespace {

const os::Library& driver() {
    static const os::Library library(driver_path());
    return library;
}

/// The driver's last message, which is "function: code: reason".
thread_local std::string last_message;

void note_message(void*, CUlogLevel, char* message, size_t length) { last_message.assign(message, length); }

void must(CUresult result, const char* function) {
    if (result == CUDA_SUCCESS) return;
    const char* name = "";
    reinterpret_cast<decltype(&cuGetErrorName)>(driver().find("cuGetErrorName"))(result, &name);
    const size_t reason = last_message.find(": ", last_message.find(name));
    fail(Status::launch_failed, "{} gave {}{}", function, name,
         reason == std::string::npos ? "" : last_message.substr(reason));
}

/// Moves every word that points into a buffer, or just past it, to the same place in that buffer's other self.
class Relocation {
public:
    void add(uint64_t from, uint64_t bytes, uint64_t to) { ranges_[from] = {bytes, to}; }

    std::string operator()(std::string memory) const {
        for (size_t offset = 0; offset + sizeof(uint64_t) <= memory.size(); offset += sizeof(uint64_t)) {
            uint64_t word = 0;
            std::memcpy(&word, &memory[offset], sizeof word);
            auto range = ranges_.upper_bound(word);
            if (range == ranges_.begin()) continue;
            const auto [bytes, to] = (--range)->second;
            if (word - range->first > bytes) continue;
            word += to - range->first;
            std::memcpy(&memory[offset], &word, sizeof word);
        }
        return memory;
    }

private:
    std::map<uint64_t, std::pair<uint64_t, uint64_t>> ranges_;
};

/// Such an integer looks like a NaN, with more bits set than x86 gives one.
bool is_small_negative(float bits) { return std::bit_cast<uint32_t>(bits) > 0xffc00000; }

/// With a tolerance, each four bytes may also be floats that differ by that share of the larger, or of 1.
std::optional<size_t> first_difference(const std::string& a, const std::string& b, double tolerance) {
    for (size_t offset = 0; offset < a.size(); ++offset) {
        if (a[offset] == b[offset]) continue;
        const size_t start = offset - offset % sizeof(float);
        if (tolerance == 0 || start + sizeof(float) > a.size()) return offset;
        float x = 0, y = 0;
        std::memcpy(&x, &a[start], sizeof x);
        std::memcpy(&y, &b[start], sizeof y);
        // Small integers look like subnormal floats, and get no allowance.
        const bool are_numbers = std::isnormal(x) ? std::isfinite(y) : std::isnormal(y) && std::isfinite(x);
        const bool close = are_numbers && std::abs(x - y) <= tolerance * std::max({1.0F, std::abs(x), std::abs(y)});
        const bool are_nans = std::isnan(x) && std::isnan(y) && !(is_small_negative(x) && is_small_negative(y));
        if (!close && !are_nans) return offset;
    }
    return std::nullopt;
}

class Launch {
public:
    Launch(fs::path folder, const ReplayOptions& options)
        : folder_(std::move(folder)), options_(options), captured_(read_captured_launch(folder_)) {}
    Launch(const Launch&) = delete;
    ~Launch() {
        if (context_) reinterpret_cast<decltype(&cuCtxDestroy_v2)>(driver().find("cuCtxDestroy_v2"))(context_);
    }

    void run();
    /// The first one, or nothing.
    std::string difference() const;
    /// A launch that failed has none. One that has only some is damaged, which `difference` says.
    bool has_results() const;

    const std::string& kernel() const { return captured_.kernel; }

private:
    std::string read_memory(const fs::path& path, size_t buffer) const;
    fs::path results_file(const std::string& elsewhere, size_t buffer) const;
    std::string result(size_t buffer) const;
    CUmodule load_module() const;

    const fs::path folder_;
    const ReplayOptions& options_;
    const CapturedLaunch captured_;

    std::vector<CUdeviceptr> addresses_;  ///< of the buffers
    CUcontext context_ = nullptr;
    Relocation to_replay_, to_record_;
};

std::string Launch::read_memory(const fs::path& path, size_t buffer) const {
    const os::MappedFile file(checked_file(path));
    if (file.bytes().size() != captured_.buffers[buffer].bytes)
        reject_damage(path, format("it should have {} bytes", captured_.buffers[buffer].bytes));
    return std::string(file.bytes());
}

fs::path Launch::results_file(const std::string& elsewhere, size_t buffer) const {
    if (elsewhere.empty()) return folder_ / format("after-{}.bin", buffer);
    return fs::path(elsewhere) /
           format("{}-{}-{}", folder_.parent_path().filename().string(), folder_.filename().string(), buffer);
}

bool Launch::has_results() const {
    for (size_t i = 0; i < captured_.buffers.size(); ++i) {
        if (fs::exists(results_file(options_.results_in, i))) return true;
    }
    return captured_.buffers.empty();
}

CUmodule Launch::load_module() const {
    CUlinkState link = nullptr;
    CUmodule module = nullptr;
    void* image = nullptr;
    DRIVER(cuLinkCreate_v2, 0, nullptr, nullptr, &link);
    for (const std::string& unit : captured_.units)
        DRIVER(cuLinkAddFile_v2, link, CU_JIT_INPUT_PTX, unit.c_str(), 0, nullptr, nullptr);
    DRIVER(cuLinkComplete, link, &image, nullptr);
    DRIVER(cuModuleLoadData, &module, image);
    DRIVER(cuLinkDestroy, link);
    return module;
}

void Launch::run() {
    DRIVER(cuCtxCreate_v2, &context_, 0, 0);
    DRIVER(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, captured_.stack_bytes);
    CUmodule module = load_module();
    CUfunction function = nullptr;
    DRIVER(cuModuleGetFunction, &function, module, kernel().c_str());

    // Each buffer keeps its alignment, as far as a kernel can expect one.
    constexpr uint64_t alignment = 512;
    std::vector<std::string> memory;
    for (const CapturedLaunch::Buffer& buffer : captured_.buffers) {
        memory.push_back(read_memory(folder_ / format("before-{}.bin", memory.size()), memory.size()));
        CUdeviceptr& address = addresses_.emplace_back();
        if (buffer.variable.empty()) {
            DRIVER(cuMemAlloc_v2, &address, buffer.bytes + alignment);
            address += buffer.address % alignment;
        } else {
            DRIVER(cuModuleGetGlobal_v2, &address, nullptr, module, buffer.variable.c_str());
        }
        to_replay_.add(buffer.address, buffer.bytes, address);
        to_record_.add(address, buffer.bytes, buffer.address);
    }
    for (size_t i = 0; i < captured_.buffers.size(); ++i) {
        DRIVER(cuMemcpyHtoD_v2, addresses_[i], to_replay_(std::move(memory[i])).data(), captured_.buffers[i].bytes);
    }

    std::string parameters = to_replay_(os::read_file(checked_file(folder_ / "parameters.bin")));
    size_t parameter_bytes = parameters.size();
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &parameter_bytes,
                     CU_LAUNCH_PARAM_END};
    CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {}, {.cooperative = captured_.cooperative}};
    const auto &grid = captured_.grid, &block = captured_.block;
    const CUlaunchConfig config{grid[0], grid[1],    grid[2], block[0], block[1], block[2], captured_.shared_bytes,
                                nullptr, &attribute, 1};
    DRIVER(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, captured_.shared_bytes);
    DRIVER(cuLaunchKernelEx, &config, function, nullptr, extra);
    DRIVER(cuCtxSynchronize);
    for (size_t i = 0; !options_.results_out.empty() && i < captured_.buffers.size(); ++i) {
        os::write_file(results_file(options_.results_out, i).string(), to_record_(result(i)));
    }
}

std::string Launch::result(size_t buffer) const {
    std::string memory(captured_.buffers[buffer].bytes, '\0');
    DRIVER(cuMemcpyDtoH_v2, memory.data(), addresses_[buffer], memory.size());
    return memory;
}

std::string Launch::difference() const {
    for (size_t i = 0; i < captured_.buffers.size(); ++i) {
        const std::string expected = to_replay_(read_memory(results_file(options_.results_in, i), i)),
                          actual = result(i);
        const std::optional<size_t> offset = first_difference(expected, actual, options_.tolerance);
        if (!offset) continue;
        const std::string& variable = captured_.buffers[i].variable;
        return format("buffer {}{} differs at offset {}: the byte is {:#04x}, not {:#04x}", i,
                      variable.empty() ? "" : " (" + variable + ")", *offset, static_cast<uint8_t>(actual[*offset]),
                      static_cast<uint8_t>(expected[*offset]));
    }
    return "";
}

/// A process has one back end, so the other runs in a second process and leaves its results in a folder.
ReplayResult compare_backends(ReplayOptions options) {
    const os::TemporaryFolder results;
    std::string output;
    const int status = os::run_and_read({own_command(), "replay", "--backend", options.compared_backend,
                                         "--results-out", results.path(), "--", options.folder},
                                        [&](std::string_view text) { output += text; });
    if (status != 0) return {false, format("On {}:\n{}", options.compared_backend, output)};
    options.compared_backend.clear();
    options.results_in = results.path();
    return replay(options);
}

}  // namespace

ReplayResult replay(const ReplayOptions& options) {
    if (!options.compared_backend.empty()) return compare_backends(options);
    std::vector<fs::path> folders;
    for (const fs::path& process : process_folders(options.folder)) {
        std::ranges::move(numbered_folders(process, launch_prefix), std::back_inserter(folders));
    }
    if (folders.empty())
        fail(Status::not_found, "{} has no captured launch; zluda run --capture makes them", options.folder);
    CUlogsCallbackHandle listening = nullptr;
    DRIVER(cuLogsRegisterCallback, note_message, nullptr, &listening);
    DRIVER(cuInit, 0);

    Progress progress("replaying");
    size_t unchecked = 0;
    for (const fs::path& folder : folders) {
        Launch launch(folder, options);
        progress.change("replaying " + launch.kernel());
        std::string problem;
        try {
            launch.run();
            if (!launch.has_results()) ++unchecked;
            if (launch.has_results() && options.results_out.empty()) problem = launch.difference();
        } catch (const Error& error) {
            if (error.status() != Status::launch_failed) throw;
            problem = error.what();
        }
        if (!problem.empty()) return {false, format("{}, kernel {}: {}\n", folder.string(), launch.kernel(), problem)};
    }
    const std::string note =
        unchecked ? format(" {} more ran, but had failed in the program and left no results.", unchecked) : "";
    return {true,
            format("{} gave the same results.{}\n", counted(folders.size() - unchecked, "launch", "launches"), note)};
}

}  // namespace zluda::dumper
