// The CUDA runtime's calls for kernels. It is compiled to PTX and takes the place of NVIDIA's, which talks to the GPU.
//
// A kernel only writes down what it starts. When its grid has ended the driver runs those requests one after another,
// in the order in which they were made, each with all that it starts in turn. That order satisfies every stream and
// event on the device, so those need no state.
#include "zluda/device_runtime/abi.h"

using namespace zluda::device_runtime;
using Size = unsigned long;
using Stream = unsigned long long;

extern "C" {
Queue* __zluda_launch_queue;
void* malloc(Size);
void free(void*);
}

namespace {

enum Error : int {
    success = 0,
    invalid_value = 1,
    out_of_memory = 2,
    invalid_configuration = 9,
    too_many_launches = 69,
    unsupported_limit = 215,
};

struct Dimensions {
    unsigned x, y, z;
};

constexpr Stream tail_stream = 3, named_stream = 16;

Queue& queue() { return *__zluda_launch_queue; }

unsigned long long thread_number() {
    unsigned long long number = __nvvm_read_ptx_sreg_ctaid_z();
    number = number * __nvvm_read_ptx_sreg_nctaid_y() + __nvvm_read_ptx_sreg_ctaid_y();
    number = number * __nvvm_read_ptx_sreg_nctaid_x() + __nvvm_read_ptx_sreg_ctaid_x();
    number = number * __nvvm_read_ptx_sreg_ntid_z() + __nvvm_read_ptx_sreg_tid_z();
    number = number * __nvvm_read_ptx_sreg_ntid_y() + __nvvm_read_ptx_sreg_tid_y();
    return number * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
}

template <int number>
unsigned environment_register() {
    unsigned value = 0;
    asm("mov.u32 %0, %%envreg%1;" : "=r"(value) : "n"(number));
    return value;
}

volatile unsigned long long& error_slot() { return queue().errors[thread_number() % Queue::error_slots]; }

Error remember(Error error) {
    error_slot() = thread_number() << 16 | error;
    queue().has_errors = 1;
    return error;
}

Request* new_request(Request::Kind kind) {
    const unsigned index = __atomic_fetch_add(&queue().allocated, 1, __ATOMIC_RELAXED);
    if (index >= queue().capacity) {
        remember(too_many_launches);
        return nullptr;
    }
    Request& request = reinterpret_cast<Request*>(&queue() + 1)[index];
    request.kind = kind;
    request.order = 0;
    return &request;
}

Error submit(Request* request, Stream stream) {
    if (!request) return remember(too_many_launches);
    request->is_tail = stream == tail_stream;
    request->order = __atomic_add_fetch(&queue().submitted, 1, __ATOMIC_RELAXED);
    return success;
}

void describe(Request* request, void* function, Dimensions grid, Dimensions block, unsigned shared_bytes) {
    if (!request) return;
    request->function = reinterpret_cast<Size>(function);
    request->shared_bytes = shared_bytes;
    __builtin_memcpy(request->grid, &grid, sizeof grid);
    __builtin_memcpy(request->block, &block, sizeof block);
}

Error launch(Request* request, Stream stream) {
    if (!request) return remember(too_many_launches);
    const unsigned *grid = request->grid, *block = request->block;
    const bool grid_fits = grid[0] - 1 < 0x7fffffff && grid[1] - 1 < 65535 && grid[2] - 1 < 65535;
    const bool block_fits =
        block[0] - 1 < 1024 && block[1] - 1 < 1024 && block[2] - 1 < 64 && block[0] * block[1] * block[2] <= 1024;
    return grid_fits && block_fits ? submit(request, stream) : remember(invalid_configuration);
}

Error transfer(Request::Kind kind, void* to, Size to_pitch, Size source, Size source_pitch, Size width, Size height,
               Stream stream) {
    if (width == 0 || height == 0) return success;
    Request* request = new_request(kind);
    if (request) {
        request->destination = reinterpret_cast<Size>(to);
        request->destination_pitch = to_pitch;
        request->source = source;
        request->source_pitch = source_pitch;
        request->row_bytes = width;
        request->rows = height;
    }
    return submit(request, stream);
}

template <typename T, typename Value>
Error give(T* result, Value value) {
    if (!result) return remember(invalid_value);
    *result = value;
    return success;
}

}  // namespace

// Those that take a stream come a second time for programs with a default stream per thread.
#define ZLUDA_WITH_STREAM(name, parameters, result)      \
    Error __cudaCDP2##name parameters { return result; } \
    Error __cudaCDP2##name##_ptsz parameters { return result; }

extern "C" {

Error __cudaCDP2PeekAtLastError() {
    const unsigned long long slot = error_slot();
    return (slot ^ thread_number() << 16) >> 16 ? success : static_cast<Error>(slot & 0xffff);
}

Error __cudaCDP2GetLastError() {
    const Error error = __cudaCDP2PeekAtLastError();
    if (error) error_slot() = 0;
    return error;
}

const char* __cudaCDP2GetErrorName(Error error) {
    switch (error) {
    case success: return "cudaSuccess";
    case invalid_value: return "cudaErrorInvalidValue";
    case out_of_memory: return "cudaErrorMemoryAllocation";
    case invalid_configuration: return "cudaErrorInvalidConfiguration";
    case too_many_launches: return "cudaErrorLaunchPendingCountExceeded";
    case unsupported_limit: return "cudaErrorUnsupportedLimit";
    }
    return "unrecognized error code";
}

const char* __cudaCDP2GetErrorString(Error error) { return error ? __cudaCDP2GetErrorName(error) : "no error"; }

void* __cudaCDP2GetParameterBuffer(Size alignment, Size bytes) {
    return bytes <= max_parameter_bytes && alignment <= alignof(Request) ? new_request(Request::Kind::launch) : nullptr;
}

void* __cudaCDP2GetParameterBufferV2(void* function, Dimensions grid, Dimensions block, unsigned shared_bytes) {
    Request* request = new_request(Request::Kind::launch);
    describe(request, function, grid, block, shared_bytes);
    return request;
}

ZLUDA_WITH_STREAM(LaunchDeviceV2, (Request * request, Stream stream), launch(request, stream))
ZLUDA_WITH_STREAM(LaunchDevice,
                  (void* function, Request* request, Dimensions grid, Dimensions block, unsigned shared_bytes,
                   Stream stream),
                  (request = request ? request : new_request(Request::Kind::launch),
                   describe(request, function, grid, block, shared_bytes), launch(request, stream)))

ZLUDA_WITH_STREAM(MemcpyAsync, (void* to, Size from, Size bytes, int, Stream stream),
                  transfer(Request::Kind::copy, to, bytes, from, bytes, bytes, 1, stream))
ZLUDA_WITH_STREAM(Memcpy2DAsync,
                  (void* to, Size to_pitch, Size from, Size from_pitch, Size width, Size height, int, Stream stream),
                  transfer(Request::Kind::copy, to, to_pitch, from, from_pitch, width, height, stream))
ZLUDA_WITH_STREAM(MemsetAsync, (void* to, int value, Size bytes, Stream stream),
                  transfer(Request::Kind::fill, to, bytes, value, 0, bytes, 1, stream))
ZLUDA_WITH_STREAM(Memset2DAsync, (void* to, Size pitch, int value, Size width, Size height, Stream stream),
                  transfer(Request::Kind::fill, to, pitch, value, 0, width, height, stream))

Error __cudaCDP2StreamCreateWithFlags(Stream* stream, unsigned) { return give(stream, named_stream); }
Error __cudaCDP2StreamDestroy(Stream) { return success; }
Error __cudaCDP2EventCreateWithFlags(Stream* event, unsigned) { return give(event, named_stream); }
Error __cudaCDP2EventDestroy(Stream) { return success; }
ZLUDA_WITH_STREAM(EventRecord, (Stream, Stream), success)
ZLUDA_WITH_STREAM(EventRecordWithFlags, (Stream, Stream, unsigned), success)
ZLUDA_WITH_STREAM(StreamWaitEvent, (Stream, Stream, unsigned), success)

Error __cudaCDP2Malloc(void** result, Size bytes) {
    if (!result) return remember(invalid_value);
    *result = bytes ? malloc(bytes) : nullptr;
    return *result || bytes == 0 ? success : remember(out_of_memory);
}

Error __cudaCDP2Free(void* memory) {
    free(memory);
    return success;
}

// The grid-wide barrier, for compilers such as Numba's that do not have it inline. Its handle is the workspace of a
// cooperative launch, in which one word counts arrivals and the next the barriers that have been passed.

unsigned* cudaCGGetIntrinsicHandle(int) {
    return reinterpret_cast<unsigned*>(Size{environment_register<1>()} << 32 | environment_register<2>());
}

Error cudaCGSynchronize(unsigned* workspace, unsigned) {
    if (!workspace) __builtin_trap();
    // Cooperative groups use the start of it.
    unsigned* arrivals = workspace + 16;
    volatile unsigned* passed = arrivals + 1;
    __syncthreads();
    if ((__nvvm_read_ptx_sreg_tid_x() | __nvvm_read_ptx_sreg_tid_y() | __nvvm_read_ptx_sreg_tid_z()) == 0) {
        const unsigned blocks =
            __nvvm_read_ptx_sreg_nctaid_x() * __nvvm_read_ptx_sreg_nctaid_y() * __nvvm_read_ptx_sreg_nctaid_z();
        const unsigned before = *passed;
        __nvvm_membar_gl();
        if (__atomic_add_fetch(arrivals, 1, __ATOMIC_RELAXED) == (before + 1) * blocks) *passed = before + 1;
        while (*passed == before) continue;
        __nvvm_membar_gl();
    }
    __syncthreads();
    return success;
}

Error __cudaCDP2GetDevice(int* device) { return give(device, queue().device); }
Error __cudaCDP2GetDeviceCount(int* count) { return give(count, queue().device_count); }
Error __cudaCDP2RuntimeGetVersion(int* version) { return give(version, 13000); }

Error __cudaCDP2DeviceGetAttribute(int* value, unsigned attribute, int device) {
    if (attribute == 0 || attribute >= Queue::attribute_count || device != queue().device)
        return remember(invalid_value);
    return give(value, queue().attributes[attribute]);
}

Error __cudaCDP2DeviceGetLimit(Size* value, unsigned limit) {
    return limit < Queue::limit_count ? give(value, queue().limits[limit]) : remember(unsupported_limit);
}

}  // extern "C"
