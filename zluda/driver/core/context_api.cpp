#include <algorithm>

#include "zluda/driver/code/image.h"
#include "zluda/driver/core/context.h"
#include "zluda/driver/core/event.h"
#include "zluda/driver/core/stream.h"
#include "zluda/driver/graph/capture.h"

namespace zluda::driver {
namespace {

unsigned checked_flags(unsigned flags) {
    require_flags(flags, CU_CTX_FLAGS_MASK);
    const unsigned schedule = flags & CU_CTX_SCHED_MASK;
    require((schedule & (schedule - 1)) == 0, "the scheduling flags exclude each other");
    return flags;
}

std::shared_ptr<Context> named_or_current(CUcontext handle) {
    return handle ? find<Context>(handle, CUDA_ERROR_INVALID_CONTEXT) : current_context_unchecked();
}

}  // namespace

void api::cuDevicePrimaryCtxRetain(CUcontext* result, CUdevice device) {
    Context& context = *find_device(device).primary;
    required(result) = handle_of(context);
    ++context.references;
    context.active = true;
}

void api::cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    Context& context = *find_device(device).primary;
    require(context.references > 0, CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    // The reference lasts through the reset, for the runtime's clean-up.
    if (context.references == 1) context.reset();
    if (context.references > 0) --context.references;
}

void api::cuDevicePrimaryCtxReset_v2(CUdevice device) {
    Context& context = *find_device(device).primary;
    const bool was_active = context.active;
    context.reset();
    context.flags = 0;
    // All contexts share one copy of them.
    if (was_active && std::ranges::none_of(Context::all(), &Context::active)) Image::reset_managed_variables();
}

void api::cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
    find_device(device).primary->flags = checked_flags(flags);
}

void api::cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
    const Context& context = *find_device(device).primary;
    required(flags) = context.flags;
    required(active) = context.active;
}

void api::cuCtxCreate_v4(CUcontext* result, CUctxCreateParams* parameters, unsigned flags, CUdevice device) {
    required(result);
    checked_flags(flags);
    if (parameters) {
        require(!parameters->cigParams, CUDA_ERROR_NOT_SUPPORTED, "there is no graphics interoperation");
        require(!parameters->execAffinityParams || parameters->numExecAffinityParams == 0,
                CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, "the device has no execution affinity");
    }
    const auto context = create<Context>(find_device(device), Context::Role::created);
    context->flags = flags;
    *result = handle_of(*context);
    this_thread().contexts.push_back(*result);
}

void api::cuCtxCreate_v3(CUcontext* result, CUexecAffinityParam* affinities, int count, unsigned flags,
                         CUdevice device) {
    CUctxCreateParams parameters{affinities, count, nullptr};
    api::cuCtxCreate_v4(result, &parameters, flags, device);
}

void api::cuCtxCreate_v2(CUcontext* result, unsigned flags, CUdevice device) {
    api::cuCtxCreate_v4(result, nullptr, flags, device);
}

void api::cuCtxDestroy_v2(CUcontext handle) {
    require(handle, "the context is null");
    const auto context = find<Context>(handle, CUDA_ERROR_INVALID_CONTEXT);
    require(context->role == Context::Role::created, CUDA_ERROR_INVALID_CONTEXT, "cuCtxCreate did not make it");
    destroy_context(*context);
}

void api::cuCtxAttach(CUcontext* result, unsigned flags) {
    require_flags(flags, 0);
    const auto context = current_context();
    required(result) = handle_of(*context);
    ++context->references;
}

void api::cuCtxDetach(CUcontext handle) {
    const auto context = current_context_unchecked();
    require(handle == handle_of(*context), CUDA_ERROR_INVALID_CONTEXT, "the context is not current");
    if (context->role == Context::Role::primary) return api::cuDevicePrimaryCtxRelease_v2(context->device.ordinal);
    if (context->references == 1) return api::cuCtxDestroy_v2(handle);
    --context->references;
}

void api::cuCtxPushCurrent_v2(CUcontext handle) {
    require(handle, "the context is null");
    this_thread().contexts.push_back(handle_of(*named_or_current(handle)));
}

void api::cuCtxPopCurrent_v2(CUcontext* result) {
    std::vector<CUcontext>& stack = this_thread().contexts;
    require(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
    set_if_wanted(result, stack.back());
    stack.pop_back();
}

void api::cuCtxSetCurrent(CUcontext handle) {
    if (handle) named_or_current(handle);
    std::vector<CUcontext>& stack = this_thread().contexts;
    if (!stack.empty()) stack.pop_back();
    if (handle) stack.push_back(handle);
}

void api::cuCtxGetCurrent(CUcontext* result) {
    const std::vector<CUcontext>& stack = this_thread().contexts;
    required(result) = stack.empty() ? nullptr : stack.back();
}

void api::cuCtxGetDevice(CUdevice* device) { api::cuCtxGetDevice_v2(device, nullptr); }

void api::cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
    required(device) = named_or_current(handle)->device.ordinal;
}

void api::cuCtxGetFlags(unsigned* flags) { required(flags) = current_context_unchecked()->flags; }
void api::cuCtxSetFlags(unsigned flags) { current_context_unchecked()->flags = checked_flags(flags); }
void api::cuCtxGetId(CUcontext handle, unsigned long long* id) { required(id) = named_or_current(handle)->id; }

void api::cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
    named_or_current(handle);
    required(version) = 3020;
}

void api::cuCtxSynchronize() { current_context()->synchronize(); }
void api::cuCtxSynchronize_v2(CUcontext handle) { usable_context(handle)->synchronize(); }

void api::cuCtxSetLimit(CUlimit limit, size_t value) { current_context()->root().set_limit(limit, value); }

void api::cuCtxGetLimit(size_t* value, CUlimit limit) {
    require(static_cast<unsigned>(limit) < CU_LIMIT_MAX, CUDA_ERROR_UNSUPPORTED_LIMIT, "the limit is unknown");
    required(value) = current_context()->root().limits[limit];
}

void api::cuCtxGetCacheConfig(CUfunc_cache* config) { required(config) = current_context()->cache_config; }

void api::cuCtxSetCacheConfig(CUfunc_cache config) {
    require(config <= CU_FUNC_CACHE_PREFER_EQUAL, "the configuration is unknown");
    current_context()->cache_config = config;
}

void api::cuCtxGetSharedMemConfig(CUsharedconfig* config) { required(config) = current_context()->shared_config; }

void api::cuCtxSetSharedMemConfig(CUsharedconfig config) {
    require(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE, "the configuration is unknown");
    current_context();
}

void api::cuCtxGetStreamPriorityRange(int* lowest, int* highest) {
    current_context();
    set_if_wanted(lowest, 0);
    set_if_wanted(highest, highest_priority);
}

void api::cuCtxResetPersistingL2Cache() { current_context(); }
void api::cuProfilerStart() { current_context(); }
void api::cuProfilerStop() { current_context(); }

void api::cuCtxGetExecAffinity(CUexecAffinityParam* affinity, CUexecAffinityType type) {
    require(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, "the type is unknown");
    required(affinity) = {type, {{current_context()->multiprocessors}}};
}

void api::cuCtxRecordEvent(CUcontext handle, CUevent event_handle) {
    const auto context = usable_context(handle);
    const auto event = find<Event>(event_handle);
    forbid_waiting_for_captures(*context);
    // A stream of its own, so that no other waits for what it gathers.
    const auto gatherer = Stream::open(*context, Stream::Role::ordinary, CU_STREAM_NON_BLOCKING);
    gatherer->retire();
    for (Context* other : Context::all()) {
        if (other != context.get() && &other->root() != context.get()) continue;
        for (const auto& stream : other->streams) gatherer->wait_for(*stream);
    }
    event->record(*gatherer);
}

void api::cuCtxWaitEvent(CUcontext handle, CUevent event_handle) {
    const auto context = usable_context(handle);
    const auto event = find<Event>(event_handle);
    forbid_waiting_for_captures(*context);
    require(!event->captured, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the event was recorded in a capture");
    // Streams that are opened later start behind the side stream.
    for (Context* other : Context::all()) {
        if (other != context.get() && &other->root() != context.get()) continue;
        other->side_stream();
        other->has_barrier = true;
        for (const auto& stream : other->streams) event->hold(*stream);
    }
}

void api::cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
    require_flags(flags, 0);
    const auto context = current_context();
    const auto peer = find<Context>(handle, CUDA_ERROR_INVALID_CONTEXT);
    backend::Device& device = *context->device.backend;
    require(&peer->device != &context->device && device.can_reach(*peer->device.backend),
            CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "the device cannot reach this peer");
    require(!context->peers.contains(handle), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "access is already enabled");
    device.enable_peer(*peer->device.backend);
    context->peers.insert(handle);
}

void api::cuCtxDisablePeerAccess(CUcontext handle) {
    find<Context>(handle, CUDA_ERROR_INVALID_CONTEXT);
    require(current_context()->peers.erase(handle), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "access is not enabled");
}

}  // namespace zluda::driver
