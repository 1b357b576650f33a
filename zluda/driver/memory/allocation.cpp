#include "zluda/driver/memory/allocation.h"

#include <algorithm>
#include <cstring>

#include "support/bits.h"
#include "support/os/pages.h"
#include "zluda/driver/core/ending.h"
#include "zluda/driver/graph/capture.h"
#include "zluda/driver/graph/memory.h"
#include "zluda/driver/memory/pinned_blocks.h"
#include "zluda/driver/memory/pool.h"

namespace zluda::driver {
namespace {

using backend::MemoryKind;
using Origin = Allocation::Origin;

struct Table {
    std::map<Address, Allocation> by_base;
    std::map<Address, Address> host_bases;  ///< of registered memory that has another address on its device
};

Table& table() {
    static Table& all = *new Table;
    return all;
}

Allocation* lookup(Address address) {
    const auto after = table().by_base.upper_bound(address);
    if (after == table().by_base.begin()) return nullptr;
    Allocation& candidate = std::prev(after)->second;
    return address - candidate.base < candidate.bytes ? &candidate : nullptr;
}

Address allocate(uint64_t bytes, Origin origin, MemoryKind kind, unsigned flags) {
    const auto context = current_context();
    forbid_during_capture();
    if (bytes == 0) return 0;
    require(bytes < uint64_t{1} << 56, CUDA_ERROR_OUT_OF_MEMORY, "the size exceeds the address space");
    if (kind == MemoryKind::pinned && bytes <= max_packed_pinned_bytes && !context->device.info().checks_memory) {
        const auto part = allocate_packed_pinned(context->device, bytes);
        return add_allocation(
                   {origin, kind, address_of(part.get()), bytes, &context->device, &context->root(), part, flags})
            .base;
    }
    const auto buffer = allocate_or_reclaim(context->device, bytes, kind);
    return add_allocation({origin, kind, buffer->address, bytes, &context->device, &context->root(), buffer, flags})
        .base;
}

/// For the revisions with 32-bit addresses.
uint32_t allocate_low(uint64_t bytes, Origin origin) {
    const auto context = current_context();
    require(bytes > 0, "the size is zero");
    const std::shared_ptr<void> pages(os::map_low_pages(bytes), [bytes](void* p) { os::unmap_pages(p, bytes); });
    backend::Device& device = *context->device.backend;
    const Address address = device.register_host(pages.get(), bytes);
    const std::shared_ptr<void> backing(
        pages.get(), [&device, pages](void* memory) { clean_up([&] { device.unregister_host(memory); }); });
    if (address != address_of(pages.get())) {
        fail(Status::not_supported, "the device has no 32-bit addresses; use the _v2 revisions of the memory calls");
    }
    const MemoryKind kind = origin == Origin::host ? MemoryKind::pinned : MemoryKind::device;
    add_allocation({origin, kind, address, bytes, &context->device, &context->root(), backing});
    return static_cast<uint32_t>(address);
}

uint64_t pitch_for(uint64_t width, uint64_t height, unsigned element_bytes) {
    require(element_bytes > 0 && element_bytes <= 16, "the element size is invalid");
    require(width < uint64_t{1} << 56 && (height == 0 || align_up(width, texture_alignment) < UINT64_MAX / height),
            CUDA_ERROR_OUT_OF_MEMORY, "the size exceeds the address space");
    return align_up(width, texture_alignment);
}

Allocation& host_allocation(void* pointer) {
    Allocation* found = allocation_at(address_of(pointer));
    require(found && found->kind != MemoryKind::device, "the address is not of pinned memory");
    return *found;
}

/// Shows what kernels printed, as a wait would. False if there is work to wait for, or a fault to record.
bool collect_if_idle(const Context& context) try {
    return std::ranges::all_of(context.streams,
                               [](const auto& stream) { return stream->queue().is_idle() && !stream->collect(); });
} catch (const Error&) {
    return false;
}

/// Memory of another process, which stays mapped until each opening is closed.
struct Import {
    Device& device;
    backend::Device::SharedHandle handle;
    backend::Device::Imported memory = device.backend->import_allocation(handle);
    unsigned openings = 1;

    ~Import() {
        clean_up([this] { device.backend->close_import(memory.address); });
    }
};

}  // namespace

Address Allocation::host_address(Address address) const {
    const bool reachable = kind != MemoryKind::device || device->info().host_reaches_device_memory;
    return reachable ? base + offset_of(address) : 0;
}

Allocation& add_allocation(Allocation allocation) {
    if (allocation.base_on_device != allocation.base) table().host_bases[allocation.base_on_device] = allocation.base;
    const Address base = allocation.base;
    return table().by_base.insert_or_assign(base, std::move(allocation)).first->second;
}

void remove_allocation(Address base) {
    // The entry leaves the table before it ends, because its backing may remove others.
    const auto entry = table().by_base.extract(base);
    if (entry) table().host_bases.erase(entry.mapped().base_on_device);
}

void remove_allocations_of(const Context& context) {
    std::vector<Address> owned;
    for (const auto& [base, allocation] : table().by_base) {
        if (allocation.context == &context) owned.push_back(base);
    }
    for (const Address base : owned) remove_allocation(base);
}

Allocation* allocation_at(Address address) {
    if (Allocation* found = lookup(address)) return found;
    const auto after = table().host_bases.upper_bound(address);
    if (after == table().host_bases.begin()) return nullptr;
    Allocation* registered = lookup(std::prev(after)->second);
    return address - registered->base_on_device < registered->bytes ? registered : nullptr;
}

Allocation& allocation_holding(Address address, uint64_t bytes) {
    Allocation* first = allocation_at(address);
    if (!first) reject(CUDA_ERROR_INVALID_VALUE, format("{:#x} is not in any allocation", address));
    uint64_t available = first->bytes - first->offset_of(address);
    while (available < bytes && first->origin == Origin::mapping) {
        const Allocation* next = lookup(address + available);
        if (!next || next->origin != Origin::mapping) break;
        available += next->bytes;
    }
    if (available < bytes) {
        reject(CUDA_ERROR_INVALID_VALUE,
               format("{} bytes at {:#x} overrun their allocation by {}", bytes, address, bytes - available));
    }
    return *first;
}

bool overlaps_allocation(Address address, uint64_t bytes) {
    const auto next = table().by_base.lower_bound(address);
    return lookup(address) || (next != table().by_base.end() && next->first - address < bytes);
}

void visit_allocations(const std::function<void(const Allocation&)>& visit) {
    for (const auto& [base, allocation] : table().by_base) visit(allocation);
}

void free_allocation(Address base, Origin origin) {
    refuse_to_hold_up_exit();
    const Allocation* found = lookup(base);
    require(found && found->base == base && found->origin == origin,
            "no allocation that this call can free starts at the address");
    const uint64_t id = found->id;
    const Device* only_device = found->kind == MemoryKind::device ? found->device : nullptr;
    std::vector<std::shared_ptr<Context>> users;
    for (Context* context : Context::all()) {
        const bool may_use = !only_device || &context->device == only_device || !context->peers.empty();
        if (may_use && !collect_if_idle(*context)) users.push_back(shared(*context));
    }
    for (const auto& context : users) context->drain();
    release_spare_pool_memory();
    found = lookup(base);
    require(found && found->id == id, "another thread has freed the memory");
    if (origin == Origin::pool) return free_pooled(base, nullptr);
    if (origin == Origin::graph) return free_graph_memory(base, nullptr);
    remove_allocation(base);
}

Device* device_at(const CUmemLocation& location) {
    switch (location.type) {
    case CU_MEM_LOCATION_TYPE_DEVICE: return &find_device(location.id);
    case CU_MEM_LOCATION_TYPE_HOST_NUMA: require(location.id >= 0, "the NUMA node is invalid"); [[fallthrough]];
    case CU_MEM_LOCATION_TYPE_HOST:
    case CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT: return nullptr;
    default: reject(CUDA_ERROR_INVALID_VALUE, "the type of location is invalid");
    }
}

void api::cuMemGetInfo_v2(size_t* free, size_t* total) {
    const backend::MemoryUse use = current_context()->device.backend->memory_use();
    set_if_wanted(free, use.free_bytes);
    set_if_wanted(total, use.total_bytes);
}

void api::cuMemAlloc_v2(CUdeviceptr* result, size_t bytes) {
    require(result && bytes > 0, "the size is zero, or the pointer null");
    *result = allocate(bytes, Origin::device, MemoryKind::device, 0);
}

void api::cuMemAllocPitch_v2(CUdeviceptr* result, size_t* pitch, size_t width, size_t height, unsigned element_bytes) {
    required(pitch) = pitch_for(width, height, element_bytes);
    api::cuMemAlloc_v2(result, *pitch * height);
}

void api::cuMemAllocManaged(CUdeviceptr* result, size_t bytes, unsigned flags) {
    require(result && bytes > 0, "the size is zero, or the pointer null");
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, "the flags are invalid");
    *result = allocate(bytes, Origin::device, MemoryKind::managed, flags);
}

void api::cuMemFree_v2(CUdeviceptr address) {
    if (address == 0) return;
    forbid_during_capture();
    const Allocation* found = lookup(address);
    const bool stream_ordered = found && (found->origin == Origin::pool || found->origin == Origin::graph);
    free_allocation(address, stream_ordered ? found->origin : Origin::device);
    // Freeing has gone through these already, so this is quicker than finding the current one by its handle.
    const std::vector<CUcontext>& stack = this_thread().contexts;
    for (const Context* context : Context::all()) {
        if (!stack.empty() && handle_of(*context) == stack.back()) context->check();
    }
}

void api::cuMemHostAlloc(void** result, size_t bytes, unsigned flags) {
    require_flags(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED);
    required(result);
    *result = pointer_to(allocate(bytes, Origin::host, MemoryKind::pinned, flags));
}

void api::cuMemAllocHost_v2(void** result, size_t bytes) { api::cuMemHostAlloc(result, bytes, 0); }

void api::cuMemFreeHost(void* pointer) {
    if (!pointer) return;
    forbid_during_capture();
    free_allocation(address_of(pointer), Origin::host);
}

void api::cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned flags) {
    require_flags(flags, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_IOMEMORY |
                             CU_MEMHOSTREGISTER_READ_ONLY);
    const auto context = current_context();
    forbid_during_capture();
    require(pointer && bytes > 0 && os::is_mapped(pointer, bytes), "the range is not memory of this process");
    require(!overlaps_allocation(address_of(pointer), bytes), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
            "the range overlaps one that is registered or allocated");
    backend::Device& device = *context->device.backend;
    const Address on_device = device.register_host(pointer, bytes);
    const std::shared_ptr<void> backing(pointer,
                                        [&device](void* memory) { clean_up([&] { device.unregister_host(memory); }); });
    add_allocation({Origin::registered, MemoryKind::pinned, address_of(pointer), bytes, &context->device,
                    &context->root(), backing, flags, on_device});
}

void api::cuMemHostUnregister(void* pointer) {
    const Allocation* found = lookup(address_of(pointer));
    require(found && found->origin == Origin::registered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED,
            "the memory is not registered");
    forbid_during_capture();
    free_allocation(address_of(pointer), Origin::registered);
}

void api::cuMemHostGetDevicePointer_v2(CUdeviceptr* result, void* pointer, unsigned flags) {
    require_flags(flags, 0);
    required(result) = host_allocation(pointer).device_address(address_of(pointer));
}

void api::cuMemHostGetFlags(unsigned* flags, void* pointer) {
    // With one address space, all pinned memory is mapped.
    required(flags) = host_allocation(pointer).flags | CU_MEMHOSTALLOC_DEVICEMAP;
}

void api::cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
    const Allocation* found = allocation_at(address);
    require(found, CUDA_ERROR_NOT_FOUND, "the address is not in any allocation");
    set_if_wanted(base, address - found->offset_of(address));
    set_if_wanted(bytes, found->bytes);
}

void api::cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
    const auto is_exportable = [](const Allocation& memory) {
        return memory.origin == Origin::device && memory.kind == MemoryKind::device;
    };
    require(handle && is_exportable(allocation_holding(address, 1)), "only cuMemAlloc's memory can be shared this way");
    current_context()->drain();
    const Allocation& memory = allocation_holding(address, 1);
    const backend::Device::SharedHandle exported = memory.device->backend->export_allocation(memory.base);
    std::memcpy(handle->reserved, exported.data(), exported.size());
}

void api::cuIpcOpenMemHandle_v2(CUdeviceptr* result, CUipcMemHandle handle, unsigned flags) {
    require_flags(flags, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    required(result);
    const auto context = current_context();
    backend::Device::SharedHandle name;
    std::memcpy(name.data(), handle.reserved, name.size());
    for (auto& [base, allocation] : table().by_base) {
        if (allocation.origin != Origin::imported || allocation.context != &context->root()) continue;
        Import& open = *static_cast<Import*>(allocation.backing.get());
        if (open.handle != name) continue;
        ++open.openings;
        *result = base;
        return;
    }
    const auto opened = std::make_shared<Import>(context->device, name);
    *result = add_allocation({Origin::imported, MemoryKind::device, opened->memory.address, opened->memory.bytes,
                              &context->device, &context->root(), opened})
                  .base;
}

void api::cuIpcCloseMemHandle(CUdeviceptr address) {
    const Allocation& memory = allocation_holding(address, 1);
    require(memory.origin == Origin::imported && memory.base == address, "cuIpcOpenMemHandle did not give the address");
    unsigned& openings = static_cast<Import*>(memory.backing.get())->openings;
    if (openings == 1) return free_allocation(address, Origin::imported);
    --openings;
}

void api::cuMemAlloc(CUdeviceptr_v1* result, unsigned bytes) {
    required(result);
    *result = allocate_low(bytes, Origin::device);
}

void api::cuMemAllocPitch(CUdeviceptr_v1* result, unsigned* pitch, unsigned width, unsigned height,
                          unsigned element_bytes) {
    require(result && pitch, "a pointer argument is null");
    const uint64_t row_bytes = pitch_for(width, height, element_bytes);
    *result = allocate_low(row_bytes * height, Origin::device);
    *pitch = row_bytes;
}

void api::cuMemAllocHost(void** result, unsigned bytes) {
    required(result);
    *result = pointer_to(allocate_low(bytes, Origin::host));
}

}  // namespace zluda::driver
