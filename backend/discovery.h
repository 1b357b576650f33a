// How the driver finds devices. Each back end's runtime defines its own functions.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/device.h"

namespace zluda::backend {

struct Discovery {
    std::vector<std::unique_ptr<Device>> devices;  ///< discrete ones first; none has started a thread yet
    std::string problem;                           ///< why there are none, or why one was left out
    std::string remedy;
};

}  // namespace zluda::backend

namespace zluda::cpu {

/// ZLUDA_CHECK: the kinds of bug to look for in kernels.
struct Checks {
    bool memory = false, race = false, init = false, sync = false;

    bool any() const { return memory || race || init || sync; }
};

struct Options {
    uint32_t threads = 0;        ///< ZLUDA_CPU_THREADS; 0 follows the affinity and the cgroup
    uint64_t memory_bytes = 0;   ///< ZLUDA_CPU_MEMORY; likewise
    uint32_t devices = 1;        ///< ZLUDA_CPU_DEVICES: the CPU split into several
    bool scalar = false;         ///< ZLUDA_CPU_PATH=scalar
    bool always_vector = false;  ///< ZLUDA_CPU_PATH=vector
    std::string processor;       ///< ZLUDA_CPU_TARGET: one of LLVM's names, in place of this machine's features
    bool perf_map = false;       ///< ZLUDA_CPU_PERF_MAP: name kernels to perf
    bool debug = false;          ///< ZLUDA_DEBUG: code that a debugger can step through
    Checks checks;
};

backend::Discovery discover(const Options& options);
backend::TargetName target_name(const Options& options);

}  // namespace zluda::cpu

namespace zluda::hip {

struct Options {
    bool always_schedule = false;  ///< ZLUDA_HIP_LANES=scheduled
    bool device_atomics = false;   ///< ZLUDA_HIP_ATOMICS=device: no kernel uses atomics on managed or pinned memory
};

backend::Discovery discover(const Options& options);

}  // namespace zluda::hip

namespace zluda::ze {
backend::Discovery discover();
}
