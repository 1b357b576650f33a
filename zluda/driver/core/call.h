// What surrounds every entry point.
//
// One lock guards all of the driver's state. It is never held while waiting for a device, for the compiler or for the
// program's own code, and host functions on a queue never take it. Objects are shared, so that those in a call's hands
// outlive a wait.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "generated/entry_points.h"
#include "zluda/driver/core/errors.h"

namespace zluda::driver {

/// Holds the lock for an entry point.
class Call {
public:
    enum When : uint8_t { after_init, any_time };
    enum DefaultStream : uint8_t { legacy_stream, per_thread_stream };

    explicit Call(When when = after_init, DefaultStream default_stream = legacy_stream);
    Call(const Call&) = delete;
    ~Call();

private:
    DefaultStream outer_default_stream_;
};

/// Lets other calls in.
class Unlocked {
public:
    Unlocked();
    Unlocked(const Unlocked&) = delete;
    ~Unlocked();
};

/// Marks a thread as running a callback of the program's, from which CUDA forbids calls.
class InCallback {
public:
    InCallback();
    InCallback(const InCallback&) = delete;
    ~InCallback();
};

bool in_callback();
bool is_forked();
/// What the null stream means in this call.
Call::DefaultStream default_stream();

struct ThreadState {
    std::vector<CUcontext> contexts;  ///< the last is current
    std::map<CUcontext, CUstream> own_streams;
    CUstream last_legacy_launch = nullptr;  ///< the legacy stream in which it last launched a kernel
    CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    uint64_t id = 0;
};

ThreadState& this_thread();

}  // namespace zluda::driver
