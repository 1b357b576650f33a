#include "hip_backend/runtime/api.h"

#include "support/error.h"

namespace zluda::hip {
namespace {

struct Meaning {
    Result result;
    Status status;
    const char* text;
};

constexpr Meaning meanings[] = {
    {Result::invalid_value, Status::invalid_value, "an argument is invalid"},
    {Result::out_of_memory, Status::out_of_memory, "there is not enough memory"},
    {Result::invalid_configuration, Status::invalid_value, "the launch's shape is invalid"},
    {Result::insufficient_driver, Status::no_device, "the amdgpu kernel driver is too old"},
    {Result::no_device, Status::no_device, "there is no GPU"},
    {Result::invalid_device, Status::no_device, "the GPU cannot be used"},
    {Result::invalid_image, Status::invalid_image, "the code object is invalid"},
    {Result::no_binary_for_gpu, Status::invalid_image, "the code object is for another processor"},
    {Result::peer_access_unsupported, Status::not_supported, "the GPUs cannot reach each other"},
    {Result::operating_system, Status::operating_system, "a system call failed"},
    {Result::invalid_handle, Status::invalid_value, "a handle is invalid"},
    {Result::not_found, Status::not_found, "it was not found"},
    {Result::illegal_address, Status::illegal_address, "a kernel used an illegal address"},
    {Result::launch_out_of_resources, Status::out_of_resources, "the kernel needs more than the GPU has"},
    {Result::host_memory_already_registered, Status::invalid_value, "the memory is registered already"},
    {Result::launch_failure, Status::launch_failed, "a kernel failed"},
    {Result::cooperative_launch_too_large, Status::out_of_resources, "the GPU cannot run so many blocks at once"},
    {Result::not_supported, Status::not_supported, "this GPU or this ROCm does not support it"},
};

}  // namespace

Api::Api(const os::Library& library) {
    const auto find = [&](const char* name) {
        void* function = library.find(name);
        if (!function) fail(Status::not_supported, "it lacks {}", name);
        return function;
    };
#define X(name, ...) name = reinterpret_cast<decltype(name)>(find(#name));
    HIP_FUNCTIONS(X)
#undef X
}

void check(Result result, std::string_view action) {
    if (result == Result::success) return;
    const int code = static_cast<int>(result);
    for (const Meaning& meaning : meanings) {
        if (meaning.result == result) fail(meaning.status, "{}: {} (HIP error {})", action, meaning.text, code);
    }
    fail(Status::internal, "{}: HIP error {}", action, code);
}

CurrentDevice::CurrentDevice(const Api& api, int device) : api_(api), device_(device), previous_(device) {
    // A failure here shows in the call that follows, and destructors must be able to use this.
    if (device >= 0 && api.hipGetDevice(&previous_) == Result::success && previous_ != device) api.hipSetDevice(device);
}

CurrentDevice::~CurrentDevice() {
    if (previous_ != device_) api_.hipSetDevice(previous_);
}

}  // namespace zluda::hip
