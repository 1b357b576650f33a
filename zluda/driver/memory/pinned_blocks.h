// Small allocations of pinned memory lie side by side in shared blocks, as with NVIDIA's driver. Pinning is slow on a
// GPU, and some programs write across the space between two such allocations.
#pragma once

#include "zluda/driver/core/device.h"

namespace zluda::driver {

inline constexpr uint64_t max_packed_pinned_bytes = 512 << 10;

/// Points to the memory, which goes back to its block with the last reference.
std::shared_ptr<void> allocate_packed_pinned(Device& device, uint64_t bytes);

}  // namespace zluda::driver
