#include "dumper/library/capture.h"

#include <atomic>
#include <cstring>
#include <filesystem>
#include <mutex>

#include "dumper/format.h"
#include "dumper/library/launches.h"
#include "ptx/program.h"
#include "support/error.h"
#include "support/os/file.h"

namespace zluda::dumper {
namespace {

/// A reason to leave out one launch.
struct Uncapturable : std::runtime_error {
    using runtime_error::runtime_error;
};

/// Which of the address space's parts of 1 TiB the driver has handed out addresses in.
constexpr int region_bits = 40;
std::atomic<bool> used_regions[256];
std::atomic<uint64_t> captured_bytes = 0;

bool may_be_address(uint64_t word) {
    const uint64_t region = word >> region_bits;
    return word >> 30 && region < std::size(used_regions) && used_regions[region].load(std::memory_order_relaxed);
}

void must(CUresult result, const char* action) {
    if (result != CUDA_SUCCESS)
        throw Uncapturable(format("the driver gave error {} when asked to {}", static_cast<int>(result), action));
}

const ptx::Program& program_of(const std::vector<std::string>& files) try {
    static std::mutex mutex;
    static auto& programs = *new std::map<std::vector<std::string>, std::unique_ptr<ptx::Program>>;
    if (files.empty()) throw Uncapturable("its module has no PTX");
    const std::lock_guard lock(mutex);
    std::unique_ptr<ptx::Program>& program = programs[files];
    if (program) return *program;
    std::vector<ptx::Unit> units;
    for (const std::string& file : files) {
        const std::string path = format("{}/{}/{}", dump_folder(), modules_folder, file);
        units.push_back({file, [path] { return os::read_file(path); }});
    }
    return *(program = std::make_unique<ptx::Program>(std::move(units)));
} catch (const Error& error) {
    throw Uncapturable(error.what());
}

std::string parameters_of(const Launch& launch, const ptx::KernelInfo& info) {
    std::string bytes(info.parameter_bytes, '\0');
    const void* packed = nullptr;
    size_t packed_bytes = 0;
    for (void** entry = launch.extra; entry && *entry; entry += 2) {
        if (*entry == CU_LAUNCH_PARAM_BUFFER_POINTER) packed = entry[1];
        if (*entry == CU_LAUNCH_PARAM_BUFFER_SIZE && entry[1]) packed_bytes = *static_cast<size_t*>(entry[1]);
    }
    if (packed) std::memcpy(bytes.data(), packed, std::min(packed_bytes, bytes.size()));
    for (size_t i = 0; !packed && i < info.parameters.size(); ++i) {
        if (!launch.arguments || !launch.arguments[i]) throw Uncapturable("an argument is missing");
        std::memcpy(&bytes[info.parameters[i].offset], launch.arguments[i], info.parameters[i].bytes);
    }
    return bytes;
}

}  // namespace

void note_address(uint64_t address) {
    // Memory that the driver keeps for itself may lie just across a border.
    for (const uint64_t region : {(address >> region_bits) - 1, address >> region_bits, (address >> region_bits) + 1}) {
        if (address >> 30 && region < std::size(used_regions))
            used_regions[region].store(true, std::memory_order_relaxed);
    }
}

const CaptureSettings& capture_settings() {
    static const auto& settings = *new CaptureSettings(CaptureSettings::from_environment());
    return settings;
}

std::unique_ptr<Capture> Capture::start(uint64_t call, const Launch& launch) {
    if (process_folder().empty()) return nullptr;
    auto capture = std::make_unique<Capture>();
    capture->folder_ = format("{}/{}{}", process_folder(), launch_prefix, call);
    Record record;
    record.number("capture", call);
    try {
        capture->record(launch);
    } catch (const Uncapturable& reason) {
        record.text("problem", reason.what());
        captured_bytes -= capture->charged_bytes_;
        std::filesystem::remove_all(capture->folder_);
        capture = nullptr;
    }
    write_to_log(record);
    return capture;
}

void Capture::record(const Launch& launch) {
    const Driver& d = driver();
    const ptx::Program& program = program_of(launch.kernel.units);
    const std::optional<size_t> index = program.find_kernel(launch.kernel.name);
    if (!index) throw Uncapturable("its module's PTX does not have the kernel");
    const std::string parameters = parameters_of(launch, program.kernels()[*index]);
    must(d.cuCtxSynchronize(), "wait for earlier work");

    CUfunction function = launch.function;
    CUmodule module = nullptr;
    if (launch.kernel.is_of_library)
        must(d.cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(function)), "find the function");
    must(d.cuFuncGetModule(&module, function), "find the module");
    for (const ptx::Variable& variable : program.variables()) {
        CUdeviceptr address = 0;
        size_t bytes = 0;
        if (d.cuModuleGetGlobal_v2(&address, &bytes, module, variable.link_name.c_str()) || bytes == 0) continue;
        note_address(address);
        add(address, {bytes, variable.link_name});
    }
    follow_pointers(parameters);
    std::filesystem::create_directory(folder_);
    for (size_t i = 0; i < order_.size(); ++i) {
        const std::string memory = read(order_[i]);
        follow_pointers(memory);
        os::write_file(format("{}/before-{}.bin", folder_, i), memory);
    }
    describe(launch, parameters);
}

void Capture::add(uint64_t address, Buffer buffer) {
    const uint64_t before_and_after = 2 * buffer.bytes, limit = capture_settings().max_bytes;
    charged_bytes_ += before_and_after;
    const uint64_t total = captured_bytes += before_and_after;
    if (total > limit) {
        throw Uncapturable(
            format("its memory would take the captures past {} bytes, which --capture-limit sets", limit));
    }
    buffers_.emplace(address, std::move(buffer));
    order_.push_back(address);
}

void Capture::follow_pointers(std::string_view memory) {
    for (size_t offset = 0; offset + sizeof(uint64_t) <= memory.size(); offset += sizeof(uint64_t)) {
        uint64_t word = 0;
        std::memcpy(&word, &memory[offset], sizeof word);
        if (!may_be_address(word)) continue;
        const auto after = buffers_.upper_bound(word);
        if (after != buffers_.begin() && word - std::prev(after)->first < std::prev(after)->second.bytes) continue;
        CUdeviceptr base = 0;
        size_t bytes = 0;
        CUpointer_attribute which[] = {CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
        void* answers[] = {&base, &bytes};
        if (!driver().cuPointerGetAttributes(2, which, answers, word) && bytes > 0 && !buffers_.contains(base))
            add(base, {bytes});
    }
}

std::string Capture::read(uint64_t address) const {
    std::string memory(buffers_.at(address).bytes, '\0');
    must(driver().cuMemcpyDtoH_v2(memory.data(), address, memory.size()), "read memory");
    return memory;
}

void Capture::describe(const Launch& launch, const std::string& parameters) const {
    const CUlaunchConfig& c = launch.config;
    Record r;
    r.number("format", format_version);
    r.text("kernel", launch.kernel.name.c_str());
    const auto list = [&](const char* name, std::initializer_list<unsigned> values) {
        r.open(name, '[');
        for (const unsigned value : values) r.number(nullptr, value);
        r.close(']');
    };
    list("grid", {c.gridDimX, c.gridDimY, c.gridDimZ});
    list("block", {c.blockDimX, c.blockDimY, c.blockDimZ});
    r.number("shared_bytes", c.sharedMemBytes);
    r.number("cooperative", int{launch.cooperative});
    size_t stack_bytes = 0;
    driver().cuCtxGetLimit(&stack_bytes, CU_LIMIT_STACK_SIZE);
    r.number("stack_bytes", stack_bytes);
    r.open("units", '[');
    for (const std::string& file : launch.kernel.units) r.text(nullptr, file.c_str());
    r.close(']');
    r.open("buffers", '[');
    for (const uint64_t address : order_) {
        const Buffer& buffer = buffers_.at(address);
        r.open(nullptr);
        r.address("address", address);
        r.number("bytes", buffer.bytes);
        if (!buffer.variable.empty()) r.text("variable", buffer.variable.c_str());
        r.close();
    }
    r.close(']');
    os::write_file(folder_ + "/parameters.bin", parameters);
    os::write_file(format("{}/{}", folder_, launch_file), r.line());
}

void Capture::finish() {
    // A launch that fails leaves only what came before it, which is enough to run it again.
    if (driver().cuCtxSynchronize() != CUDA_SUCCESS) return;
    for (size_t i = 0; i < order_.size(); ++i) os::write_file(format("{}/after-{}.bin", folder_, i), read(order_[i]));
}

}  // namespace zluda::dumper
