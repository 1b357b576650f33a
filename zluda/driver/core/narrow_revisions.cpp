// The first revisions of calls that return sizes and addresses in 32 bits.
#include <algorithm>

#include "zluda/driver/core/call.h"

namespace zluda::driver {
namespace {

unsigned saturated(size_t bytes) { return std::min<size_t>(bytes, UINT32_MAX); }

unsigned narrowed(uint64_t value) {
    require(value <= UINT32_MAX, "the result does not fit 32 bits; use the _v2 revision");
    return value;
}

CUDA_ARRAY_DESCRIPTOR widened(const CUDA_ARRAY_DESCRIPTOR_v1& d) {
    return {d.Width, d.Height, d.Format, d.NumChannels};
}

}  // namespace

void api::cuDeviceTotalMem(unsigned* bytes, CUdevice device) {
    size_t wide = 0;
    api::cuDeviceTotalMem_v2(&wide, device);
    required(bytes) = saturated(wide);
}

void api::cuMemGetInfo(unsigned* free, unsigned* total) {
    size_t wide_free = 0, wide_total = 0;
    api::cuMemGetInfo_v2(&wide_free, &wide_total);
    set_if_wanted(free, saturated(wide_free));
    set_if_wanted(total, saturated(wide_total));
}

void api::cuMemGetAddressRange(CUdeviceptr_v1* base, unsigned* bytes, CUdeviceptr_v1 address) {
    CUdeviceptr wide_base = 0;
    size_t wide_bytes = 0;
    api::cuMemGetAddressRange_v2(&wide_base, &wide_bytes, address);
    set_if_wanted(base, narrowed(wide_base));
    set_if_wanted(bytes, narrowed(wide_bytes));
}

void api::cuMemHostGetDevicePointer(CUdeviceptr_v1* result, void* pointer, unsigned flags) {
    CUdeviceptr wide = 0;
    api::cuMemHostGetDevicePointer_v2(&wide, pointer, flags);
    required(result) = narrowed(wide);
}

void api::cuArrayCreate(CUarray* result, const CUDA_ARRAY_DESCRIPTOR_v1* descriptor) {
    const CUDA_ARRAY_DESCRIPTOR wide = widened(required(descriptor));
    api::cuArrayCreate_v2(result, &wide);
}

void api::cuArray3DCreate(CUarray* result, const CUDA_ARRAY3D_DESCRIPTOR_v1* descriptor) {
    const CUDA_ARRAY3D_DESCRIPTOR_v1& d = required(descriptor);
    const CUDA_ARRAY3D_DESCRIPTOR wide{d.Width, d.Height, d.Depth, d.Format, d.NumChannels, d.Flags};
    api::cuArray3DCreate_v2(result, &wide);
}

void api::cuArrayGetDescriptor(CUDA_ARRAY_DESCRIPTOR_v1* descriptor, CUarray array) {
    CUDA_ARRAY_DESCRIPTOR d;
    api::cuArrayGetDescriptor_v2(&d, array);
    required(descriptor) = {narrowed(d.Width), narrowed(d.Height), d.Format, d.NumChannels};
}

void api::cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR_v1* descriptor, CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR d;
    api::cuArray3DGetDescriptor_v2(&d, array);
    required(descriptor) = {narrowed(d.Width), narrowed(d.Height), narrowed(d.Depth), d.Format, d.NumChannels, d.Flags};
}

void api::cuTexRefSetAddress(unsigned* offset, CUtexref reference, CUdeviceptr_v1 address, unsigned bytes) {
    size_t wide = 0;
    api::cuTexRefSetAddress_v2(&wide, reference, address, bytes);
    set_if_wanted(offset, narrowed(wide));
}

void api::cuTexRefSetAddress2D(CUtexref reference, const CUDA_ARRAY_DESCRIPTOR_v1* descriptor, CUdeviceptr_v1 address,
                               unsigned pitch) {
    const CUDA_ARRAY_DESCRIPTOR wide = widened(required(descriptor));
    api::cuTexRefSetAddress2D_v3(reference, &wide, address, pitch);
}

void api::cuTexRefGetAddress(CUdeviceptr_v1* result, CUtexref reference) {
    CUdeviceptr wide = 0;
    api::cuTexRefGetAddress_v2(&wide, reference);
    required(result) = narrowed(wide);
}

}  // namespace zluda::driver
