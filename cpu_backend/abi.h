// What the CPU's generated code and its runtime agree on.
//
// A code object is a position-independent ELF file. For each kernel it has a function, an Entry, under the kernel's
// name, and a Descriptor under that name plus `descriptor_suffix`. It imports only what runtime/imports.cpp lists.
#pragma once

#include <cstdint>

#include "ptx/device_abi.h"

/// Code objects are the same on every system, so on Windows the runtime changes convention at each call.
#if defined(_WIN32) && defined(__x86_64__)
#define ZLUDA_KERNEL_ABI __attribute__((sysv_abi))
#else
#define ZLUDA_KERNEL_ABI
#endif

namespace zluda::cpu {

/// The block that a worker is running. Generated code only reads it.
struct Block {
    ptx::HiddenArguments hidden;
    uint32_t id[3];
    uint32_t multiprocessor;
    const void* parameters;
    void* shared;
    uint64_t stacks;  ///< the lowest address of local memory
    uint64_t stacks_bytes;
    uint64_t stack_limit;   ///< the first group's stack may not grow below this
    uint64_t stack_stride;  ///< from one group's stack to the next; 0 if the groups take turns on one
    alignas(64) uint32_t thread_id[3][ptx::max_block_threads];
};

/// Runs the groups `first` to `end` of a block. A group is `Descriptor::lanes` consecutive threads.
using Entry = void(ZLUDA_KERNEL_ABI*)(const Block* block, uint32_t first, uint32_t end);

struct Descriptor {
    uint32_t lanes;          ///< 1 on the scalar path
    uint32_t suspends;       ///< groups wait for each other, so each needs a stack of its own
    uint32_t polls;          ///< it may wait for another block
    uint32_t grows_stack;    ///< by recursion or alloca
    uint64_t stack_bytes;    ///< the frames of all its functions together
    uint64_t zeroes_inputs;  ///< it runs in the mode that reads subnormal numbers as zero
};

inline constexpr const char* descriptor_suffix = ".descriptor";

/// The runtime's functions. Each takes the Block and then up to three 32-bit numbers.
namespace service {
inline constexpr const char* barrier = "zluda_cpu_barrier";                ///< (number, threads, true ones): their sum
inline constexpr const char* barrier_arrive = "zluda_cpu_barrier_arrive";  ///< (number, threads)
inline constexpr const char* shuffle = "zluda_cpu_shuffle";                ///< (members, value, source lane)
inline constexpr const char* ballot = "zluda_cpu_ballot";                  ///< (members, truth)
inline constexpr const char* active_lanes = "zluda_cpu_active_lanes";      ///< (place in the program)
inline constexpr const char* yield = "zluda_cpu_yield";
inline constexpr const char* exit = "zluda_cpu_exit";
inline constexpr const char* abort = "zluda_cpu_abort";
inline constexpr const char* stack_overflow = "zluda_cpu_stack_overflow";
inline constexpr const char* time = "zluda_cpu_time";  ///< 64 bits of nanoseconds
}  // namespace service

/// Kernels' clocks count nanoseconds.
inline constexpr uint32_t clock_khz = 1'000'000;

/// Words of TargetName::features that are ours. The rest are LLVM's, such as "+avx512vnni".
inline constexpr const char* scalar_feature = "scalar";
inline constexpr const char* debug_feature = "debug";
inline constexpr const char* check_feature = "check";                ///< see checks/abi.h
inline constexpr const char* check_values_feature = "check-values";  ///< and values have origins
inline constexpr const char* no_red_zone_feature = "no-red-zone";    ///< Windows may write below the stack pointer
inline constexpr const char* always_vector_feature = "always-vector";
inline constexpr const char* tune_feature = "tune=";

}  // namespace zluda::cpu
