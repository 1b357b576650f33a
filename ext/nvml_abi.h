// The types of NVIDIA's management library that our replacement fills in, laid out as its documentation gives them.
#pragma once

#include <cstdint>

namespace zluda::nvml {

enum class Result : int {
    success = 0,
    uninitialized = 1,
    invalid_argument = 2,
    not_supported = 3,
    not_found = 6,
    insufficient_size = 7,
    driver_not_loaded = 9,
    version_mismatch = 25,
    unknown = 999,
};

enum class Clock : unsigned { graphics, multiprocessor, memory, video };

struct Memory {
    uint64_t total, free, used;
};

struct MemoryV2 {
    unsigned version;  ///< the size, with the revision in the top byte
    uint64_t total, reserved, free, used;
};

struct PciInfo {
    char short_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];  ///< from the third revision on
};

}  // namespace zluda::nvml
