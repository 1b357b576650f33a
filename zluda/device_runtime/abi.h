// How kernels hand the driver the work that they start. The device runtime includes this too, so it includes nothing.
#pragma once

namespace zluda::device_runtime {

/// CUDA's limit for a launch from the device.
inline constexpr unsigned max_parameter_bytes = 4096;

struct alignas(128) Request {
    enum class Kind : unsigned { launch, copy, fill };

    unsigned char parameters[max_parameter_bytes];
    Kind kind;
    unsigned is_tail;  ///< it waits for all other work of the grid
    unsigned order;    ///< among the requests that were submitted, from 1; 0 if this one was not

    unsigned grid[3], block[3], shared_bytes;
    unsigned long long function;  ///< ptx::function_id

    unsigned long long destination, source;  ///< of a fill, `source` is the value
    unsigned long long row_bytes, rows, destination_pitch, source_pitch;
};

/// It is followed by `capacity` requests. The driver empties it after each grid.
struct alignas(128) Queue {
    static constexpr unsigned attribute_count = 160, limit_count = 8, error_slots = 256;

    unsigned capacity, allocated, submitted;
    unsigned has_errors;
    int device, device_count;
    int attributes[attribute_count];
    unsigned long long limits[limit_count];
    /// The last errors of threads, by a hash of their ids: the thread's number above the 16 bits of the error.
    unsigned long long errors[error_slots];
};

/// The variable that holds the address of the Queue. A kernel that reaches it may start work.
inline constexpr const char* queue_variable = "__zluda_launch_queue";

}  // namespace zluda::device_runtime
