// The end of the process.
#pragma once

namespace zluda::driver {

class Context;

/// From cuInit.
void watch_for_exit();

/// For a call that waits for all work before it frees something. Once the process is exiting, work gets a moment to
/// finish. After that it is left running, as on a GPU, and this throws CUDA_ERROR_DEINITIALIZED.
void refuse_to_hold_up_exit();

/// With `--check memory`, reports the allocations that the program has not freed: those of a context, or all.
void report_leaks(const Context* context);

}  // namespace zluda::driver
