#pragma once

#include <array>
#include <atomic>
#include <string>

#include "ptx/message_header.h"
#include "zluda/driver/core/device.h"

namespace zluda::driver {

/// Where one stream's kernels print and report faults. It is pinned host memory, so finding it empty costs one load.
class MessageBuffer {
public:
    MessageBuffer(Device& device, uint32_t capacity);

    Address address() const { return memory_.address; }
    uint32_t capacity() const { return capacity_; }
    void note_launch(uint64_t grid_id, std::shared_ptr<const std::string> kernel);

    bool has_news() const;
    /// Prints and empties it. None of the stream's kernels may be running, and the driver's lock is not needed.
    void flush();
    /// The code of a fault that `flush` found. The driver's lock is not needed.
    CUresult status() const;
    /// Hands a fault that `flush` found to the context.
    void report_fault(Context& context, size_t stack_bytes) const;

    std::atomic<bool> flush_is_queued = false;

private:
    ptx::MessageHeader& header() const { return *static_cast<ptx::MessageHeader*>(pointer_to(memory_.address)); }

    Buffer memory_;
    const uint32_t capacity_;
    std::atomic<ptx::Fault> fault_ = ptx::Fault::none;
    uint64_t faulting_grid_id_ = 0;
    /// A ring of grid ids, with their kernels' names.
    std::array<std::pair<uint64_t, std::shared_ptr<const std::string>>, 1024> recent_launches_;
    uint64_t launches_ = 0;
};

}  // namespace zluda::driver
