#include <cstring>

#include "zluda/driver/memory/allocation.h"
#include "zluda/driver/memory/pool.h"
#include "zluda/driver/memory/virtual_memory.h"

namespace zluda::driver {
namespace {

using backend::MemoryKind;
using Origin = Allocation::Origin;

template <typename T>
void put(void* data, const T& value) {
    std::memcpy(data, static_cast<const void*>(&value), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
}

/// Callers keep these flags in a bool or in a zeroed integer, and one byte suits both.
void put_flag(void* data, bool value) { put(data, value); }

/// Without `memory`, the answer for an address that we do not know.
void get_attribute(void* data, CUpointer_attribute attribute, const Allocation* memory, Address address) {
    require(data, "a pointer argument is null");
    const Origin origin = memory ? memory->origin : Origin::variable;
    const bool is_mapping = origin == Origin::mapping;
    const Address base = memory ? address - memory->offset_of(address) : 0;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return put<CUcontext>(data, memory && memory->context ? handle_of(*memory->context) : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return put<unsigned>(data, !memory ? 0 : memory->is_host_memory() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return put<Address>(data, memory ? memory->device_address(address) : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        if (!memory) return put(data, address);
        return put<Address>(data, memory->kind == MemoryKind::device ? 0 : memory->host_address(address));
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return put<unsigned>(data, memory && memory->synchronous_copies);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID: return put<uint64_t>(data, memory ? memory->id : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return put<unsigned>(data, memory && memory->kind == MemoryKind::managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return put(data, memory ? memory->device->ordinal : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return put_flag(data, origin == Origin::device && memory->kind == MemoryKind::device &&
                                  memory->device->info().can_export_memory);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return put(data, is_mapping ? reservation_at(address).first : base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return put<size_t>(data, is_mapping ? reservation_at(address).second : memory ? memory->bytes : 0);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return put(data, base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return put<size_t>(data, memory ? memory->bytes : 0);
    case CU_POINTER_ATTRIBUTE_MAPPED: return put_flag(data, memory);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return put<unsigned>(data, is_mapping || origin == Origin::pool ? memory->flags : 0);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE: return put_flag(data, false);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: {
        if (is_mapping) return put<unsigned>(data, access_to(*memory, &current_context()->device));
        const bool read_only = origin == Origin::registered && (memory->flags & CU_MEMHOSTREGISTER_READ_ONLY);
        return put<unsigned>(data, !memory     ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE
                                   : read_only ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ
                                               : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE);
    }
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return put<CUmemoryPool>(data, origin == Origin::pool ? pool_of(*memory) : nullptr);
    case CU_POINTER_ATTRIBUTE_P2P_TOKENS: reject(CUDA_ERROR_NOT_SUPPORTED, "other PCI devices cannot reach the memory");
    }
    reject(CUDA_ERROR_INVALID_VALUE, "the attribute is unknown");
}

}  // namespace

void api::cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
    const Allocation& memory = allocation_holding(address, 1);
    require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || memory.kind != MemoryKind::device,
            "device memory has no host address");
    get_attribute(data, attribute, &memory, address);
}

void api::cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data, CUdeviceptr address) {
    require(count > 0 && attributes && data, "there is no attribute");
    const Allocation* memory = allocation_at(address);
    for (unsigned i = 0; i < count; ++i) get_attribute(data[i], attributes[i], memory, address);
}

void api::cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr address) {
    require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, "the attribute cannot be set");
    allocation_holding(address, 1).synchronous_copies = required(static_cast<const uint8_t*>(value)) != 0;
}

}  // namespace zluda::driver
