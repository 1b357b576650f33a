#include "zluda/driver/core/messages.h"

#include <algorithm>
#include <cstdio>

#include "ptx/messages.h"
#include "zluda/driver/core/context.h"

namespace zluda::driver {

MessageBuffer::MessageBuffer(Device& device, uint32_t capacity)
    : memory_(device, sizeof(ptx::MessageHeader) + capacity, backend::MemoryKind::pinned), capacity_(capacity) {
    header() = {.capacity = capacity};
}

void MessageBuffer::note_launch(uint64_t grid_id, std::shared_ptr<const std::string> kernel) {
    recent_launches_[launches_++ % recent_launches_.size()] = {grid_id, std::move(kernel)};
}

bool MessageBuffer::has_news() const {
    return std::atomic_ref(header().used).load(std::memory_order_relaxed) != 0 ||
           std::atomic_ref(header().fault).load(std::memory_order_relaxed) != ptx::Fault::none;
}

void MessageBuffer::flush() {
    if (!has_news()) return;
    ptx::MessageHeader seen = header();
    seen.capacity = capacity_;
    auto* records = reinterpret_cast<std::byte*>(&header() + 1);
    const size_t used = std::min(seen.used, capacity_);
    const ptx::Messages messages = ptx::decode_messages(seen, {records, used});
    std::fwrite(messages.output.data(), 1, messages.output.size(), stdout);
    std::fflush(stdout);
    std::fwrite(messages.diagnostics.data(), 1, messages.diagnostics.size(), stderr);
    if (messages.overflowed) {
        tell_user_once(
            format("some output of kernels was lost: it did not fit the printf buffer of {} bytes, which "
                   "cudaLimitPrintfFifoSize sets",
                   capacity_));
    }
    if (seen.fault != ptx::Fault::none && fault_ == ptx::Fault::none) {
        faulting_grid_id_ = seen.faulting_grid_id;
        fault_ = seen.fault;
    }
    std::fill_n(records, used, std::byte{});
    header().faulting_grid_id = 0;
    std::atomic_ref(header().used).store(0, std::memory_order_relaxed);
    std::atomic_ref(header().fault).store(ptx::Fault::none, std::memory_order_relaxed);
}

CUresult MessageBuffer::status() const {
    switch (fault_) {
    case ptx::Fault::none: return CUDA_SUCCESS;
    case ptx::Fault::failed_assertion: return CUDA_ERROR_ASSERT;
    case ptx::Fault::stack_overflow: return code_of(Status::stack_overflow);
    default: return CUDA_ERROR_LAUNCH_FAILED;
    }
}

void MessageBuffer::report_fault(Context& context, size_t stack_bytes) const {
    const ptx::Fault fault = fault_;
    if (fault == ptx::Fault::none) return;
    std::string kernel = "a kernel";
    for (const auto& [grid_id, name] : recent_launches_) {
        if (name && grid_id == faulting_grid_id_) kernel = "kernel " + *name;
    }
    if (fault == ptx::Fault::failed_assertion) {
        context.record_fault(status(), kernel + " failed an assertion");
    } else if (fault == ptx::Fault::stack_overflow) {
        context.record_fault(status(), format("{} needs more than its {} bytes of stack, which cudaLimitStackSize sets",
                                              kernel, stack_bytes));
    } else if (fault == ptx::Fault::deadlock) {
        context.record_fault(status(), kernel + " has threads that wait at barriers that cannot complete");
    } else {
        context.record_fault(status(), kernel + " executed a trap");
    }
}

}  // namespace zluda::driver
