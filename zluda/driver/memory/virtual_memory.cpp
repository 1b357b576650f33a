#include "zluda/driver/memory/virtual_memory.h"

#include <algorithm>
#include <bit>

#include "zluda/driver/memory/pool.h"

namespace zluda::driver {
namespace {

constexpr uint64_t granularity = backend::virtual_memory_granularity;

struct Mapping {
    std::shared_ptr<Physical> physical;
    std::map<const Device*, CUmemAccess_flags> access;
};

std::map<Address, uint64_t>& reservations() {
    static auto& sizes = *new std::map<Address, uint64_t>;
    return sizes;
}

/// All devices share one address space, so any of them can reserve in it.
backend::Device& address_space() { return *devices()[0]->backend; }

Mapping& mapping_of(const Allocation& allocation) {
    require(allocation.origin == Allocation::Origin::mapping, "cuMemMap did not map the address");
    return *static_cast<Mapping*>(allocation.backing.get());
}

/// The range must consist of whole mappings.
std::vector<Allocation*> mappings_in(Address address, uint64_t bytes) {
    require(bytes > 0, "the range is empty");
    std::vector<Allocation*> found;
    for (uint64_t offset = 0; offset < bytes; offset += found.back()->bytes) {
        Allocation& next = allocation_holding(address + offset, 1);
        mapping_of(next);
        require(next.base == address + offset && next.bytes <= bytes - offset, "the range holds part of a mapping");
        found.push_back(&next);
    }
    return found;
}

Device& device_for(const CUmemAllocationProp& properties) {
    require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED, "the type of allocation is invalid");
    Device* device = device_at(properties.location);
    require(device || devices()[0]->info().host_reaches_device_memory, CUDA_ERROR_NOT_SUPPORTED,
            "the device cannot map host memory this way");
    return device ? *device : *devices()[0];
}

void require_granular(uint64_t value) { require(value % granularity == 0, "it is not a multiple of the granularity"); }

std::shared_ptr<Physical> find_physical(CUmemGenericAllocationHandle handle) {
    return find<Physical>(handle, CUDA_ERROR_INVALID_VALUE);
}

}  // namespace

std::pair<Address, uint64_t> reservation_at(Address address) {
    const auto after = reservations().upper_bound(address);
    require(after != reservations().begin() && address - std::prev(after)->first < std::prev(after)->second,
            "the address is not reserved");
    return *std::prev(after);
}

CUmemAccess_flags access_to(const Allocation& mapping, const Device* user) { return mapping_of(mapping).access[user]; }

void api::cuMemGetAllocationGranularity(size_t* result, const CUmemAllocationProp* properties,
                                        CUmemAllocationGranularity_flags option) {
    require(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, "the option is unknown");
    device_for(required(properties));
    required(result) = granularity;
}

void api::cuMemAddressReserve(CUdeviceptr* result, size_t bytes, size_t alignment, CUdeviceptr preferred,
                              unsigned long long flags) {
    require_flags(flags, 0);
    require(result && bytes > 0, "the size is zero, or the pointer null");
    require(alignment == 0 || std::has_single_bit(alignment), "the alignment is not a power of two");
    require_granular(bytes);
    *result = address_space().reserve(bytes, std::max(alignment, granularity), preferred % granularity ? 0 : preferred);
    reservations()[*result] = bytes;
}

void api::cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    require(reservation_at(address) == std::pair<Address, uint64_t>(address, bytes), "the range is not a reservation");
    require(!overlaps_allocation(address, bytes), "part of the range is still mapped");
    address_space().unreserve(address, bytes);
    reservations().erase(address);
}

void api::cuMemCreate(CUmemGenericAllocationHandle* result, size_t bytes, const CUmemAllocationProp* properties,
                      unsigned long long flags) {
    require_flags(flags, 0);
    require(result && bytes > 0, "the size is zero, or the pointer null");
    require_granular(bytes);
    Device& device = device_for(required(properties));
    require(!(properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR), CUDA_ERROR_NOT_SUPPORTED,
            "only file descriptors can be shared");
    // Compression is a request, and the properties that are read back tell whether it was granted.
    CUmemAllocationProp granted = *properties;
    granted.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_NONE;
    granted.allocFlags.gpuDirectRDMACapable = 0;
    const auto physical = create<Physical>(device, device.backend->create_physical(bytes), granted);
    physical->bytes = bytes;
    *result = handle_of(*physical);
}

void api::cuMemRelease(CUmemGenericAllocationHandle handle) {
    const auto physical = find_physical(handle);
    if (--physical->references == 0) physical->withdraw();
}

void api::cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* result, void* address) {
    Physical& physical = *mapping_of(allocation_holding(address_of(address), 1)).physical;
    required(result) = handle_of(physical);
    if (physical.references++ == 0) physical.publish();
}

void api::cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
    required(properties) = find_physical(handle)->properties;
}

void api::cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                   unsigned long long flags) {
    require_flags(flags, 0);
    const auto physical = find_physical(handle);
    require_granular(address | bytes | offset);
    const uint64_t available = physical->bytes.value_or(UINT64_MAX);
    require(bytes > 0 && offset < available && bytes <= available - offset, "the memory is smaller than the mapping");
    for (uint64_t reserved = 0; reserved < bytes;) {
        const auto [start, size] = reservation_at(address + reserved);
        reserved = start + size - address;
    }
    require(!overlaps_allocation(address, bytes), "part of the range is already mapped");

    physical->memory->map(address, offset, bytes);
    const bool on_device = physical->properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    add_allocation({Allocation::Origin::mapping, on_device ? backend::MemoryKind::device : backend::MemoryKind::pinned,
                    address, bytes, &physical->device, nullptr, std::make_shared<Mapping>(physical),
                    physical->properties.requestedHandleTypes});
}

void api::cuMemUnmap(CUdeviceptr address, size_t bytes) {
    for (const Allocation* mapping : mappings_in(address, bytes)) {
        mapping->device->backend->unmap(mapping->base, mapping->bytes);
        remove_allocation(mapping->base);
    }
}

void api::cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* grants, size_t count) {
    require(grants && count > 0, "there is no description of access");
    for (const Allocation* allocation : mappings_in(address, bytes)) {
        Mapping& mapping = mapping_of(*allocation);
        grant_access(*allocation->device, {grants, count});
        for (const CUmemAccessDesc& grant : std::span(grants, count)) {
            mapping.access[device_at(grant.location)] = grant.flags;
        }
        // One address space has one protection, which must suit the widest grant.
        unsigned widest = 0;
        for (const auto& [user, flags] : mapping.access) widest |= flags;
        using backend::Access;
        const Access access = widest == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? Access::read_write
                              : widest                                     ? Access::read
                                                                           : Access::none;
        allocation->device->backend->set_access(allocation->base, allocation->bytes, access);
    }
}

void api::cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
    required(flags) = access_to(allocation_holding(address, 1), device_at(required(location)));
}

void api::cuMemExportToShareableHandle(void* result, CUmemGenericAllocationHandle handle,
                                       CUmemAllocationHandleType type, unsigned long long flags) {
    require_flags(flags, 0);
    const auto physical = find_physical(handle);
    require(result && type && type == physical->properties.requestedHandleTypes,
            "the memory was not created for this type of handle");
    *static_cast<int*>(result) = physical->memory->export_descriptor();
}

void api::cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* result, void* descriptor,
                                         CUmemAllocationHandleType type) {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED,
            "only file descriptors can be shared");
    required(result);
    const auto context = current_context_if_any();
    Device& device = context ? context->device : *devices()[0];
    const CUmemAllocationProp properties{
        CU_MEM_ALLOCATION_TYPE_PINNED, type, {CU_MEM_LOCATION_TYPE_DEVICE, device.ordinal}};
    *result = handle_of(*create<Physical>(
        device, device.backend->import_physical(static_cast<int>(address_of(descriptor))), properties));
}

}  // namespace zluda::driver
