// Telling the driver why a launch ends. The kernel must have `uses_messages`.
#pragma once

#include "ptx/library/device.h"
#include "ptx/message_header.h"

namespace zluda::ptx {

HELPER MessageHeader& message_header() { return *reinterpret_cast<MessageHeader*>(hidden_arguments()->messages); }

/// The first fault is the one that counts.
HELPER void record_fault(Fault fault) {
    MessageHeader& buffer = message_header();
    u32 none = 0;
    if (__scoped_atomic_compare_exchange_n(reinterpret_cast<u32*>(&buffer.fault), &none, static_cast<u32>(fault), false,
                                           __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)) {
        buffer.faulting_grid_id = hidden_arguments()->grid_id;
    }
    __scoped_atomic_thread_fence(__ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM);
}

}  // namespace zluda::ptx
