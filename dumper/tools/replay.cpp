// Runs captured launches again, through our driver, without their program.
#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "dumper/format.h"
#include "dumper/tools/reading.h"
#include "dumper/tools/tools.h"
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

struct Buffer {
    uint64_t recorded_address, bytes;
    std::string variable;
    CUdeviceptr address = 0;
};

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
    Launch(fs::path folder, const ReplayOptions& options);
    Launch(const Launch&) = delete;
    ~Launch() {
        if (context_) reinterpret_cast<decltype(&cuCtxDestroy_v2)>(driver().find("cuCtxDestroy_v2"))(context_);
    }

    void run();
    /// The first one, or nothing.
    std::string difference() const;
    /// A launch that failed has none. One that has only some is damaged, which `difference` says.
    bool has_results() const;

    std::string kernel;

private:
    std::string read_memory(const fs::path& path, size_t buffer) const;
    fs::path results_file(const std::string& elsewhere, size_t buffer) const;
    std::string result(size_t buffer) const;
    CUmodule load_module() const;

    const fs::path folder_;
    const ReplayOptions& options_;
    std::array<unsigned, 3> grid_{}, block_{};
    unsigned shared_bytes_ = 0;
    size_t stack_bytes_ = 0;
    bool cooperative_ = false;
    std::vector<std::string> units_;
    std::vector<Buffer> buffers_;

    CUcontext context_ = nullptr;
    Relocation to_replay_, to_record_;
};

Launch::Launch(fs::path folder, const ReplayOptions& options) : folder_(std::move(folder)), options_(options) {
    const std::string path = checked_file(folder_ / launch_file);
    try {
        const Json json = Json::parse(os::read_file(path));
        check_format(json, path);
        kernel = json.at("kernel");
        grid_ = json.at("grid");
        block_ = json.at("block");
        shared_bytes_ = json.at("shared_bytes");
        stack_bytes_ = json.at("stack_bytes");
        cooperative_ = json.at("cooperative") != 0;
        for (const Json& unit : json.at("units")) units_.push_back(unit_path(folder_.parent_path(), unit));
        for (const Json& buffer : json.at("buffers")) {
            const std::string address = buffer.at("address");
            buffers_.push_back(
                {std::strtoull(address.c_str(), nullptr, 16), buffer.at("bytes"), buffer.value("variable", "")});
        }
    } catch (const Json::exception& error) {
        reject_damage(path, error.what());
    }
}

std::string Launch::read_memory(const fs::path& path, size_t buffer) const {
    const os::MappedFile file(checked_file(path));
    if (file.bytes().size() != buffers_[buffer].bytes)
        reject_damage(path, format("it should have {} bytes", buffers_[buffer].bytes));
    return std::string(file.bytes());
}

fs::path Launch::results_file(const std::string& elsewhere, size_t buffer) const {
    if (elsewhere.empty()) return folder_ / format("after-{}.bin", buffer);
    return fs::path(elsewhere) /
           format("{}-{}-{}", folder_.parent_path().filename().string(), folder_.filename().string(), buffer);
}

bool Launch::has_results() const {
    for (size_t i = 0; i < buffers_.size(); ++i) {
        if (fs::exists(results_file(options_.results_in, i))) return true;
    }
    return buffers_.empty();
}

CUmodule Launch::load_module() const {
    CUlinkState link = nullptr;
    CUmodule module = nullptr;
    void* image = nullptr;
    DRIVER(cuLinkCreate_v2, 0, nullptr, nullptr, &link);
    for (const std::string& unit : units_)
        DRIVER(cuLinkAddFile_v2, link, CU_JIT_INPUT_PTX, unit.c_str(), 0, nullptr, nullptr);
    DRIVER(cuLinkComplete, link, &image, nullptr);
    DRIVER(cuModuleLoadData, &module, image);
    DRIVER(cuLinkDestroy, link);
    return module;
}

void Launch::run() {
    DRIVER(cuCtxCreate_v2, &context_, 0, 0);
    DRIVER(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, stack_bytes_);
    CUmodule module = load_module();
    CUfunction function = nullptr;
    DRIVER(cuModuleGetFunction, &function, module, kernel.c_str());

    // Each buffer keeps its alignment, as far as a kernel can expect one.
    constexpr uint64_t alignment = 512;
    std::vector<std::string> memory;
    for (Buffer& buffer : buffers_) {
        memory.push_back(read_memory(folder_ / format("before-{}.bin", memory.size()), memory.size()));
        if (buffer.variable.empty()) {
            DRIVER(cuMemAlloc_v2, &buffer.address, buffer.bytes + alignment);
            buffer.address += buffer.recorded_address % alignment;
        } else {
            DRIVER(cuModuleGetGlobal_v2, &buffer.address, nullptr, module, buffer.variable.c_str());
        }
        to_replay_.add(buffer.recorded_address, buffer.bytes, buffer.address);
        to_record_.add(buffer.address, buffer.bytes, buffer.recorded_address);
    }
    for (size_t i = 0; i < buffers_.size(); ++i) {
        DRIVER(cuMemcpyHtoD_v2, buffers_[i].address, to_replay_(std::move(memory[i])).data(), buffers_[i].bytes);
    }

    std::string parameters = to_replay_(os::read_file(checked_file(folder_ / "parameters.bin")));
    size_t parameter_bytes = parameters.size();
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &parameter_bytes,
                     CU_LAUNCH_PARAM_END};
    CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {}, {.cooperative = cooperative_}};
    const CUlaunchConfig config{grid_[0],  grid_[1],      grid_[2], block_[0],  block_[1],
                                block_[2], shared_bytes_, nullptr,  &attribute, 1};
    DRIVER(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes_);
    DRIVER(cuLaunchKernelEx, &config, function, nullptr, extra);
    DRIVER(cuCtxSynchronize);
    for (size_t i = 0; !options_.results_out.empty() && i < buffers_.size(); ++i) {
        os::write_file(results_file(options_.results_out, i).string(), to_record_(result(i)));
    }
}

std::string Launch::result(size_t buffer) const {
    std::string memory(buffers_[buffer].bytes, '\0');
    DRIVER(cuMemcpyDtoH_v2, memory.data(), buffers_[buffer].address, memory.size());
    return memory;
}

std::string Launch::difference() const {
    for (size_t i = 0; i < buffers_.size(); ++i) {
        const std::string expected = to_replay_(read_memory(results_file(options_.results_in, i), i)),
                          actual = result(i);
        const std::optional<size_t> offset = first_difference(expected, actual, options_.tolerance);
        if (!offset) continue;
        const std::string& variable = buffers_[i].variable;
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
        progress.change("replaying " + launch.kernel);
        std::string problem;
        try {
            launch.run();
            if (!launch.has_results()) ++unchecked;
            if (launch.has_results() && options.results_out.empty()) problem = launch.difference();
        } catch (const Error& error) {
            if (error.status() != Status::launch_failed) throw;
            problem = error.what();
        }
        if (!problem.empty()) return {false, format("{}, kernel {}: {}\n", folder.string(), launch.kernel, problem)};
    }
    const std::string note =
        unchecked ? format(" {} more ran, but had failed in the program and left no results.", unchecked) : "";
    return {true, format("{} launches gave the same results.{}\n", folders.size() - unchecked, note)};
}

}  // namespace zluda::dumper
