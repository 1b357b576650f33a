// Every range of memory that the program got from us, or told us about.
#pragma once

#include <map>
#include <set>

#include "zluda/driver/core/context.h"

namespace zluda::driver {

/// What the program said about a part of managed memory.
struct Advice {
    bool read_mostly = false;
    CUmemLocation preferred{}, last_prefetch{};
    std::set<CUdevice> accessed_by;
};

struct Allocation {
    /// Tells which call ends it.
    enum class Origin : uint8_t {
        device,
        host,
        registered,
        pool,
        graph,
        mapping,
        imported,
        variable,
        image_object,
        internal
    };

    Origin origin;
    backend::MemoryKind kind;
    Address base;
    uint64_t bytes;
    Device* device;
    const Context* context = nullptr;  ///< it ends with this one, if any
    std::shared_ptr<void> backing;     ///< whose end gives the memory back
    unsigned flags = 0;
    Address base_on_device = base;  ///< differs only for registered memory
    uint64_t id = new_id();
    bool synchronous_copies = false;
    std::map<Address, Advice> advice;  ///< each holds up to the next

    bool is_host_memory() const { return kind == backend::MemoryKind::pinned; }
    /// Either form of an address to the other. 0 if the host cannot reach it.
    Address host_address(Address address) const;
    Address device_address(Address address) const { return base_on_device + offset_of(address); }
    uint64_t offset_of(Address address) const { return address - (address - base < bytes ? base : base_on_device); }
};

Allocation& add_allocation(Allocation allocation);
/// Nothing may be using it.
void remove_allocation(Address base);
void remove_allocations_of(const Context& context);

// The results last until the lock is released.
Allocation* allocation_at(Address address);
/// The first of the range, which may go on through adjacent mappings. Throws if it is not all allocated.
Allocation& allocation_holding(Address address, uint64_t bytes);
bool overlaps_allocation(Address address, uint64_t bytes);
void visit_allocations(const std::function<void(const Allocation&)>& visit);

/// Waits for all work that may use it, then removes it. Throws unless it starts at `base` and has that origin.
void free_allocation(Address base, Allocation::Origin origin);

/// The device of a location, or null for the host.
Device* device_at(const CUmemLocation& location);

}  // namespace zluda::driver
