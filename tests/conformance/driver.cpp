#include "tests/conformance/driver.h"

#include <array>
#include <stdexcept>

#include "support/os/library.h"
#include "tests/conformance/calls.h"
#include "zluda/common/installation.h"

namespace conformance {

void* entry_point(const char* name) {
    static const zluda::os::Library library(zluda::driver_name);
    void* function = library.find(name);
    if (!function) throw std::runtime_error(std::string("the driver lacks ") + name);
    return function;
}

static std::string name_of(CUresult result) {
    const char* name = nullptr;
    return DRIVER(cuGetErrorName)(result, &name) == CUDA_SUCCESS ? name : "error " + std::to_string(result);
}

void check(CUresult result, const char* call) {
    if (result != CUDA_SUCCESS) throw std::runtime_error(call + (": " + name_of(result)));
}

namespace {

CUcontext context = nullptr;
/// A fault stays with its context, so the next case takes a new one.
bool context_has_faulted = false;

void prepare_context() {
    if (context && !context_has_faulted) return;
    CALL(cuInit, 0);
    CUdevice device = 0;
    CALL(cuDeviceGet, &device, 0);
    if (context) {
        CALL(cuDevicePrimaryCtxReset, device);
        CALL(cuDevicePrimaryCtxRelease, device);
        context = nullptr;
    }
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, 4096);
    context_has_faulted = false;
}

CUresult synchronize() {
    const CUresult result = DRIVER(cuStreamSynchronize)(nullptr);
    context_has_faulted = result != CUDA_SUCCESS;
    return result;
}

}  // namespace

Buffer::Buffer(const void* contents, size_t bytes) : bytes_(bytes) {
    CUdeviceptr address = 0;
    CALL(cuMemAlloc, &address, bytes);
    address_ = address;
    CALL(cuMemcpyHtoD, address, contents, bytes);
}

Buffer::~Buffer() { DRIVER(cuMemFree)(address_); }

void Buffer::read_into(void* contents) const { CALL(cuMemcpyDtoH, contents, address_, bytes_); }

Module::Module(const std::string& ptx) {
    prepare_context();
    std::array<char, 4096> log{};
    std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size())};
    CUmodule module = nullptr;
    const CUresult result =
        DRIVER(cuModuleLoadDataEx)(&module, ptx.c_str(), options.size(), options.data(), values.data());
    if (result != CUDA_SUCCESS) throw std::runtime_error("cuModuleLoadDataEx: " + name_of(result) + "\n" + log.data());
    handle_ = module;
}

Module::~Module() { DRIVER(cuModuleUnload)(static_cast<CUmodule>(handle_)); }

void Module::launch(const std::string& kernel, const Shape& shape, std::vector<uint64_t>& arguments) const {
    CUfunction function = nullptr;
    CALL(cuModuleGetFunction, &function, static_cast<CUmodule>(handle_), kernel.c_str());
    if (shape.shared_bytes) {
        CALL(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shape.shared_bytes);
    }
    std::vector<void*> pointers;
    pointers.reserve(arguments.size());
    for (uint64_t& argument : arguments) pointers.push_back(&argument);
    CALL(cuLaunchKernel, function, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y,
         shape.block.z, shape.shared_bytes, nullptr, pointers.data(), nullptr);
}

void Module::run(const std::string& kernel, const Shape& shape, std::vector<uint64_t> arguments) const {
    launch(kernel, shape, arguments);
    check(synchronize(), kernel.c_str());
}

std::string Module::run_to_fault(const std::string& kernel, const Shape& shape, std::vector<uint64_t> arguments) const {
    launch(kernel, shape, arguments);
    return name_of(synchronize());
}

}  // namespace conformance
