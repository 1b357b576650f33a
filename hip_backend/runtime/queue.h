#pragma once

#include "hip_backend/runtime/kernel.h"

namespace zluda::hip {

/// The queue refers to `info` and `stack_size` for as long as it lives.
std::unique_ptr<backend::Queue> create_queue(Gpu gpu, int priority, const backend::DeviceInfo& info,
                                             StackSize& stack_size);
std::unique_ptr<backend::Event> create_event(Gpu gpu, bool timed);

}  // namespace zluda::hip
