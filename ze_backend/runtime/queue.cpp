#include "ze_backend/runtime/queue.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <thread>

#include "ze_backend/runtime/kernel.h"
#include "ze_backend/runtime/parameter_store.h"

namespace zluda::ze {
namespace {

using backend::Address;

/// The most memory that stands in for shared memory at one time.
constexpr uint64_t spill_budget = 64 << 20;

void* at(Address address) { return reinterpret_cast<void*>(address); }

/// For the steps without which work that is already in a list could not be ordered or waited for. A lack of memory
/// often passes as that work drains.
template <typename Step>
auto persistently(Step step) {
    for (int attempts_left = 8;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
        try {
            return step();
        } catch (const Error& error) {
            if (--attempts_left == 0 || error.status() == Status::launch_failed) throw;
        }
    }
}

/// Level Zero cannot call the host. A thread waits for the list to get there, and the list waits for the thread.
class HostCalls {
public:
    struct Call {
        SharedMark reached, done;
        void (*function)(void*);
        void* argument;
    };

    ~HostCalls() {
        if (!thread_.joinable()) return;
        add({});
        thread_.join();
    }

    void add(Call call) {
        const std::lock_guard lock(mutex_);
        if (!thread_.joinable()) thread_ = std::thread(&HostCalls::serve, this);
        calls_.push_back(std::move(call));
        added_.notify_one();
    }

private:
    void serve() {
        for (;;) {
            std::unique_lock lock(mutex_);
            added_.wait(lock, [this] { return !calls_.empty(); });
            const Call call = std::move(calls_.front());
            calls_.pop_front();
            lock.unlock();
            if (!call.function) return;
            // After a lost device the call is still made, and the queue reports the loss.
            api().zeEventHostSynchronize(call.reached->event, UINT64_MAX);
            call.function(call.argument);
            api().zeEventHostSignal(call.done->event);
        }
    }

    std::mutex mutex_;
    std::condition_variable added_;
    std::deque<Call> calls_;
    std::thread thread_;
};

class Queue final : public backend::Queue {
public:
    Queue(const Gpu& gpu, MarkStore& marks, int priority) : gpu_(gpu), marks_(marks) {
        const ze_command_queue_desc_t description{
            .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            .ordinal = gpu.queue_group,
            .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            .priority = priority < 0 ? ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH : ZE_COMMAND_QUEUE_PRIORITY_NORMAL};
        ZE_CALL(zeCommandListCreateImmediate, gpu.context->handle, gpu.device, &description, list_.out());
    }
    ~Queue() override {
        try {
            synchronize();
        } catch (const Error&) {
            return;  // A lost device has no work to wait for.
        }
    }

    void copy(const backend::Copy& copy) override {
        const std::lock_guard lock(mutex_);
        append_copy(copy);
    }

    void fill(const backend::Fill& fill) override {
        const std::lock_guard lock(mutex_);
        const uint64_t row_bytes = fill.row_elements * fill.element_bytes;
        if (row_bytes == 0 || fill.rows == 0) return;
        if (fill.rows == 1 || fill.pitch == row_bytes) return append_fill(fill, row_bytes * fill.rows);
        // Filling row by row is slow, so the rows that are done are copied onto as many more.
        append_fill(fill, row_bytes);
        for (uint64_t done = 1; done < fill.rows; done *= 2) {
            append_copy({fill.destination + done * fill.pitch, fill.destination, row_bytes,
                         std::min(done, fill.rows - done), fill.pitch, fill.pitch});
        }
    }

    void launch(const backend::Launch& launch) override {
        const auto& kernel = static_cast<const Kernel&>(*launch.kernel);
        struct {
            ptx::HiddenArguments hidden;
            uint32_t reciprocals[2];
            alignas(16) std::byte parameters[max_inline_parameter_bytes];
        } structure{launch.hidden, {reciprocal_of(launch.shape.block.x), reciprocal_of(launch.shape.block.y)}, {}};
        std::memcpy(structure.hidden.grid, &launch.shape.grid, sizeof structure.hidden.grid);
        std::memcpy(structure.hidden.block, &launch.shape.block, sizeof structure.hidden.block);
        const uint32_t parameter_bytes = kernel.facts().parameter_bytes;
        const auto parameters = launch.parameters.first(std::min<size_t>(launch.parameters.size(), parameter_bytes));
        const auto bytes = std::as_bytes(std::span(&structure, 1)).first(structure_bytes(parameter_bytes));

        const std::lock_guard lock(mutex_);
        if (parameter_bytes > max_inline_parameter_bytes) {
            const Address address = large_parameters_.put(parameters, list_);
            std::memcpy(structure.parameters, &address, sizeof address);
        } else {
            std::ranges::copy(parameters, structure.parameters);
        }
        if (kernel.form().spills) {
            launch_in_parts(kernel, launch.shape, structure.hidden, bytes);
        } else {
            kernel.append(list_, bytes, launch.shape);
            order();
        }
    }

    void signal(backend::Event& event) override {
        const std::lock_guard lock(mutex_);
        auto& own = static_cast<Event&>(event);
        own.set_latest(mark(own.timed));
    }

    void wait(backend::Event& event) override {
        const SharedMark other = static_cast<Event&>(event).latest();
        if (!other || other->is_reached()) return;
        // Events belong to one driver's context.
        if (other->gpu->context != gpu_.context) {
            return call_host(
                [](void* argument) {
                    const std::unique_ptr<SharedMark> foreign(static_cast<SharedMark*>(argument));
                    api().zeEventHostSynchronize((*foreign)->event, UINT64_MAX);
                },
                new SharedMark(other));
        }
        const std::lock_guard lock(mutex_);
        append_wait(other);
    }

    void call_host(void (*function)(void*), void* argument) override {
        const std::lock_guard lock(mutex_);
        const SharedMark done = marks_.take();
        host_calls_.add({mark(false), done, function, argument});
        append_wait(done);
    }

    bool is_idle() override {
        const SharedMark end = mark_end();
        return !end || end->is_reached();
    }
    void synchronize() override {
        if (const SharedMark end = mark_end()) end->wait();
    }
    void* native_handle() override { return list_; }

private:
    void order() {
        is_marked_ = false;
        persistently([&] { ZE_CALL(zeCommandListAppendBarrier, list_, nullptr, 0, nullptr); });
    }

    /// Holds something until the list has passed this point.
    void keep(std::shared_ptr<const void> thing) {
        persistently([&] { mark(false); });
        kept_.back().thing = std::move(thing);
    }

    SharedMark mark(bool timed) {
        // An event that has been signalled may still be on its way out of the list, until the next one has.
        while (kept_.size() > 1 && kept_[1].until->is_reached()) kept_.pop_front();
        SharedMark fresh = marks_.take();
        const auto signal_fresh = [&] { ZE_CALL(zeCommandListAppendBarrier, list_, fresh->event, 0, nullptr); };
        if (timed) {
            ZE_CALL(zeCommandListAppendWriteGlobalTimestamp, list_, fresh->ticks, nullptr, 0, nullptr);
            is_marked_ = false;
            persistently(signal_fresh);
        } else {
            signal_fresh();
        }
        kept_.push_back({fresh, nullptr});
        is_marked_ = true;
        return fresh;
    }

    SharedMark mark_end() {
        const std::lock_guard lock(mutex_);
        if (!is_marked_) persistently([&] { mark(false); });
        return kept_.empty() ? nullptr : kept_.back().until;
    }

    void append_wait(const SharedMark& other) {
        ze_event_handle_t event = other->event;
        persistently([&] { ZE_CALL(zeCommandListAppendBarrier, list_, nullptr, 1, &event); });
        order();
        keep(other);
    }

    void append_copy(const backend::Copy& copy) {
        if (copy.row_bytes == 0 || copy.rows == 0) return;
        if (copy.rows == 1 || (copy.source_pitch == copy.row_bytes && copy.destination_pitch == copy.row_bytes)) {
            ZE_CALL(zeCommandListAppendMemoryCopy, list_, at(copy.destination), at(copy.source),
                    copy.row_bytes * copy.rows, nullptr, 0, nullptr);
            return order();
        }
        // A region's sizes have 32 bits.
        const uint64_t rows_at_once =
            UINT32_MAX / std::max({copy.source_pitch, copy.destination_pitch, copy.row_bytes});
        for (uint64_t row = 0; row < copy.rows; row += std::max<uint64_t>(rows_at_once, 1)) {
            const Address to = copy.destination + row * copy.destination_pitch,
                          from = copy.source + row * copy.source_pitch;
            if (rows_at_once <= 1) {
                append_copy({to, from, copy.row_bytes});
                continue;
            }
            const ze_copy_region_t region{.width = uint32_t(copy.row_bytes),
                                          .height = uint32_t(std::min(rows_at_once, copy.rows - row))};
            ZE_CALL(zeCommandListAppendMemoryCopyRegion, list_, at(to), &region, copy.destination_pitch, 0, at(from),
                    &region, copy.source_pitch, 0, nullptr, 0, nullptr);
            order();
        }
    }

    void append_pattern(Address address, uint32_t pattern, size_t pattern_bytes, uint64_t bytes) {
        if (bytes == 0) return;
        ZE_CALL(zeCommandListAppendMemoryFill, list_, at(address), &pattern, pattern_bytes, bytes, nullptr, 0, nullptr);
        order();
    }

    void append_fill(const backend::Fill& fill, uint64_t bytes) {
        if (fill.element_bytes != 2) return append_pattern(fill.destination, fill.value, fill.element_bytes, bytes);
        // Older drivers get patterns of two bytes wrong: words fill the middle, and single bytes the ends.
        const uint64_t head = std::min<uint64_t>(fill.destination % 4, bytes), middle = (bytes - head) / 4 * 4;
        append_pattern(fill.destination + head, (fill.value & 0xffff) * 0x10001, 4, middle);
        const auto byte_at = [&](uint64_t offset) {
            append_pattern(fill.destination + offset, fill.value >> (offset % 2 * 8), 1, 1);
        };
        for (uint64_t offset = 0; offset < head; ++offset) byte_at(offset);
        for (uint64_t offset = head + middle; offset < bytes; ++offset) byte_at(offset);
    }

    /// `bytes` holds `hidden`.
    void launch_in_parts(const Kernel& kernel, backend::LaunchShape shape, ptx::HiddenArguments& hidden,
                         std::span<const std::byte> bytes) {
        const uint64_t blocks = shape.grid.count();
        hidden.spill_stride = align_up(kernel.facts().static_shared_bytes + shape.dynamic_shared_bytes, 1024);
        const uint64_t part = shape.cooperative ? blocks : std::min(blocks, spill_budget / hidden.spill_stride);
        if (!spill_ || spill_->size() < part * hidden.spill_stride) {
            if (spill_) keep(spill_);
            spill_ = std::make_shared<Buffer>(gpu_, part * hidden.spill_stride, backend::MemoryKind::device);
        }
        hidden.spill = spill_->address();
        for (uint64_t first = 0; first < blocks; first += part) {
            std::memcpy(hidden.first_block, &first, sizeof first);
            shape.grid = {.x = static_cast<uint32_t>(std::min(part, blocks - first))};
            kernel.append(list_, bytes, shape);
            order();
        }
    }

    struct Kept {
        SharedMark until;
        std::shared_ptr<const void> thing;
    };

    const Gpu& gpu_;
    MarkStore& marks_;
    std::mutex mutex_;
    std::deque<Kept> kept_;
    bool is_marked_ = true;
    std::shared_ptr<Buffer> spill_;
    ParameterStore large_parameters_{gpu_, marks_};
    HostCalls host_calls_;
    Owned<ze_command_list_handle_t, &Api::zeCommandListDestroy> list_;
};

}  // namespace

std::unique_ptr<backend::Queue> make_queue(const Gpu& gpu, MarkStore& marks, int priority) {
    return std::make_unique<Queue>(gpu, marks, priority);
}

}  // namespace zluda::ze
