#include "hip_backend/runtime/queue.h"

#include <algorithm>
#include <cstring>

#include "backend/native.h"
#include "support/bits.h"
#include "support/once.h"

namespace zluda::hip {
namespace {

using backend::Extent;

/// A frame here also holds spilled and callee-saved registers, so it is larger than the program expects.
constexpr uint64_t stack_growth = 4;
constexpr uint64_t max_stack_bytes = 128 * 1024 - 16;
constexpr uint32_t spill_stride = ptx::max_shared_bytes;

void* pointer(backend::Address address) { return reinterpret_cast<void*>(address); }

bool is_done(Result result, std::string_view action) {
    if (result != Result::not_ready) check(result, action);
    return result == Result::success;
}

class Event final : public backend::Event {
public:
    Event(Gpu gpu, bool timed) : api_(gpu.api) {
        check(gpu.use()->hipEventCreateWithFlags(&handle, timed ? 0 : ::hip::event_disable_timing),
              "creating an event");
    }
    ~Event() override { api_.hipEventDestroy(handle); }

    bool is_reached() override { return is_done(api_.hipEventQuery(handle), "querying an event"); }
    void synchronize() override { check(api_.hipEventSynchronize(handle), "waiting for an event"); }
    double milliseconds_since(backend::Event& start) override {
        float milliseconds = 0;
        check(api_.hipEventElapsedTime(&milliseconds, static_cast<Event&>(start).handle, handle), "timing events");
        return milliseconds;
    }

    ::hip::Event* handle = nullptr;

private:
    const Api& api_;
};

/// The largest box of at most `most` blocks that HIP can launch, such that boxes in order give blocks in order.
Extent part_of(const backend::LaunchShape& shape, uint64_t most) {
    const auto fit = [](uint32_t wanted, uint64_t room) {
        return static_cast<uint32_t>(std::min<uint64_t>(wanted, room));
    };
    Extent part{fit(shape.grid.x, std::min<uint64_t>(most, UINT32_MAX / shape.block.x))};
    if (part.x == shape.grid.x) part.y = fit(shape.grid.y, most / part.x);
    if (part.x == shape.grid.x && part.y == shape.grid.y) part.z = fit(shape.grid.z, most / part.count());
    return part;
}

class Queue final : public backend::Queue {
public:
    Queue(Gpu gpu, int priority, const backend::DeviceInfo& info, StackSize& stack_size)
        : gpu_(gpu), info_(info), stack_size_(stack_size) {
        const CurrentDevice api = gpu_.use();
        int least = 0, greatest = 0;
        check(api->hipDeviceGetStreamPriorityRange(&least, &greatest), "creating a stream");
        check(api->hipStreamCreateWithPriority(&stream_, ::hip::stream_non_blocking, std::max(priority, greatest)),
              "creating a stream");
        native_ = {stream_, gpu_.ordinal};
    }
    ~Queue() override {
        const CurrentDevice api = gpu_.use();
        api->hipStreamSynchronize(stream_);
        api->hipStreamDestroy(stream_);
        if (spill_) api->hipFree(spill_);
    }

    void copy(const backend::Copy& copy) override {
        if (copy.row_bytes == 0 || copy.rows == 0) return;
        const CurrentDevice api = gpu_.use();
        void *to = pointer(copy.destination), *from = pointer(copy.source);
        const bool is_dense =
            copy.rows == 1 || (copy.destination_pitch == copy.row_bytes && copy.source_pitch == copy.row_bytes);
        check(is_dense ? api->hipMemcpyAsync(to, from, copy.row_bytes * copy.rows, ::hip::copy_by_address, stream_)
                       : api->hipMemcpy2DAsync(to, copy.destination_pitch, from, copy.source_pitch, copy.row_bytes,
                                               copy.rows, ::hip::copy_by_address, stream_),
              "copying memory");
    }

    void fill(const backend::Fill& fill) override {
        if (fill.row_elements == 0 || fill.rows == 0) return;
        const CurrentDevice api = gpu_.use();
        const uint64_t row_bytes = fill.row_elements * fill.element_bytes;
        if (fill.rows == 1 || fill.pitch == row_bytes)
            return fill_run(fill, fill.destination, fill.row_elements * fill.rows);
        const uint32_t byte = fill.value & 0xff, unused_bits = 32 - 8 * fill.element_bytes;
        if ((fill.value ^ byte * 0x01010101) << unused_bits == 0) {
            return check(api->hipMemset2DAsync(pointer(fill.destination), fill.pitch, static_cast<int>(byte), row_bytes,
                                               fill.rows, stream_),
                         "filling memory");
        }
        // HIP fills rectangles only with bytes, so the first row is copied on in doubling steps.
        fill_run(fill, fill.destination, fill.row_elements);
        for (uint64_t done = 1; done < fill.rows; done *= 2) {
            copy({fill.destination + done * fill.pitch, fill.destination, row_bytes, std::min(done, fill.rows - done),
                  fill.pitch, fill.pitch});
        }
    }

    void launch(const backend::Launch& launch) override {
        const auto& kernel = static_cast<const Kernel&>(*launch.kernel);
        const backend::LaunchShape& shape = launch.shape;
        const CurrentDevice api = gpu_.use();
        alignas(16) std::byte block[arguments_offset(ptx::max_parameter_bytes) + sizeof(Arguments)];
        std::ranges::copy(launch.parameters, block);
        auto* arguments = new (block + arguments_offset(kernel.compiled.facts.parameter_bytes))
            Arguments(arguments_for(launch, kernel));
        void* argument = block;
        const uint32_t lds_bytes = kernel.dynamic_lds_bytes(shape.dynamic_shared_bytes);
        const Extent grid = shape.grid, size = shape.block;
        const Extent part =
            kernel.form.in_parts ? part_of(shape, kernel.form.spills ? spilling_blocks() : UINT64_MAX) : grid;
        unsigned* first = arguments->hidden.first_block;
        for (first[2] = 0; first[2] < grid.z; first[2] += part.z) {
            for (first[1] = 0; first[1] < grid.y; first[1] += part.y) {
                for (first[0] = 0; first[0] < grid.x; first[0] += part.x) {
                    const Extent now{std::min(part.x, grid.x - first[0]), std::min(part.y, grid.y - first[1]),
                                     std::min(part.z, grid.z - first[2])};
                    const Result result =
                        shape.cooperative
                            ? api->hipModuleLaunchCooperativeKernel(kernel.function, now.x, now.y, now.z, size.x,
                                                                    size.y, size.z, lds_bytes, stream_, &argument)
                            : api->hipModuleLaunchKernel(kernel.function, now.x, now.y, now.z, size.x, size.y, size.z,
                                                         lds_bytes, stream_, &argument, nullptr);
                    if (result != Result::success) check(result, "launching kernel " + kernel.compiled.facts.name);
                }
            }
        }
    }

    void signal(backend::Event& event) override {
        check(gpu_.use()->hipEventRecord(static_cast<Event&>(event).handle, stream_), "recording an event");
    }
    void wait(backend::Event& event) override {
        check(gpu_.use()->hipStreamWaitEvent(stream_, static_cast<Event&>(event).handle, 0), "queueing a wait");
    }
    void call_host(void (*function)(void*), void* argument) override {
        check(gpu_.use()->hipLaunchHostFunc(stream_, function, argument), "queueing a host function");
    }
    bool is_idle() override { return is_done(gpu_.use()->hipStreamQuery(stream_), "querying a stream"); }
    void synchronize() override { check(gpu_.use()->hipStreamSynchronize(stream_), "waiting for a stream"); }
    void* native_handle() override { return &native_; }

private:
    void fill_run(const backend::Fill& fill, backend::Address start, uint64_t count) {
        const Api& api = gpu_.api;
        check(fill.element_bytes == 1 ? api.hipMemsetD8Async(pointer(start), fill.value, count, stream_)
              : fill.element_bytes == 2
                  ? api.hipMemsetD16Async(pointer(start), fill.value, count, stream_)
                  : api.hipMemsetD32Async(pointer(start), static_cast<int>(fill.value), count, stream_),
              "filling memory");
    }

    uint64_t spilling_blocks() const { return uint64_t{info_.multiprocessors} * spilling_blocks_per_multiprocessor; }

    Arguments arguments_for(const backend::Launch& launch, const Kernel& kernel) {
        const backend::LaunchShape& shape = launch.shape;
        Arguments arguments{.hidden = launch.hidden,
                            .barrier_state = kernel.barrier_state(shape.dynamic_shared_bytes),
                            .cycles_per_tick = std::max(1U, (info_.clock_khz + 50'000) / 100'000)};
        std::ranges::copy(std::array{shape.grid.x, shape.grid.y, shape.grid.z}, arguments.hidden.grid);
        std::ranges::copy(std::array{shape.block.x, shape.block.y, shape.block.z}, arguments.hidden.block);
        if (kernel.form.spills) {
            spill_once_.run([&] {
                check(gpu_.api.hipMalloc(&spill_, spilling_blocks() * spill_stride),
                      "allocating room for shared memory");
            });
            arguments.hidden.spill = reinterpret_cast<uint64_t>(spill_);
            arguments.hidden.spill_stride = spill_stride;
        }
        if (kernel.compiled.target_flags & grows_stack) {
            // Room for the frames below the recursion, and for those that are entered before the check sees them.
            const uint64_t frames = kernel.compiled.local_bytes;
            const uint64_t bytes =
                std::min(align_up(2 * frames + stack_growth * shape.stack_bytes, 16), max_stack_bytes);
            stack_size_.raise_to(gpu_, bytes);
            arguments.stack_limit = bytes - std::min(bytes, frames);
        }
        return arguments;
    }

    Gpu gpu_;
    const backend::DeviceInfo& info_;
    StackSize& stack_size_;
    ::hip::Stream* stream_ = nullptr;
    backend::HipStream native_{};
    Once spill_once_;
    void* spill_ = nullptr;
};

}  // namespace

std::unique_ptr<backend::Queue> create_queue(Gpu gpu, int priority, const backend::DeviceInfo& info,
                                             StackSize& stack_size) {
    return std::make_unique<Queue>(gpu, priority, info, stack_size);
}

std::unique_ptr<backend::Event> create_event(Gpu gpu, bool timed) { return std::make_unique<Event>(gpu, timed); }

}  // namespace zluda::hip
