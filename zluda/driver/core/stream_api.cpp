#include <algorithm>

#include "zluda/driver/core/stream.h"
#include "zluda/driver/graph/capture.h"

namespace zluda::driver {
namespace {

void require_stream_attribute(CUstreamAttrID which) {
    switch (which) {
    case CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY:
    case CU_STREAM_ATTRIBUTE_PRIORITY:
    case CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN: return;
    default: reject(CUDA_ERROR_INVALID_VALUE, "streams have no such attribute");
    }
}

}  // namespace

void api::cuStreamCreate(CUstream* result, unsigned flags) { api::cuStreamCreateWithPriority(result, flags, 0); }

void api::cuStreamCreateWithPriority(CUstream* result, unsigned flags, int priority) {
    require_flags(flags, CU_STREAM_NON_BLOCKING);
    required(result);
    *result = handle_of(*Stream::open(*current_context(), Stream::Role::ordinary, flags, priority));
}

void api::cuStreamDestroy_v2(CUstream handle) {
    const auto stream = find<Stream>(handle);
    stream->retire();
    if (stream->collect()) std::erase(stream->context->streams, stream);
}

void api::cuStreamGetPriority(CUstream stream, int* priority) { required(priority) = find_stream(stream)->priority; }
void api::cuStreamGetFlags(CUstream stream, unsigned* flags) { required(flags) = find_stream(stream)->flags; }
void api::cuStreamGetId(CUstream stream, unsigned long long* id) { required(id) = find_stream(stream)->id; }

void api::cuStreamGetDevice(CUstream stream, CUdevice* device) {
    required(device) = find_stream(stream)->context->device.ordinal;
}

void api::cuStreamGetCtx(CUstream stream, CUcontext* context) {
    required(context) = handle_of(*find_stream(stream)->context);
}

CUresult api::cuStreamQuery(CUstream stream) {
    return find_stream(stream)->query() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

void api::cuStreamSynchronize(CUstream stream) { find_stream(stream)->synchronize(); }

void api::cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
    find_stream(stream)->submit(host_command(function, argument));
}

void api::cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void* argument, unsigned flags) {
    require_flags(flags, 0);
    require(callback, "the callback is null");
    const auto stream = find_stream(handle);
    forbid_waiting_for_capture(*stream);
    stream->call_program([=](CUresult status) { callback(handle, status, argument); });
}

void api::cuStreamGetAttribute(CUstream handle, CUstreamAttrID which, CUstreamAttrValue* value) {
    require_stream_attribute(which);
    const auto stream = find_stream(handle);
    required(value) = stream->attributes.get(which);
    if (which == CU_STREAM_ATTRIBUTE_PRIORITY) value->priority = stream->priority;
}

void api::cuStreamSetAttribute(CUstream handle, CUstreamAttrID which, const CUstreamAttrValue* value) {
    require_stream_attribute(which);
    const auto stream = find_stream(handle);
    stream->attributes.set(which, required(value));
    if (which == CU_STREAM_ATTRIBUTE_PRIORITY) stream->priority = std::clamp(value->priority, highest_priority, 0);
}

void api::cuStreamCopyAttributes(CUstream destination, CUstream source) {
    const auto to = find_stream(destination), from = find_stream(source);
    require(to->context == from->context, "the streams are of different contexts");
    to->attributes = from->attributes;
    to->priority = from->priority;
}

}  // namespace zluda::driver
