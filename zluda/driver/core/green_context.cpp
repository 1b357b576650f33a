// Green contexts, and the shares of a device that they are made from.
#include <algorithm>

#include "zluda/driver/core/context.h"
#include "zluda/driver/core/stream.h"

namespace zluda::driver {
namespace {

struct ResourceDescription : Object {
    using Handle = CUdevResourceDesc;
    static constexpr const char* kind = "resource description";

    uint32_t multiprocessors = 0;
};

CUdevResource resource_of(uint32_t multiprocessors, CUdevResourceType type = CU_DEV_RESOURCE_TYPE_SM) {
    require(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE, "the type of resource is unknown");
    CUdevResource resource{.type = multiprocessors ? type : CU_DEV_RESOURCE_TYPE_INVALID};
    resource.sm = {.smCount = multiprocessors, .minSmPartitionSize = 1, .smCoscheduledAlignment = 1};
    return resource;
}

uint32_t multiprocessors_of(const CUdevResource& resource) {
    require(resource.type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE, "the resource is invalid");
    return resource.sm.smCount;
}

/// A green context has one handle, under two types.
CUcontext as_context(CUgreenCtx green) {
    const auto handle = reinterpret_cast<CUcontext>(green);
    require(find<Context>(handle, CUDA_ERROR_INVALID_CONTEXT)->role == Context::Role::green, CUDA_ERROR_INVALID_CONTEXT,
            "the context is not a green one");
    return handle;
}

}  // namespace

void api::cuDeviceGetDevResource(CUdevice device, CUdevResource* resource, CUdevResourceType type) {
    required(resource) = resource_of(find_device(device).info().multiprocessors, type);
}

void api::cuCtxGetDevResource(CUcontext context, CUdevResource* resource, CUdevResourceType type) {
    required(resource) = resource_of(usable_context(context)->multiprocessors, type);
}

void api::cuGreenCtxGetDevResource(CUgreenCtx green, CUdevResource* resource, CUdevResourceType type) {
    api::cuCtxGetDevResource(as_context(green), resource, type);
}

void api::cuDevSmResourceSplitByCount(CUdevResource* groups, unsigned* group_count, const CUdevResource* input,
                                      CUdevResource* remaining, unsigned flags, unsigned least) {
    require_flags(
        flags, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING | CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE);
    const uint32_t total = multiprocessors_of(required(input));
    const uint32_t each = std::max(least, 1U);
    require(each <= total, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, "there are not that many multiprocessors");
    required(group_count) = groups ? std::min(required(group_count), total / each) : total / each;
    if (!groups) return;
    std::fill_n(groups, *group_count, resource_of(each));
    set_if_wanted(remaining, resource_of(total - *group_count * each));
}

void api::cuDevResourceGenerateDesc(CUdevResourceDesc* result, CUdevResource* resources, unsigned count) {
    require(result && count > 0, "there is no resource");
    uint32_t total = 0;
    for (const CUdevResource& resource : required(resources, count)) total += multiprocessors_of(resource);
    // CUDA has no call that destroys one, so equal ones are shared.
    static auto& descriptions = *new std::map<uint32_t, CUdevResourceDesc>;
    if (!descriptions.contains(total)) {
        const auto description = create<ResourceDescription>();
        description->multiprocessors = total;
        descriptions[total] = handle_of(*description);
    }
    *result = descriptions[total];
}

void api::cuGreenCtxCreate(CUgreenCtx* result, CUdevResourceDesc description, CUdevice ordinal, unsigned flags) {
    require(result && flags == CU_GREEN_CTX_DEFAULT_STREAM, "the flags must be CU_GREEN_CTX_DEFAULT_STREAM");
    Device& device = find_device(ordinal);
    const uint32_t share = find<ResourceDescription>(description, CUDA_ERROR_INVALID_VALUE)->multiprocessors;
    require(share > 0 && share <= device.info().multiprocessors, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
            "the device does not have these multiprocessors");
    CUcontext primary = nullptr;
    api::cuDevicePrimaryCtxRetain(&primary, ordinal);
    const auto context = create<Context>(device, Context::Role::green);
    context->multiprocessors = share;
    *result = reinterpret_cast<CUgreenCtx>(handle_of(*context));
}

void api::cuGreenCtxDestroy(CUgreenCtx green) {
    const auto context = find<Context>(as_context(green));
    destroy_context(*context);
    api::cuDevicePrimaryCtxRelease_v2(context->device.ordinal);
}

void api::cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) { required(context) = as_context(green); }

void api::cuGreenCtxGetId(CUgreenCtx green, unsigned long long* id) {
    if (!green) green = reinterpret_cast<CUgreenCtx>(handle_of(*current_context_unchecked()));
    api::cuCtxGetId(as_context(green), id);
}

void api::cuGreenCtxRecordEvent(CUgreenCtx green, CUevent event) { api::cuCtxRecordEvent(as_context(green), event); }
void api::cuGreenCtxWaitEvent(CUgreenCtx green, CUevent event) { api::cuCtxWaitEvent(as_context(green), event); }

void api::cuGreenCtxStreamCreate(CUstream* result, CUgreenCtx green, unsigned flags, int priority) {
    require(result && flags == CU_STREAM_NON_BLOCKING, "the flags must be CU_STREAM_NON_BLOCKING");
    *result = handle_of(*Stream::open(*usable_context(as_context(green)), Stream::Role::ordinary, flags, priority));
}

void api::cuStreamGetGreenCtx(CUstream stream, CUgreenCtx* green) {
    const Context& context = *find_stream(stream)->context;
    const bool is_green = context.role == Context::Role::green;
    required(green) = is_green ? reinterpret_cast<CUgreenCtx>(handle_of(context)) : nullptr;
}

void api::cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
    set_if_wanted(context, handle_of(find_stream(stream)->context->root()));
    if (green) api::cuStreamGetGreenCtx(stream, green);
}

}  // namespace zluda::driver
