#include "ze_backend/runtime/api.h"

#include "support/os/library.h"
#include "support/os/platform.h"

namespace zluda::ze {
namespace {

Api load() {
    const os::Library loader(os::is_windows ? "ze_loader.dll" : "libze_loader.so.1");
    Api functions{};
#define X(name)                                                               \
    functions.name = reinterpret_cast<decltype(&::name)>(loader.find(#name)); \
    if (!functions.name) fail(Status::not_supported, "the Level Zero loader is too old: it lacks " #name);
    ZLUDA_ZE_FUNCTIONS(X)
#undef X
    return functions;
}

}  // namespace

const Api& api() {
    static const Api functions = load();
    return functions;
}

void check(ze_result_t result, const char* function) {
    const auto report = [&](Status status, const char* meaning) {
        fail(status, "{}: {} (Level Zero error {:#x})", function, meaning, static_cast<unsigned>(result));
    };
    switch (result) {
    case ZE_RESULT_SUCCESS: return;
    case ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY:
    case ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY:
    case ZE_RESULT_ERROR_UNSUPPORTED_SIZE: return report(Status::out_of_memory, "out of memory");
    case ZE_RESULT_ERROR_DEVICE_LOST:
        return report(Status::launch_failed,
                      "the GPU was reset, after a kernel's fault or because one ran for too long");
    case ZE_RESULT_ERROR_UNINITIALIZED: return report(Status::no_device, "no driver found a GPU");
    case ZE_RESULT_ERROR_UNSUPPORTED_FEATURE:
    case ZE_RESULT_ERROR_UNSUPPORTED_VERSION: return report(Status::not_supported, "the driver lacks this");
    case ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION:
    case ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION:
        return report(Status::out_of_resources, "the GPU cannot run that shape");
    case ZE_RESULT_ERROR_INVALID_NATIVE_BINARY: return report(Status::invalid_image, "the driver refuses that binary");
    case ZE_RESULT_ERROR_INVALID_ARGUMENT: return report(Status::invalid_value, "invalid argument");
    default: return report(Status::internal, "failed");
    }
}

}  // namespace zluda::ze
