// Shared with the device library, so it includes nothing.
#pragma once

namespace zluda::ptx {

enum class Fault : unsigned { none, trap, failed_assertion, stack_overflow, deadlock };

/// The driver sets `capacity`, and zeroes the rest at the start and after each reading.
struct MessageHeader {
    unsigned capacity;
    unsigned used;  ///< may exceed `capacity`
    Fault fault;
    unsigned padding;  ///< kernels use it as the lock of their 128-bit atomics
    unsigned long long faulting_grid_id;
};

}  // namespace zluda::ptx
