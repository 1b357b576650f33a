// The devices, and all else that cuInit sets up for the rest of the process.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backend/device.h"
#include "zluda/common/settings.h"
#include "zluda/driver/core/object.h"

namespace zluda {
class Compiler;
}

namespace zluda::driver {

using backend::Address;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

class Device {
public:
    Device(std::unique_ptr<backend::Device> device, int number);

    const backend::DeviceInfo& info() const { return backend->info(); }
    /// Whether kernels can use any of the process's memory.
    bool reaches_pageable_memory() const { return info().backend == "cpu" && !info().checks_memory; }
    int attribute(CUdevice_attribute which) const;

    // For the driver's own data. They belong to no stream, and are over when they return.
    void write(Address destination, std::string_view bytes);
    void read(void* destination, Address source, uint64_t bytes);
    void zero(Address destination, uint64_t bytes);

    const std::unique_ptr<backend::Device> backend;
    const int ordinal;
    std::shared_ptr<Context> primary;

private:
    void use_own_queue(const std::function<void(backend::Queue&)>& work);

    std::unique_ptr<backend::Queue> own_queue_;
};

/// Memory that is given back when this ends.
class Buffer {
public:
    Buffer(Device& device, uint64_t bytes, backend::MemoryKind kind = backend::MemoryKind::device)
        : address(device.backend->allocate(bytes, kind)), device_(device), kind_(kind) {}
    Buffer(const Buffer&) = delete;
    ~Buffer();

    const Address address;

private:
    Device& device_;
    backend::MemoryKind kind_;
};

/// For destructors, which can only tell the user of a failure.
void clean_up(const std::function<void()>& action) noexcept;

void initialise();
bool is_initialised();
const Settings& settings();
Compiler& compiler();
std::span<const std::unique_ptr<Device>> devices();
Device& find_device(CUdevice ordinal);

// The limits of compute capability 8.0.
inline constexpr uint32_t max_block_depth = 64;
inline constexpr uint32_t max_grid_height = 65535;
inline constexpr uint32_t default_shared_bytes = 48 * 1024;
inline constexpr uint32_t max_blocks_per_multiprocessor = 32;
inline constexpr uint32_t texture_alignment = 512;
inline constexpr uint32_t texture_pitch_alignment = 32;
inline constexpr int highest_priority = -5;

}  // namespace zluda::driver
