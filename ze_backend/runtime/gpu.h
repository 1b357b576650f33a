// The facts about one GPU, and the context that it shares with its driver's others.
#pragma once

#include <memory>

#include "backend/device.h"
#include "ze_backend/runtime/api.h"

namespace zluda::ze {

struct Context {
    ze_driver_handle_t driver = nullptr;
    Owned<ze_context_handle_t, &Api::zeContextDestroy> handle;
};

struct Gpu {
    /// Throws Status::not_supported for a GPU that cannot run CUDA's kernels.
    Gpu(std::shared_ptr<Context> context, ze_device_handle_t device);

    void* allocate(uint64_t bytes, backend::MemoryKind kind) const;
    void free(void* memory) const;

    std::shared_ptr<Context> context;
    ze_device_handle_t device;
    backend::DeviceInfo info;
    uint32_t queue_group = 0, max_group_size = 0;
    uint64_t max_plain_allocation = 0;
    double nanoseconds_per_tick = 0;
    uint64_t tick_mask = 0;
};

/// Memory of the back end's own.
class Buffer {
public:
    Buffer(const Gpu& gpu, uint64_t bytes, backend::MemoryKind kind)
        : gpu_(gpu), data_(gpu.allocate(bytes, kind)), bytes_(bytes) {}
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { api().zeMemFree(gpu_.context->handle, data_); }

    void* data() const { return data_; }
    backend::Address address() const { return reinterpret_cast<backend::Address>(data_); }
    uint64_t size() const { return bytes_; }

private:
    const Gpu& gpu_;
    void* data_;
    uint64_t bytes_;
};

}  // namespace zluda::ze
