#include "zluda/driver/memory/pool.h"

#include <algorithm>
#include <cstring>

#include "support/bits.h"
#include "support/os/pages.h"
#include "zluda/driver/core/stream.h"
#include "zluda/driver/graph/memory.h"

namespace zluda::driver {
namespace {

using backend::MemoryKind;

/// Memory that was freed in a stream.
struct SpareBlock {
    std::shared_ptr<void> memory;
    Address address;
    uint64_t stream_id = 0;
    std::shared_ptr<backend::Event> freed;  ///< null once it has passed

    bool is_idle() {
        if (freed && has_passed(*freed)) freed = nullptr;
        return !freed;
    }
};

class Pool : public Object {
public:
    using Handle = CUmemoryPool;
    static constexpr const char* kind = "memory pool";

    explicit Pool(const CUmemPoolProps& its_properties) : properties(its_properties), source(source_for(properties)) {}

    Address allocate(uint64_t bytes, Stream& stream);
    void take_back(SpareBlock block, uint64_t bytes);
    void trim(uint64_t kept_bytes);
    uint64_t& attribute(CUmemPool_attribute which);

    const CUmemPoolProps properties;
    const MemorySource source;
    bool is_default = false, is_imported = false;
    std::map<CUdevice, CUmemAccess_flags> access;
    std::unique_ptr<os::SharedPage> exported;

    uint64_t follows_events = 1, reuses_idle = 1, adds_dependencies = 1, release_threshold = 0;
    uint64_t reserved = 0, most_reserved = 0, used = 0, most_used = 0;
    std::multimap<uint64_t, SpareBlock> spare;  ///< by size

private:
    std::multimap<uint64_t, SpareBlock>::iterator reusable(uint64_t bytes, const Stream& stream, bool may_wait);
};

/// For a checker, memory changes hands when the stream gets there.
void note_use_in_order(Device& device, Stream* stream, Address address, uint64_t bytes) {
    if (!device.info().checks_memory) return;
    if (!stream) return device.backend->note_use(address, bytes);
    using Use = std::tuple<backend::Device*, Address, uint64_t>;
    stream->begin_work().call_host(
        [](void* argument) {
            const auto [owner, start, size] = *std::unique_ptr<Use>(static_cast<Use*>(argument));
            owner->note_use(start, size);
        },
        new Use(device.backend.get(), address, bytes));
}

struct PooledBlock {
    std::shared_ptr<Pool> pool;
    std::shared_ptr<void> memory;
    uint64_t bytes;
};

/// They also last while their blocks wait for a stream, after the program has destroyed them.
std::set<std::shared_ptr<Pool>>& pools_with_spares() {
    static auto& pools = *new std::set<std::shared_ptr<Pool>>;
    return pools;
}

void trim_pools(bool to_threshold) {
    std::erase_if(pools_with_spares(), [&](const std::shared_ptr<Pool>& pool) {
        pool->trim(to_threshold && pool->is_published() ? pool->release_threshold : 0);
        return pool->spare.empty();
    });
}

std::multimap<uint64_t, SpareBlock>::iterator Pool::reusable(uint64_t bytes, const Stream& stream, bool may_wait) {
    for (auto block = spare.lower_bound(bytes); block != spare.end() && block->first / 2 <= bytes; ++block) {
        SpareBlock& candidate = block->second;
        if (may_wait || !candidate.freed || candidate.stream_id == stream.id) return block;
        if ((reuses_idle || follows_events) && candidate.is_idle()) return block;
    }
    return spare.end();
}

Address Pool::allocate(uint64_t bytes, Stream& stream) {
    require(!is_imported, "an imported pool cannot allocate");
    require(bytes < uint64_t{1} << 56, CUDA_ERROR_OUT_OF_MEMORY, "the size exceeds the address space");
    uint64_t block_bytes = align_up(bytes, 512);
    auto found = reusable(block_bytes, stream, false);
    SpareBlock block;
    if (found == spare.end()) {
        try {
            if (properties.maxSize && reserved + block_bytes > properties.maxSize) trim(0);
            if (properties.maxSize && reserved + block_bytes > properties.maxSize) {
                fail(Status::out_of_memory, "the pool is limited to {} bytes", properties.maxSize);
            }
            const auto buffer = allocate_or_reclaim(source.device, block_bytes, source.kind);
            // Only idle memory can be made shareable.
            if (properties.handleTypes) source.device.backend->export_allocation(buffer->address);
            block = {buffer, buffer->address};
            most_reserved = std::max(most_reserved, reserved += block_bytes);
        } catch (const Error& error) {
            found = reusable(block_bytes, stream, adds_dependencies);
            if (error.status() != Status::out_of_memory || found == spare.end()) throw;
        }
    }
    if (!block.memory) {
        if (found->second.freed && found->second.stream_id != stream.id) stream.begin_work().wait(*found->second.freed);
        block_bytes = found->first;
        block = std::move(spare.extract(found).mapped());
    }
    most_used = std::max(most_used, used += block_bytes);
    note_use_in_order(source.device, &stream, block.address, bytes);
    const auto backing = std::make_shared<PooledBlock>(shared(*this), block.memory, block_bytes);
    return add_allocation({Allocation::Origin::pool, source.kind, block.address, bytes, &source.device, nullptr,
                           backing, properties.handleTypes})
        .base;
}

void Pool::take_back(SpareBlock block, uint64_t bytes) {
    used -= bytes;
    spare.emplace(bytes, std::move(block));
    pools_with_spares().insert(shared(*this));
}

void Pool::trim(uint64_t kept_bytes) {
    for (auto block = spare.begin(); block != spare.end() && reserved > kept_bytes;) {
        if (reserved - block->first >= kept_bytes && block->second.is_idle()) {
            reserved -= block->first;
            block = spare.erase(block);
        } else {
            ++block;
        }
    }
}

uint64_t& Pool::attribute(CUmemPool_attribute which) {
    switch (which) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES: return follows_events;
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC: return reuses_idle;
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES: return adds_dependencies;
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: return release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: return reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: return most_reserved;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return most_used;
    }
    reject(CUDA_ERROR_INVALID_VALUE, "the attribute is unknown");
}

bool is_int(CUmemPool_attribute which) { return which <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES; }

std::shared_ptr<Pool> find_pool(CUmemoryPool handle) { return find<Pool>(handle, CUDA_ERROR_INVALID_VALUE); }

/// The pools of one location and type of memory.
struct PoolChoice {
    std::shared_ptr<Pool> default_pool;
    CUmemoryPool chosen = nullptr;

    std::shared_ptr<Pool> current() const {
        const auto pool = try_find<Pool>(chosen);
        return pool ? pool : default_pool;
    }
};

std::tuple<int, int, int> key_of(const CUmemLocation& location, CUmemAllocationType type) {
    const bool has_id = location.type == CU_MEM_LOCATION_TYPE_DEVICE || location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
    return {location.type, has_id ? location.id : 0, type};
}

PoolChoice& pools_at(const CUmemLocation& location, CUmemAllocationType type = CU_MEM_ALLOCATION_TYPE_PINNED) {
    static auto& choices = *new std::map<std::tuple<int, int, int>, PoolChoice>;
    const auto key = key_of(location, type);
    if (!choices.contains(key)) {
        const auto pool = create<Pool>(CUmemPoolProps{.allocType = type, .location = location});
        pool->is_default = true;
        choices[key].default_pool = pool;
    }
    return choices[key];
}

CUmemLocation location_of(CUdevice device) { return {CU_MEM_LOCATION_TYPE_DEVICE, device}; }

void allocate_in(Pool& pool, CUdeviceptr* result, size_t bytes, Stream& stream) {
    required(result) = 0;
    if (bytes == 0) return;
    *result = stream.capture ? capture_allocation(stream, pool.properties, bytes) : pool.allocate(bytes, stream);
}

/// What another process finds behind an exported pool's descriptor.
struct ExportedPool {
    static constexpr uint64_t current_format = 0x3170'6d41'4455'4c5a;  // "ZLUDAmp1"
    uint64_t format;
    std::array<uint8_t, 16> device_uuid;
};

void require_descriptor_type(CUmemAllocationHandleType type) {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED,
            "only file descriptors can be shared");
}

}  // namespace

MemorySource source_for(const CUmemPoolProps& properties) {
    const bool managed = properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
    require(managed || properties.allocType == CU_MEM_ALLOCATION_TYPE_PINNED, "the type of allocation is invalid");
    const bool nowhere = managed && properties.location.type == CU_MEM_LOCATION_TYPE_NONE;
    Device* device = nowhere ? nullptr : device_at(properties.location);
    if (properties.handleTypes) {
        require_descriptor_type(properties.handleTypes);
        require(device && !managed && device->info().can_export_memory, CUDA_ERROR_NOT_SUPPORTED,
                "such memory cannot be shared");
    }
    return {device ? *device : *devices()[0], managed  ? MemoryKind::managed
                                              : device ? MemoryKind::device
                                                       : MemoryKind::pinned};
}

void grant_access(Device& owner, std::span<const CUmemAccessDesc> grants) {
    for (const CUmemAccessDesc& grant : grants) {
        require(grant.flags == CU_MEM_ACCESS_FLAGS_PROT_NONE || grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
                    grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
                "the access flags are invalid");
        Device* user = device_at(grant.location);
        if (!user || user == &owner || !grant.flags) continue;
        require(user->backend->can_reach(*owner.backend), CUDA_ERROR_INVALID_DEVICE,
                "a device cannot reach the memory");
        user->backend->enable_peer(*owner.backend);
    }
}

void free_pooled(Address base, Stream* stream) {
    const Allocation& allocation = allocation_holding(base, 1);
    const PooledBlock& block = *static_cast<PooledBlock*>(allocation.backing.get());
    SpareBlock spare{block.memory, base};
    note_use_in_order(*allocation.device, stream, base, 0);
    if (stream) {
        stream->begin_work();
        spare.stream_id = stream->id;
        spare.freed = stream->mark();
    }
    block.pool->take_back(std::move(spare), block.bytes);
    remove_allocation(base);
}

CUmemoryPool pool_of(const Allocation& pooled) {
    return handle_of(*static_cast<PooledBlock*>(pooled.backing.get())->pool);
}

void require_pool_access(Address address, const Device& user, CUmemAccess_flags needed) {
    const Allocation* memory = allocation_at(address);
    if (!memory || memory->origin != Allocation::Origin::pool || memory->kind != MemoryKind::device) return;
    Pool& pool = *static_cast<PooledBlock*>(memory->backing.get())->pool;
    require(memory->device == &user || (pool.access[user.ordinal] & needed) == needed,
            "the stream's device has no such access to the memory's pool; cuMemPoolSetAccess gives it");
}

void release_spare_pool_memory() { trim_pools(true); }

std::shared_ptr<Buffer> allocate_or_reclaim(Device& device, uint64_t bytes, MemoryKind kind) {
    try {
        return std::make_shared<Buffer>(device, bytes, kind);
    } catch (const Error& error) {
        if (error.status() != Status::out_of_memory || pools_with_spares().empty()) throw;
    }
    trim_pools(false);
    return std::make_shared<Buffer>(device, bytes, kind);
}

void api::cuMemPoolCreate(CUmemoryPool* result, const CUmemPoolProps* properties) {
    required(result);
    *result = handle_of(*create<Pool>(required(properties)));
}

void api::cuMemPoolDestroy(CUmemoryPool handle) {
    const auto pool = find_pool(handle);
    require(!pool->is_default, "a default pool cannot be destroyed");
    pool->withdraw();
    release_spare_pool_memory();
}

void api::cuMemGetDefaultMemPool(CUmemoryPool* result, CUmemLocation* location, CUmemAllocationType type) {
    required(result) = handle_of(*pools_at(required(location), type).default_pool);
}

void api::cuMemGetMemPool(CUmemoryPool* result, CUmemLocation* location, CUmemAllocationType type) {
    required(result) = handle_of(*pools_at(required(location), type).current());
}

void api::cuMemSetMemPool(CUmemLocation* location, CUmemAllocationType type, CUmemoryPool handle) {
    PoolChoice& choice = pools_at(required(location), type);
    const auto pool = find_pool(handle);
    require(
        !pool->is_imported && key_of(pool->properties.location, pool->properties.allocType) == key_of(*location, type),
        "the pool does not allocate such memory");
    choice.chosen = handle;
}

void api::cuDeviceGetDefaultMemPool(CUmemoryPool* result, CUdevice device) {
    required(result) = handle_of(*pools_at(location_of(device)).default_pool);
}

void api::cuDeviceGetMemPool(CUmemoryPool* result, CUdevice device) {
    required(result) = handle_of(*pools_at(location_of(device)).current());
}

void api::cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
    CUmemLocation location = location_of(device);
    api::cuMemSetMemPool(&location, CU_MEM_ALLOCATION_TYPE_PINNED, pool);
}

void api::cuMemAllocAsync(CUdeviceptr* result, size_t bytes, CUstream handle) {
    const auto stream = find_stream(handle);
    allocate_in(*pools_at(location_of(stream->context->device.ordinal)).current(), result, bytes, *stream);
}

void api::cuMemAllocFromPoolAsync(CUdeviceptr* result, size_t bytes, CUmemoryPool pool, CUstream stream) {
    allocate_in(*find_pool(pool), result, bytes, *find_stream(stream));
}

void api::cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
    const auto stream = find_stream(handle);
    if (address == 0) return;
    if (stream->capture) return stream->submit(free_command(address));
    const Allocation& memory = allocation_holding(address, 1);
    require(memory.base == address, "no allocation starts at the address");
    if (memory.origin == Allocation::Origin::pool) return free_pooled(address, stream.get());
    if (memory.origin == Allocation::Origin::graph) return free_graph_memory(address, stream.get());
    require(memory.origin == Allocation::Origin::device, "the memory cannot be freed by this call");
    stream->begin_work();
    stream->keep(memory.backing);
    remove_allocation(address);
}

void api::cuMemPoolTrimTo(CUmemoryPool pool, size_t kept_bytes) { find_pool(pool)->trim(kept_bytes); }

void api::cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void* value) {
    require(value, "a pointer argument is null");
    const uint64_t stored = find_pool(pool)->attribute(which);
    std::memcpy(value, &stored, is_int(which) ? sizeof(int) : sizeof stored);
}

void api::cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute which, void* value) {
    require(value, "a pointer argument is null");
    const auto pool = find_pool(handle);
    uint64_t& stored = pool->attribute(which);
    const uint64_t given = is_int(which) ? *static_cast<int*>(value) != 0 : *static_cast<uint64_t*>(value);
    if (which <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
        stored = given;
        return;
    }
    require(given == 0 && (&stored == &pool->most_used || &stored == &pool->most_reserved),
            "only the high-water marks can be reset, and only with 0");
    stored = &stored == &pool->most_used ? pool->used : pool->reserved;
}

void api::cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* grants, size_t count) {
    const auto pool = find_pool(handle);
    for (const CUmemAccessDesc& grant : required(grants, count)) {
        const Device* user = device_at(grant.location);
        require(user, "the location is not a device");
        require(user != device_at(pool->properties.location) || grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
                CUDA_ERROR_INVALID_DEVICE, "a pool's own device always reaches it");
    }
    grant_access(pool->source.device, {grants, count});
    for (const CUmemAccessDesc& grant : std::span(grants, count)) pool->access[grant.location.id] = grant.flags;
}

void api::cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool handle, CUmemLocation* location) {
    const auto pool = find_pool(handle);
    const Device* user = device_at(required(location));
    const MemoryKind kind = pool->source.kind;
    const bool is_home = user == (kind == MemoryKind::device ? &pool->source.device : nullptr);
    required(flags) = is_home || kind == MemoryKind::managed ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                      : user                                 ? pool->access[user->ordinal]
                                                             : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

void api::cuMemPoolExportToShareableHandle(void* result, CUmemoryPool handle, CUmemAllocationHandleType type,
                                           unsigned long long flags) {
    require_flags(flags, 0);
    const auto pool = find_pool(handle);
    require(result && type && pool->properties.handleTypes == type && !pool->is_imported,
            "the pool was not created for this type of handle");
    if (!pool->exported) {
        pool->exported = std::make_unique<os::SharedPage>();
        *static_cast<ExportedPool*>(pool->exported->memory()) = {ExportedPool::current_format,
                                                                 pool->source.device.info().uuid};
    }
    *static_cast<int*>(result) = pool->exported->new_descriptor();
}

void api::cuMemPoolImportFromShareableHandle(CUmemoryPool* result, void* descriptor, CUmemAllocationHandleType type,
                                             unsigned long long flags) {
    require_flags(flags, 0);
    require_descriptor_type(type);
    const os::SharedPage page(static_cast<int>(address_of(descriptor)));
    const ExportedPool exported = *static_cast<ExportedPool*>(page.memory());
    require(result && exported.format == ExportedPool::current_format, "the descriptor is not that of a pool");
    for (const auto& device : devices()) {
        if (device->info().uuid != exported.device_uuid) continue;
        const auto pool =
            create<Pool>(CUmemPoolProps{CU_MEM_ALLOCATION_TYPE_PINNED, type, location_of(device->ordinal)});
        pool->is_imported = true;
        *result = handle_of(*pool);
        return;
    }
    reject(CUDA_ERROR_INVALID_DEVICE, "the pool's device is not visible to this process");
}

void api::cuMemPoolExportPointer(CUmemPoolPtrExportData* result, CUdeviceptr address) {
    const Allocation& memory = allocation_holding(address, 1);
    require(result && memory.origin == Allocation::Origin::pool && memory.flags && memory.base == address,
            "the address was not allocated from a shareable pool");
    const backend::Device::SharedHandle handle = memory.device->backend->export_allocation(address);
    std::memcpy(result->reserved, handle.data(), handle.size());
}

void api::cuMemPoolImportPointer(CUdeviceptr* result, CUmemoryPool handle, CUmemPoolPtrExportData* data) {
    const auto pool = find_pool(handle);
    require(result && data && pool->is_imported, "the pool is not an imported one");
    backend::Device::SharedHandle name;
    std::memcpy(name.data(), data->reserved, name.size());
    backend::Device& device = *pool->source.device.backend;
    const backend::Device::Imported imported = device.import_allocation(name);
    const std::shared_ptr<void> memory(pointer_to(imported.address), [&device](void* base) {
        clean_up([&] { device.close_import(address_of(base)); });
    });
    pool->reserved += imported.bytes;
    pool->used += imported.bytes;
    *result =
        add_allocation({Allocation::Origin::pool, MemoryKind::device, imported.address, imported.bytes,
                        &pool->source.device, nullptr, std::make_shared<PooledBlock>(pool, memory, imported.bytes)})
            .base;
}

}  // namespace zluda::driver
