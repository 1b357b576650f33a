// The environment variables that steer the driver. docs/settings.md describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backend/discovery.h"

namespace zluda {

/// The functions are those of 13.0. Some programs, such as Warp, only hand over PTX to a driver as new as their
/// compiler.
inline constexpr int driver_version = 13050;

struct Settings {
    std::string backend;  ///< empty: the best that has a device
    cpu::Options cpu;
    hip::Options hip;
    int capability_major = 8, capability_minor = 0;
    std::optional<std::string> visible_devices;
    bool launch_blocking = false;

    std::string cache_folder;  ///< empty: no cache
    uint64_t cache_bytes = uint64_t{1} << 30;

    uint32_t compile_seconds = 1800;  ///< 0: no limit

    bool log_errors = false;
    bool log_compilations = false;
    bool log_remarks = false;

    /// Throws Status::invalid_value, naming the variable and what it takes.
    static Settings from_environment();
};

/// A number of bytes, which may end in K, M, G or T. Throws Status::invalid_value, naming `subject`.
uint64_t parse_size(const char* subject, const std::string& text);

/// Those of the dumper.
struct CaptureSettings {
    std::string pattern;  ///< empty: capture nothing
    uint64_t max_bytes = uint64_t{1} << 30;
    bool time_kernels = false;

    static CaptureSettings from_environment();
};

}  // namespace zluda
