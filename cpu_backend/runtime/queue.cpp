#include "cpu_backend/runtime/queue.h"

#include <algorithm>
#include <cstring>
#include <variant>

#include "backend/native.h"
#include "cpu_backend/checks/memory_map.h"
#include "cpu_backend/runtime/block_runner.h"
#include "cpu_backend/runtime/grid.h"
#include "cpu_backend/runtime/transfer.h"
#include "support/bits.h"

namespace zluda::cpu {
namespace {

/// One signalling of an event.
class Mark {
public:
    void reach(const std::optional<Error>& fault) {
        time_ = Clock::now();
        fault_ = fault;
        {
            const std::lock_guard lock(mutex_);
            reached_ = true;
        }
        changed_.notify_all();
    }
    void wait() {
        if (spin_until([this] { return is_reached(); })) return;
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return is_reached(); });
    }
    bool is_reached() const { return reached_; }
    Clock::time_point time() const { return time_; }
    void throw_fault() const {
        if (fault_) throw Error(*fault_);
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<bool> reached_ = false;
    Clock::time_point time_;
    std::optional<Error> fault_;
};

class Event final : public backend::Event {
public:
    bool is_reached() override {
        const auto mark = latest();
        if (!mark) return true;
        if (!mark->is_reached()) return false;
        mark->throw_fault();
        return true;
    }
    void synchronize() override {
        if (const auto mark = latest()) {
            mark->wait();
            mark->throw_fault();
        }
    }
    double milliseconds_since(backend::Event& start) override {
        const auto first = static_cast<Event&>(start).latest(), last = latest();
        if (!first || !last || !first->is_reached() || !last->is_reached()) {
            fail(Status::invalid_value, "the time between events needs both to have been reached");
        }
        return std::chrono::duration<double, std::milli>(last->time() - first->time()).count();
    }

    std::shared_ptr<Mark> latest() {
        const std::lock_guard lock(mutex_);
        return latest_;
    }
    std::shared_ptr<Mark> renew() {
        const std::lock_guard lock(mutex_);
        return latest_ = std::make_shared<Mark>();
    }

private:
    std::mutex mutex_;
    std::shared_ptr<Mark> latest_;
};

void note_written(backend::Address start, uint64_t row_bytes, uint64_t rows, uint64_t pitch) {
    checks::MemoryMap* map = checks::MemoryMap::instance();
    for (uint64_t row = 0; map && row < rows; ++row) map->note_written(start + row * pitch, row_bytes);
}

struct Signal {
    std::shared_ptr<Mark> mark;
};
struct Wait {
    std::shared_ptr<Mark> mark;
};
struct HostCall {
    void (*function)(void*);
    void* argument;
};
using Command = std::variant<backend::Copy, backend::Fill, GridLaunch, Signal, Wait, HostCall>;

/// Numbered parts, which the threads take in turn.
class Parts final : public SharedWork {
public:
    Parts(int priority, uint64_t count, void (*run)(void*, uint64_t), void* argument)
        : SharedWork(priority), count_(count), run_(run), argument_(argument) {}
    void take_part(uint32_t) noexcept override {
        for (uint64_t part = next_++; part < count_; part = next_++) run_(argument_, part);
    }

private:
    std::atomic<uint64_t> next_ = 0;
    uint64_t count_;
    void (*run_)(void*, uint64_t);
    void* argument_;
};

class Queue final : public backend::Queue, public backend::HostThreads {
public:
    Queue(ThreadPool& pool, int priority) : pool_(pool), priority_(priority) {}
    ~Queue() override {
        {
            const std::lock_guard lock(mutex_);
            closing_ = true;
        }
        submitted_changed_.notify_one();
        if (thread_.joinable()) thread_.join();
    }

    void copy(const backend::Copy& copy) override { transfer(copy, copy.rows * copy.row_bytes); }
    void fill(const backend::Fill& fill) override {
        transfer(fill, fill.rows * fill.row_elements * fill.element_bytes);
    }
    void launch(const backend::Launch& launch) override {
        GridLaunch grid{
            static_cast<const Kernel*>(launch.kernel), launch.hidden,           {}, launch.shape.stack_bytes,
            launch.shape.dynamic_shared_bytes,         launch.shape.cooperative};
        std::memcpy(grid.hidden.grid, &launch.shape.grid, sizeof grid.hidden.grid);
        std::memcpy(grid.hidden.block, &launch.shape.block, sizeof grid.hidden.block);
        grid.parameters.resize(divide_up(launch.parameters.size() + 1, sizeof(GridLaunch::Line)));
        std::ranges::copy(launch.parameters, reinterpret_cast<std::byte*>(grid.parameters.data()));
        submit(std::move(grid));
    }
    void signal(backend::Event& event) override {
        auto mark = static_cast<Event&>(event).renew();
        // An idle queue has reached this point already, which saves a turn of its thread.
        if (is_drained() && !has_fault_) return mark->reach(std::nullopt);
        submit(Signal{std::move(mark)});
    }
    void wait(backend::Event& event) override {
        auto mark = static_cast<Event&>(event).latest();
        if (mark && !mark->is_reached()) submit(Wait{std::move(mark)});
    }
    void call_host(void (*function)(void*), void* argument) override { submit(HostCall{function, argument}); }

    void* native_handle() override { return static_cast<HostThreads*>(this); }
    uint32_t count() const override { return pool_.width(); }
    void share_out(uint64_t count, void (*run)(void*, uint64_t), void* argument) override {
        if (fault_ || count == 0) return;
        if (count == 1) return run(argument, 0);
        Parts parts(priority_, count, run, argument);
        pool_.invite(parts, std::min<uint64_t>(count, pool_.width()) - 1);
        parts.take_part(0);
        pool_.finish(parts);
    }
    const Error* fault() const override { return fault_ ? &*fault_ : nullptr; }

    bool is_idle() override {
        bool idle = is_drained();
        if (!idle) {
            const std::lock_guard lock(signal_mutex_);
            idle = is_drained();
        }
        throw_fault();
        return idle;
    }
    void synchronize() override {
        const uint64_t goal = submitted_;
        const auto is_done = [&] { return completed_ >= goal; };
        if (!spin_until(is_done)) {
            std::unique_lock lock(mutex_);
            while (wake_at_ = std::min(wake_at_.load(), goal), !is_done()) completed_changed_.wait(lock);
        }
        throw_fault();
    }

private:
    static constexpr uint64_t never = ~uint64_t{0}, small_transfer_bytes = 64 << 10;

    bool is_drained() const { return completed_ == submitted_; }
    void throw_fault() const {
        if (has_fault_) throw Error(*fault_);
    }

    /// Handing a few bytes to an idle queue's thread would take longer than moving them.
    template <typename Transfer>
    void transfer(const Transfer& work, uint64_t bytes) {
        if (bytes <= small_transfer_bytes) {
            const std::lock_guard lock(mutex_);
            if (is_drained()) return run(work);
        }
        submit(work);
    }

    void submit(Command command) {
        {
            const std::lock_guard lock(mutex_);
            if (!thread_.joinable()) thread_ = std::thread(&Queue::serve, this);
            pending_.push_back(std::move(command));
            ++submitted_;
        }
        submitted_changed_.notify_one();
    }

    void serve() {
        system::prepare_thread("zluda queue");
        const BlockRunner::ThreadScope scope;
        for (std::vector<Command> batch;; batch.clear()) {
            spin_until([this] { return !is_drained(); });
            {
                std::unique_lock lock(mutex_);
                submitted_changed_.wait(lock, [this] { return closing_ || !pending_.empty(); });
                if (pending_.empty()) return;
                batch.swap(pending_);
            }
            const auto is_launch = [](const Command& command) { return std::holds_alternative<GridLaunch>(command); };
            if (std::ranges::any_of(batch, is_launch)) system::watch_for_faults();
            for (const Command& command : batch) {
                std::visit([this](const auto& work) { this->run(work); }, command);
                if (!std::holds_alternative<Signal>(command)) complete_one();
            }
        }
    }

    void complete_one() {
        if (++completed_ < wake_at_) return;
        const std::lock_guard lock(mutex_);
        wake_at_ = never;
        completed_changed_.notify_all();
    }

    void run(const backend::Copy& copy) {
        if (!fault_) run_copy(copy, pool_);
        note_written(copy.destination, copy.row_bytes, copy.rows, copy.destination_pitch);
    }
    void run(const backend::Fill& fill) {
        if (!fault_) run_fill(fill, pool_);
        note_written(fill.destination, fill.row_elements * fill.element_bytes, fill.rows, fill.pitch);
    }
    void run(const GridLaunch& launch) {
        try {
            if (!fault_) Grid(launch, pool_, priority_).run();
        } catch (const Error& error) {
            fault_ = error;
            has_fault_ = true;
        }
    }
    /// One step as `is_idle` sees it: whoever has seen the event finds the queue idle, and the other way round.
    void run(const Signal& signal) {
        const std::lock_guard lock(signal_mutex_);
        signal.mark->reach(fault_);
        complete_one();
    }
    static void run(const Wait& wait) { wait.mark->wait(); }
    static void run(const HostCall& call) { call.function(call.argument); }

    ThreadPool& pool_;
    const int priority_;
    std::mutex mutex_, signal_mutex_;
    std::condition_variable submitted_changed_, completed_changed_;
    std::vector<Command> pending_;
    std::atomic<uint64_t> submitted_ = 0, completed_ = 0, wake_at_ = never;
    bool closing_ = false;
    std::optional<Error> fault_;  ///< written once, before `has_fault_`
    std::atomic<bool> has_fault_ = false;
    std::thread thread_;
};

}  // namespace

std::unique_ptr<backend::Queue> make_queue(ThreadPool& pool, int priority) {
    return std::make_unique<Queue>(pool, priority);
}

std::unique_ptr<backend::Event> make_event() { return std::make_unique<Event>(); }

}  // namespace zluda::cpu
