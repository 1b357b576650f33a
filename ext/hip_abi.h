// The part of HIP's binary interface that we use, as libamdhip64.so.6 and .so.7 have it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hip {

enum class Result : int {
    success = 0,
    invalid_value = 1,
    out_of_memory = 2,
    invalid_configuration = 9,
    insufficient_driver = 35,
    no_device = 100,
    invalid_device = 101,
    invalid_image = 200,
    no_binary_for_gpu = 209,
    peer_access_unsupported = 217,
    operating_system = 304,
    invalid_handle = 400,
    not_found = 500,
    not_ready = 600,
    illegal_address = 700,
    launch_out_of_resources = 701,
    peer_access_already_enabled = 704,
    host_memory_already_registered = 712,
    launch_failure = 719,
    cooperative_launch_too_large = 720,
    not_supported = 801,
};

struct Stream;
struct Event;
struct Module;
struct Function;

/// hipDeviceProp_tR0600, with the members that we do not read as padding.
struct DeviceProperties {
    char name[256];
    uint8_t uuid[16];
    char unused_1[16];
    size_t memory_bytes;
    size_t shared_bytes_per_block;
    int registers_per_block;
    int wave_size;
    char unused_2[36];
    int clock_khz;
    char unused_3[36];
    int multiprocessors;
    int has_timeout;
    int integrated;
    char unused_4[184];
    int pci_bus, pci_device, pci_domain;
    char unused_5[12];
    int memory_clock_khz, memory_bus_bits, l2_bytes;
    int persisting_l2_bytes;
    int threads_per_multiprocessor;
    char unused_6[532];
    char architecture[256];  ///< such as "gfx942:sramecc+:xnack-"
    char unused_7[56];
};
static_assert(sizeof(DeviceProperties) == 1472 && offsetof(DeviceProperties, architecture) == 1160);

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_disable_timing = 2;
inline constexpr unsigned host_portable = 1, host_mapped = 2, host_coherent = 0x40000000;
inline constexpr unsigned attach_global = 1;
inline constexpr int copy_by_address = 4;  ///< hipMemcpyDefault
inline constexpr int limit_stack_size = 0;

// Each function returns a Result. The stream 0 and the `extra` form of launch arguments are not used.
#define HIP_FUNCTIONS(X)                                                                                               \
    X(hipInit, unsigned flags)                                                                                         \
    X(hipRuntimeGetVersion, int* version)                                                                              \
    X(hipGetDeviceCount, int* count)                                                                                   \
    X(hipGetDevice, int* device)                                                                                       \
    X(hipSetDevice, int device)                                                                                        \
    X(hipGetDevicePropertiesR0600, ::hip::DeviceProperties* properties, int device)                                    \
    X(hipDeviceSetLimit, int limit, size_t value)                                                                      \
    X(hipDeviceGetStreamPriorityRange, int* least, int* greatest)                                                      \
    X(hipDeviceCanAccessPeer, int* can, int device, int peer)                                                          \
    X(hipDeviceEnablePeerAccess, int peer, unsigned flags)                                                             \
    X(hipMemGetInfo, size_t* free_bytes, size_t* total_bytes)                                                          \
    X(hipMalloc, void** memory, size_t bytes)                                                                          \
    X(hipMallocManaged, void** memory, size_t bytes, unsigned flags)                                                   \
    X(hipFree, void* memory)                                                                                           \
    X(hipHostMalloc, void** memory, size_t bytes, unsigned flags)                                                      \
    X(hipHostFree, void* memory)                                                                                       \
    X(hipHostRegister, void* memory, size_t bytes, unsigned flags)                                                     \
    X(hipHostUnregister, void* memory)                                                                                 \
    X(hipHostGetDevicePointer, void** address, void* memory, unsigned flags)                                           \
    X(hipMemcpyAsync, void* to, const void* from, size_t bytes, int kind, ::hip::Stream* stream)                       \
    X(hipMemcpy2DAsync, void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows, \
      int kind, ::hip::Stream* stream)                                                                                 \
    X(hipMemsetD8Async, void* to, unsigned char value, size_t count, ::hip::Stream* stream)                            \
    X(hipMemsetD16Async, void* to, unsigned short value, size_t count, ::hip::Stream* stream)                          \
    X(hipMemsetD32Async, void* to, int value, size_t count, ::hip::Stream* stream)                                     \
    X(hipMemset2DAsync, void* to, size_t pitch, int value, size_t row_bytes, size_t rows, ::hip::Stream* stream)       \
    X(hipStreamCreateWithPriority, ::hip::Stream** stream, unsigned flags, int priority)                               \
    X(hipStreamDestroy, ::hip::Stream* stream)                                                                         \
    X(hipStreamQuery, ::hip::Stream* stream)                                                                           \
    X(hipStreamSynchronize, ::hip::Stream* stream)                                                                     \
    X(hipStreamWaitEvent, ::hip::Stream* stream, ::hip::Event* event, unsigned flags)                                  \
    X(hipLaunchHostFunc, ::hip::Stream* stream, void (*function)(void*), void* argument)                               \
    X(hipEventCreateWithFlags, ::hip::Event** event, unsigned flags)                                                   \
    X(hipEventDestroy, ::hip::Event* event)                                                                            \
    X(hipEventRecord, ::hip::Event* event, ::hip::Stream* stream)                                                      \
    X(hipEventQuery, ::hip::Event* event)                                                                              \
    X(hipEventSynchronize, ::hip::Event* event)                                                                        \
    X(hipEventElapsedTime, float* milliseconds, ::hip::Event* start, ::hip::Event* stop)                               \
    X(hipModuleLoadData, ::hip::Module** module, const void* image)                                                    \
    X(hipModuleUnload, ::hip::Module* module)                                                                          \
    X(hipModuleGetFunction, ::hip::Function** function, ::hip::Module* module, const char* name)                       \
    X(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, int* blocks, ::hip::Function* function, int block_threads,   \
      size_t shared_bytes)                                                                                             \
    X(hipModuleLaunchKernel, ::hip::Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,             \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, ::hip::Stream* stream,              \
      void** arguments, void** extra)                                                                                  \
    X(hipModuleLaunchCooperativeKernel, ::hip::Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,  \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, ::hip::Stream* stream,              \
      void** arguments)

}  // namespace hip
