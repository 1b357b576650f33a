// Modules and kernels, and the rules for their use.
#include <cstring>
#include <fstream>

#include "support/hash.h"
#include "support/wire.h"
#include "tests/intel/simulator/executor.h"
#include "tests/intel/simulator/simulator.h"

using namespace simulator;

namespace {

constexpr ze_result_t ok = ZE_RESULT_SUCCESS;
/// A native binary is this, then the SPIR-V and what the executor has made of it, in wire encoding.
constexpr std::string_view native_mark = "simulated native binary\n";
using Contents = std::vector<std::string>;

bool declares_doubles(std::string_view spirv) {
    constexpr uint32_t capability_float64[] = {2 << 16 | 17, 10};
    constexpr size_t header = 20, instruction = sizeof capability_float64;
    for (size_t at = header; at + instruction <= spirv.size() && std::memcmp(&spirv[at], capability_float64, 4) == 0;
         at += instruction) {
        if (std::memcmp(&spirv[at], capability_float64, instruction) == 0) return true;
    }
    return false;
}

}  // namespace

struct _ze_module_build_log_handle_t {
    std::string text;
};

struct _ze_module_handle_t {
    std::unique_ptr<Program> program;
    std::string spirv;
    std::atomic<int> kernels = 0;
};

struct _ze_kernel_handle_t {
    ze_module_handle_t module;
    std::unique_ptr<Kernel> kernel;
    std::vector<Argument> arguments;
    uint32_t group_size = 0;
    ze_kernel_indirect_access_flags_t indirect_access = 0;
    std::atomic<int> launches = 0;
};

namespace {

ze_result_t create_module(ze_context_handle_t, ze_device_handle_t device, const ze_module_desc_t* description,
                          ze_module_handle_t* module, ze_module_build_log_handle_t* log) {
    insist(log != nullptr, "a module is built without its log");
    count("live logs", 1);
    *log = new _ze_module_build_log_handle_t;
    std::string_view spirv(reinterpret_cast<const char*>(description->pInputModule), description->inputSize);
    Contents native(2);
    if (description->format == ZE_MODULE_FORMAT_NATIVE) {
        if (!spirv.starts_with(native_mark)) return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
        native = zluda::wire::decode<Contents>(spirv.substr(native_mark.size()));
        spirv = native[0];
    }
    count(description->format == ZE_MODULE_FORMAT_NATIVE ? "native modules" : "SPIR-V modules", 1);
    const std::string_view options = description->pBuildFlags;
    insist(options.find("-ze-opt-greater-than-4GB-buffer-required") != std::string_view::npos,
           "a module that cannot reach large allocations");
    insist(options.find("-ze-fp32-correctly-rounded-divide-sqrt") != std::string_view::npos,
           "a module with approximate division");
    if (const char* folder = std::getenv("ZLUDA_TEST_INTEL_MODULES")) {
        std::ofstream(zluda::format("{}/{}.spv", folder, zluda::digest_of(spirv).hex()), std::ios::binary) << spirv;
    }
    if (device->kind == "no-fp64" && declares_doubles(spirv)) {
        (*log)->text = "error: double type is not supported on this platform";
        return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    std::unique_ptr<Program> program = std::getenv("ZLUDA_TEST_INTEL_INTERPRETER")
                                           ? build_for_interpreter(spirv, (*log)->text)
                                           : build_with_opencl(spirv, native[1], (*log)->text);
    if (!program) return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    count("live modules", 1);
    *module = new _ze_module_handle_t{std::move(program), std::string(spirv)};
    return ok;
}

template <typename Byte>
ze_result_t hand_out(const std::string& bytes, size_t* size, Byte* buffer) {
    if (buffer) bytes.copy(reinterpret_cast<char*>(buffer), *size);
    *size = bytes.size();
    return ok;
}

}  // namespace

std::function<void()> simulator::prepare_launch(ze_kernel_handle_t kernel, const ze_group_count_t& groups,
                                                bool cooperative) {
    insist(kernel->indirect_access == (ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                       ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED),
           "a kernel has not declared the memory that it reaches through pointers");
    insist(kernel->group_size > 0, "a launch without a group size");
    insist(!cooperative || uint64_t{groups.groupCountX} * groups.groupCountY * groups.groupCountZ == 1,
           "a cooperative launch of more groups than fit");
    size_t by_value = 0, local = 0;
    for (const Argument& argument : kernel->arguments) (argument.value.empty() ? local : by_value) += argument.bytes;
    insist(by_value <= max_argument_bytes, "arguments beyond the limit");
    insist(local <= local_memory_bytes, "local memory beyond the limit");
    ++kernel->launches;
    return [kernel, groups, arguments = kernel->arguments, group_size = kernel->group_size] {
        kernel->kernel->run(arguments, groups, group_size);
        --kernel->launches;
    };
}

TABLE(ModuleBuildLog, module_build_log) {
    table->pfnGetString = [](ze_module_build_log_handle_t log, size_t* size, char* text) {
        return hand_out(log->text + '\0', size, text);
    };
    table->pfnDestroy = [](ze_module_build_log_handle_t log) {
        count("live logs", -1);
        delete log;
        return ok;
    };
    return ok;
}

TABLE(Module, module) {
    table->pfnCreate = create_module;
    table->pfnGetNativeBinary = [](ze_module_handle_t module, size_t* size, uint8_t* bytes) {
        const Contents contents{module->spirv, module->program->compiled()};
        return hand_out(std::string(native_mark) + zluda::wire::encode(contents), size, bytes);
    };
    table->pfnDestroy = [](ze_module_handle_t module) {
        insist(module->kernels == 0, "a module is destroyed before its kernels");
        count("live modules", -1);
        delete module;
        return ok;
    };
    return ok;
}

TABLE(Kernel, kernel) {
    using Kernel = ze_kernel_handle_t;
    table->pfnCreate = [](ze_module_handle_t module, const ze_kernel_desc_t* description, Kernel* result) {
        auto kernel = module->program->kernel(description->pKernelName);
        if (!kernel) return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
        insist(kernel->required_sub_group_size() == 32, "a kernel leaves its sub-group size to the compiler");
        ++module->kernels;
        *result = new _ze_kernel_handle_t{module, std::move(kernel)};
        return ok;
    };
    table->pfnDestroy = [](Kernel kernel) {
        insist(kernel->launches == 0, "a kernel is destroyed while it runs");
        --kernel->module->kernels;
        delete kernel;
        return ok;
    };
    table->pfnSetGroupSize = [](Kernel kernel, uint32_t x, uint32_t y, uint32_t z) {
        insist(y == 1 && z == 1, "sub-groups are only reliable in groups of one dimension");
        if (x > max_group_size) return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
        kernel->group_size = x;
        return ok;
    };
    table->pfnSetArgumentValue = [](Kernel kernel, uint32_t index, size_t bytes, const void* value) {
        if (index >= kernel->arguments.size()) kernel->arguments.resize(index + 1);
        kernel->arguments[index] = {bytes, value ? std::string(static_cast<const char*>(value), bytes) : ""};
        return ok;
    };
    table->pfnSetIndirectAccess = [](Kernel kernel, ze_kernel_indirect_access_flags_t flags) {
        insist(kernel->indirect_access == 0, "indirect access is slow to set, and was set already");
        kernel->indirect_access = flags;
        return ok;
    };
    // The runtime may have only one thread.
    table->pfnSuggestMaxCooperativeGroupCount = [](Kernel, uint32_t* groups) { return *groups = 1, ok; };
    return ok;
}
