// A Level Zero driver for tests. Its GPUs run kernels on Intel's OpenCL CPU runtime, and it ends the process over
// anything that a real GPU might punish only now and then.
//
//   ZLUDA_TEST_INTEL_OPENCL       the runtime's library
//   ZLUDA_TEST_INTEL_INTERPRETER  if set, tests/intel/interpreter runs the kernels instead
//   ZLUDA_TEST_INTEL_GPUS         any of discrete (the default), integrated, no-fp64 and narrow (no sub-groups of 32)
//   ZLUDA_TEST_INTEL_MODULES      a folder that receives every SPIR-V module
//   ZLUDA_TEST_INTEL_CALLS        if set, counts of some calls are printed at exit
#pragma once

#include <level_zero/ze_ddi.h>

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "support/format.h"

struct _ze_device_handle_t {
    std::string kind;
    unsigned index;
};

namespace simulator {

inline constexpr uint64_t memory_bytes = uint64_t{8} << 30, max_plain_allocation = uint64_t{1} << 30;
inline constexpr uint32_t local_memory_bytes = 64 << 10, max_argument_bytes = 2048, max_group_size = 1024;

[[noreturn]] void stop(const std::string& reason);

inline void insist(bool holds, const char* rule) {
    if (!holds) stop(rule);
}

/// Counts live objects of a kind, for the report at exit.
void count(const char* what, int change);

bool is_allocated(uint64_t address, size_t bytes);

/// Stops unless the range is host memory or lies within one allocation.
void check_range(const void* start, size_t bytes);

/// The launch, with the kernel's arguments as they are now.
std::function<void()> prepare_launch(ze_kernel_handle_t kernel, const ze_group_count_t& groups, bool cooperative);

}  // namespace simulator

/// Defines the function through which the loader asks for one table.
#define TABLE(Name, name)                                                             \
    extern "C" [[gnu::visibility("default")]] ze_result_t zeGet##Name##ProcAddrTable( \
        ze_api_version_t, [[maybe_unused]] ze_##name##_dditable_t* table)
