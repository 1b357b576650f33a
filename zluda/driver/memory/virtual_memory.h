// Addresses and memory that the program manages apart.
#pragma once

#include "zluda/driver/memory/allocation.h"

namespace zluda::driver {

/// Memory without an address. Its handle is valid while the program holds a reference.
class Physical : public Object {
public:
    using Handle = CUmemGenericAllocationHandle;
    static constexpr const char* kind = "memory allocation";

    Physical(Device& owner, std::unique_ptr<backend::PhysicalMemory> its_memory, const CUmemAllocationProp& made_with)
        : device(owner), memory(std::move(its_memory)), properties(made_with) {}

    Device& device;
    const std::unique_ptr<backend::PhysicalMemory> memory;
    const CUmemAllocationProp properties;
    std::optional<uint64_t> bytes;  ///< unknown if it was imported
    unsigned references = 1;
};

/// The start and size of the reservation that holds the address.
std::pair<Address, uint64_t> reservation_at(Address address);

/// Null means the host.
CUmemAccess_flags access_to(const Allocation& mapping, const Device* user);

}  // namespace zluda::driver
