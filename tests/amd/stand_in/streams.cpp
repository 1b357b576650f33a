// Streams, each with a thread of its own, and events.
#include <chrono>
#include <future>
#include <utility>

#include "tests/amd/stand_in/machine.h"

using namespace stand_in;

namespace {

using Clock = std::chrono::steady_clock;

thread_local bool on_stream_thread = false;

std::shared_ptr<hip::Stream> live_stream(hip::Stream* stream, const char* function = __builtin_FUNCTION()) {
    const std::lock_guard lock(machine().mutex);
    require(machine().streams.contains(stream), "a stale or foreign stream", function);
    return machine().streams[stream];
}

}  // namespace

namespace hip {

struct Event {
    int device;
    bool timed;
    std::shared_future<Clock::time_point> latest;  ///< under the machine's mutex
};

Stream::Stream(int owner) : device(owner), thread_([this] { serve(); }) {}

Stream::~Stream() {
    push([this] { closing_ = true; });
    thread_.join();
}

void Stream::push(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
    ++pushed_;
    changed_.notify_all();
}

bool Stream::is_idle() {
    const std::lock_guard lock(mutex_);
    return finished_ == pushed_;
}

void Stream::synchronize() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&, target = pushed_] { return finished_ >= target; });
}

void Stream::serve() {
    on_stream_thread = true;
    std::unique_lock lock(mutex_);
    while (!closing_) {
        changed_.wait(lock, [&] { return !queue_.empty(); });
        std::function<void()> work = std::move(queue_.front());
        queue_.pop_front();
        lock.unlock();
        std::exchange(work, nullptr)();
        lock.lock();
        ++finished_;
        changed_.notify_all();
    }
}

}  // namespace hip

namespace stand_in {

void require(bool condition, const char* complaint, const char* function) {
    if (on_stream_thread) stop(amdgpu::format("{}: called from a host function", function));
    if (!condition) stop(amdgpu::format("{}: {}", function, complaint));
}

hip::Stream& stream_for_work(hip::Stream* stream, const char* function) {
    require(live_stream(stream, function)->device == current_device(), "the stream is another device's", function);
    return *stream;
}

void synchronize_all() {
    std::unique_lock lock(machine().mutex);
    const auto streams = machine().streams;
    lock.unlock();
    for (const auto& [handle, stream] : streams) stream->synchronize();
}

}  // namespace stand_in

namespace {

std::shared_future<Clock::time_point> latest_of(hip::Event* event, const char* function = __builtin_FUNCTION()) {
    require_live(machine().events, event, function);
    const std::lock_guard lock(machine().mutex);
    return event->latest;
}

bool is_pending(const std::shared_future<Clock::time_point>& record) {
    return record.valid() && record.wait_for(Clock::duration::zero()) != std::future_status::ready;
}

}  // namespace

Result hipStreamCreateWithPriority(hip::Stream** stream, unsigned flags, int priority) {
    require(flags == hip::stream_non_blocking && priority >= -1 && priority <= 1, "flags or priority");
    const auto made = std::make_shared<hip::Stream>(current_device());
    const std::lock_guard lock(machine().mutex);
    *stream = (machine().streams[made.get()] = made).get();
    return Result::success;
}

Result hipStreamDestroy(hip::Stream* stream) {
    const auto last = live_stream(stream);
    const std::lock_guard lock(machine().mutex);
    machine().streams.erase(stream);
    return Result::success;
}

Result hipStreamQuery(hip::Stream* stream) {
    return live_stream(stream)->is_idle() ? machine().fault.load() : Result::not_ready;
}

Result hipStreamSynchronize(hip::Stream* stream) {
    live_stream(stream)->synchronize();
    return machine().fault;
}

Result hipStreamWaitEvent(hip::Stream* stream, hip::Event* event, unsigned flags) {
    require(flags == 0, "flags");
    if (auto record = latest_of(event); record.valid()) stream_for_work(stream).push([=] { record.wait(); });
    return Result::success;
}

Result hipLaunchHostFunc(hip::Stream* stream, void (*function)(void*), void* argument) {
    stream_for_work(stream).push([=] { function(argument); });
    return Result::success;
}

Result hipEventCreateWithFlags(hip::Event** event, unsigned flags) {
    require((flags & ~hip::event_disable_timing) == 0, "flags");
    *event = new hip::Event{current_device(), flags == 0};
    const std::lock_guard lock(machine().mutex);
    machine().events.insert(*event);
    return Result::success;
}

Result hipEventDestroy(hip::Event* event) {
    require_live(machine().events, event);
    const std::lock_guard lock(machine().mutex);
    machine().events.erase(event);
    delete event;
    return Result::success;
}

Result hipEventRecord(hip::Event* event, hip::Stream* stream) {
    require_live(machine().events, event);
    require(stream_for_work(stream).device == event->device, "the event is another device's");
    const auto reached = std::make_shared<std::promise<Clock::time_point>>();
    const std::lock_guard lock(machine().mutex);
    event->latest = reached->get_future();
    stream->push([=] { reached->set_value(Clock::now()); });
    return Result::success;
}

Result hipEventQuery(hip::Event* event) {
    return is_pending(latest_of(event)) ? Result::not_ready : machine().fault.load();
}

Result hipEventSynchronize(hip::Event* event) {
    if (const auto record = latest_of(event); record.valid()) record.wait();
    return machine().fault;
}

Result hipEventElapsedTime(float* milliseconds, hip::Event* start, hip::Event* stop) {
    const auto first = latest_of(start), last = latest_of(stop);
    require(start->timed && stop->timed && first.valid() && last.valid(), "an event has no time");
    if (is_pending(first) || is_pending(last)) return Result::not_ready;
    *milliseconds = std::chrono::duration<float, std::milli>(last.get() - first.get()).count();
    return Result::success;
}
