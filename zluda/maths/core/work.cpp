#include "zluda/maths/core/work.h"

#include <cuda.h>

#include <map>
#include <memory>
#include <mutex>

namespace zluda::maths {
namespace {

constexpr Index max_blocks = 1 << 20, scratch_alignment = 256;

/// What is loaded lasts as long as the process, and suits every context.
struct Loaded {
    std::mutex mutex;
    std::map<const char*, CUlibrary> modules;
    std::map<std::pair<const char*, Type>, CUkernel> kernels;
    std::map<unsigned long long, CUmemoryPool> pools;  ///< by the context's id
};

Loaded& loaded() {
    static auto& all = *new Loaded;
    return all;
}

const DriverTable* driver() {
    static const auto* table = static_cast<const DriverTable*>(find_table(DriverTable::id));
    return table;
}

CUkernel find_kernel(const KernelName& name, Type computed) {
    const std::lock_guard lock(loaded().mutex);
    CUkernel& kernel = loaded().kernels[{name.name, computed}];
    if (kernel) return kernel;
    CUlibrary& module = loaded().modules[name.module];
    if (!module)
        check(cuLibraryLoadData(&module, name.module, nullptr, nullptr, 0, nullptr, nullptr, 0), "loading kernels");
    constexpr const char* suffixes[] = {"f32", "f64", "c32", "c64", "i32"};
    const std::string full = format("{}_{}", name.name, suffixes[static_cast<int>(computed_in(computed))]);
    check(cuLibraryGetKernel(&kernel, module, full.c_str()), "finding a kernel");
    return kernel;
}

/// Our own, since the program's default pool gives its memory back at every synchronisation.
CUmemoryPool scratch_pool() {
    unsigned long long context = 0;
    check(cuCtxGetId(nullptr, &context), "finding the context");
    const std::lock_guard lock(loaded().mutex);
    CUmemoryPool& pool = loaded().pools[context];
    if (pool) return pool;
    CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    check(cuCtxGetDevice(&properties.location.id), "finding the device");
    check(cuMemPoolCreate(&pool, &properties), "making a pool");
    cuuint64_t kept_bytes = 256 << 20;
    check(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes), "making a pool");
    return pool;
}

}  // namespace

void check(int result, const char* action) {
    if (result == CUDA_SUCCESS) return;
    const char* name = "an unknown error";
    cuGetErrorName(static_cast<CUresult>(result), &name);
    const bool has_no_device = result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_NOT_INITIALIZED;
    fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Status::out_of_memory
         : has_no_device                    ? Status::no_device
                                            : Status::launch_failed,
         "{} gave {}", action, name);
}

Scalar scalar_at(const void* pointer, Type type, bool on_device) {
    require(pointer, "the pointer to a scalar is null");
    const Address address = address_of(pointer);
    if (on_device) {
        Scalar scalar;
        scalar.address = address, scalar.type = type;
        return scalar;
    }
    if (type == Type::i32) return element<int>(address);
    return {load<double>(address, 0, real_type(type)),
            is_complex(type) ? load<double>(address, 1, real_type(type)) : 0};
}

Work::Work(Stream stream, Workspace workspace) : stream_(stream), workspace_(workspace) {
    CUcontext context = nullptr;
    if (cuCtxGetCurrent(&context) == CUDA_SUCCESS && context) {
        // After cudaDeviceReset, the primary context is current but has to be started again.
        if (unsigned long long id = 0; cuCtxGetId(context, &id) != CUDA_ERROR_CONTEXT_IS_DESTROYED) return;
    }
    CUdevice device = 0;
    if (context) cuCtxGetDevice(&device);
    check(cuInit(0), "starting the driver");
    check(cuDevicePrimaryCtxRetain(&context, device), "starting the device");
    check(cuCtxSetCurrent(context), "starting the device");
}

void Work::launch(const KernelName& kernel, Type computed, Index blocks, const void* arguments) {
    if (blocks <= 0) return;
    void* parameters[] = {const_cast<void*>(arguments)};
    check(cuLaunchKernel(reinterpret_cast<CUfunction>(find_kernel(kernel, computed)), least(blocks, max_blocks), 1, 1,
                         kernel.threads, 1, 1, 0, stream_, parameters, nullptr),
          "launching a kernel");
}

void Work::clear(Address address, Index bytes) {
    if (bytes > 0) check(cuMemsetD8Async(address, 0, bytes, stream_), "clearing memory");
}

void Work::fill(Address address, Index words, unsigned word) {
    check(cuMemsetD32Async(address, word, words, stream_), "filling memory");
}

void Work::copy(Address to, Address from, Index row_bytes, Index rows, Index to_pitch, Index from_pitch) {
    if (row_bytes == 0 || rows == 0) return;
    if (rows == 1 || (to_pitch == row_bytes && from_pitch == row_bytes))
        return check(cuMemcpyAsync(to, from, row_bytes * rows, stream_), "copying");
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.srcDevice = from, copy.srcPitch = from_pitch, copy.dstDevice = to, copy.dstPitch = to_pitch;
    copy.WidthInBytes = row_bytes, copy.Height = rows;
    check(cuMemcpy2DAsync(&copy, stream_), "copying");
}

void Work::synchronise() { check(cuStreamSynchronize(stream_), "waiting for the stream"); }

bool Work::is_done() const {
    const CUresult result = cuStreamQuery(stream_);
    if (result != CUDA_ERROR_NOT_READY) check(result, "asking about the stream");
    return result == CUDA_SUCCESS;
}

float Work::milliseconds(const std::function<void()>& queue) {
    const auto mark = [&] {
        CUevent made = nullptr;
        check(cuEventCreate(&made, CU_EVENT_DEFAULT), "making an event");
        std::unique_ptr<CUevent_st, decltype(&cuEventDestroy)> event(made, cuEventDestroy);
        check(cuEventRecord(made, stream_), "recording an event");
        return event;
    };
    const auto start = mark();
    queue();
    const auto end = mark();
    float time = 0;
    check(cuEventSynchronize(end.get()), "waiting for an event");
    check(cuEventElapsedTime(&time, start.get(), end.get()), "reading a time");
    return time;
}

bool Work::is_captured() const {
    CUstreamCaptureStatus status{};
    check(cuStreamIsCapturing(stream_, &status), "asking about capture");
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

Backend Work::backend() const {
    const std::string_view name = driver() ? driver()->backend() : "";
    return name == "cpu" ? Backend::cpu : name == "hip" ? Backend::hip : Backend::other;
}

bool Work::is_allocated(Address address, Index bytes) { return driver()->is_allocated(address, bytes); }

bool Work::submit(std::function<bool(void*)> work) {
    using Function = decltype(work);
    const int result = driver()->submit(
        stream_, {[](void* state, void* queue) { return (*static_cast<Function*>(state))(queue); },
                  [](void* state) { delete static_cast<Function*>(state); }, new Function(std::move(work))});
    if (result != CUDA_ERROR_NOT_SUPPORTED) check(result, "queueing work");
    return result == CUDA_SUCCESS;
}

Scratch::~Scratch() {
    work_.workspace_ = unused_;
    for (const Address address : pooled_) cuMemFreeAsync(address, work_.stream_);
}

Address Scratch::take(Index count, Type type) {
    const Index bytes = greatest<Index>(count, 1) * size_of(type);
    Workspace& lent = work_.workspace_;
    if (const auto padding = static_cast<Index>(-lent.start % scratch_alignment); padding + bytes <= lent.bytes) {
        lent.start += padding + bytes, lent.bytes -= padding + bytes;
        return lent.start - bytes;
    }
    CUdeviceptr address = 0;
    check(work_.is_captured() ? cuMemAllocAsync(&address, bytes, work_.stream_)
                              : cuMemAllocFromPoolAsync(&address, bytes, scratch_pool(), work_.stream_),
          "allocating scratch memory");
    return pooled_.emplace_back(address);
}

}  // namespace zluda::maths
