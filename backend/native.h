// What Queue::native_handle points to, for the tuned libraries that work beside our kernels.
#pragma once

#include <cstdint>

#include "support/error.h"

namespace zluda::backend {

/// The CPU device's threads. Only a host function of the queue may use them.
class HostThreads {
public:
    virtual uint32_t count() const = 0;
    /// Calls `run` once for each part, on any of the threads, and returns when all have ended. `run` does not throw.
    virtual void share_out(uint64_t parts, void (*run)(void* argument, uint64_t part), void* argument) = 0;
    /// That of an earlier kernel of the queue, or null.
    virtual const Error* fault() const = 0;

protected:
    ~HostThreads() = default;
};

struct HipStream {
    void* stream;
    int device;
};

}  // namespace zluda::backend
