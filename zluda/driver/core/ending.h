// The end of the process.
#pragma once

#include <cstdint>

namespace zluda::driver {

class Context;

/// From cuInit.
void watch_for_exit();

/// For a call that waits for all work before it frees something. Once the process is exiting, work gets a moment to
/// finish. After that it is left running, as on a GPU, and this throws CUDA_ERROR_DEINITIALIZED.
void refuse_to_hold_up_exit();

/// Work that a tuned library does on the CPU, while it is queued or runs. Such a library takes its memory away as the
/// process ends. So exit gives this work the same moment as kernels, then waits only for the parts that have begun, and
/// fails the contexts if any were left out.
class LibraryWork {
public:
    /// Throws CUDA_ERROR_NOT_SUPPORTED once the process is exiting.
    LibraryWork();
    LibraryWork(const LibraryWork&) = delete;
    ~LibraryWork();

    /// Unless the work has been given up.
    static void run_part(void (*run)(void*, uint64_t), void* argument, uint64_t part);
};

/// With `--check memory`, reports the allocations that the program has not freed: those of a context, or all.
void report_leaks(const Context* context);

}  // namespace zluda::driver
