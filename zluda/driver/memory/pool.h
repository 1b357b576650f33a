// Stream-ordered allocation. A pool keeps freed blocks, each with the point in a stream from which it is free.
#pragma once

#include "zluda/driver/memory/allocation.h"

namespace zluda::driver {

/// Without a stream, the memory is idle.
void free_pooled(Address base, Stream* stream);
CUmemoryPool pool_of(const Allocation& pooled);
/// Throws if the address is in a pool of another device's memory that does not give `user` this access.
void require_pool_access(Address address, const Device& user, CUmemAccess_flags needed);

/// Gives back what each pool holds above its threshold, as CUDA does at every synchronisation.
void release_spare_pool_memory();

/// If the device is full, it first takes back the idle memory of all pools.
std::shared_ptr<Buffer> allocate_or_reclaim(Device& device, uint64_t bytes, backend::MemoryKind kind);

struct MemorySource {
    Device& device;
    backend::MemoryKind kind;
};
/// Checks the properties.
MemorySource source_for(const CUmemPoolProps& properties);

/// Lets the devices that are named reach the memory of `owner`.
void grant_access(Device& owner, std::span<const CUmemAccessDesc> grants);

}  // namespace zluda::driver
