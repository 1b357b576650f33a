// The Level Zero loader, opened at run time.
#pragma once

#include <level_zero/ze_api.h>

#include <utility>

#include "support/error.h"

namespace zluda::ze {

// clang-format off
#define ZLUDA_ZE_FUNCTIONS(X) \
    X(zeInit) X(zeDriverGet) X(zeDriverGetProperties) X(zeDriverGetExtensionProperties) \
    X(zeDriverGetExtensionFunctionAddress) \
    X(zeDeviceGet) X(zeDeviceGetProperties) X(zeDeviceGetComputeProperties) X(zeDeviceGetModuleProperties) \
    X(zeDeviceGetMemoryProperties) X(zeDeviceGetCacheProperties) X(zeDeviceGetCommandQueueGroupProperties) \
    X(zeDeviceCanAccessPeer) X(zeDevicePciGetPropertiesExt) X(zeContextCreate) X(zeContextDestroy) \
    X(zeMemAllocDevice) X(zeMemAllocHost) X(zeMemAllocShared) X(zeMemFree) \
    X(zeModuleCreate) X(zeModuleDestroy) X(zeModuleGetNativeBinary) X(zeModuleBuildLogGetString) \
    X(zeModuleBuildLogDestroy) X(zeKernelCreate) X(zeKernelDestroy) X(zeKernelSetArgumentValue) \
    X(zeKernelSetGroupSize) X(zeKernelSetIndirectAccess) X(zeKernelSuggestMaxCooperativeGroupCount) \
    X(zeCommandListCreateImmediate) X(zeCommandListDestroy) X(zeCommandListAppendBarrier) \
    X(zeCommandListAppendMemoryCopy) X(zeCommandListAppendMemoryCopyRegion) X(zeCommandListAppendMemoryFill) \
    X(zeCommandListAppendLaunchKernel) X(zeCommandListAppendLaunchCooperativeKernel) \
    X(zeCommandListAppendWriteGlobalTimestamp) \
    X(zeEventPoolCreate) X(zeEventPoolDestroy) X(zeEventCreate) X(zeEventDestroy) X(zeEventHostReset) \
    X(zeEventHostSignal) X(zeEventHostSynchronize) X(zeEventQueryStatus)
// clang-format on

struct Api {
#define X(name) decltype(&::name) name;
    ZLUDA_ZE_FUNCTIONS(X)
#undef X
};

/// Throws Status::not_found if the loader is missing, and Status::not_supported if it is too old.
const Api& api();

/// Throws the Error that a failure amounts to.
void check(ze_result_t result, const char* function);

#define ZE_CALL(function, ...) ::zluda::ze::check(::zluda::ze::api().function(__VA_ARGS__), #function)

/// Destroys its handle with the function `destroy` of Api.
template <typename Handle, auto destroy>
class Owned {
public:
    Owned() = default;
    Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
    ~Owned() {
        if (handle_) (api().*destroy)(handle_);
    }

    operator Handle() const { return handle_; }
    Handle* out() { return &handle_; }

private:
    Handle handle_ = nullptr;
};

}  // namespace zluda::ze
