#include "zluda/driver/core/event.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "zluda/driver/graph/capture.h"

namespace zluda::driver {
namespace {

/// What the processes that share an event see of it.
struct SharedCounts {
    std::atomic<uint64_t> recorded, reached;
};

SharedCounts& counts_in(const os::SharedPage& page) { return *static_cast<SharedCounts*>(page.memory()); }

struct ExportedEvent {
    static constexpr uint64_t current_format = 0x3176'6541'4455'4c5a;  // "ZLUDAev1"
    uint64_t format = current_format;
    os::SharedPage::Name page;
};

std::function<void()> wait_for_latest(const std::shared_ptr<os::SharedPage>& page, const Context& context) {
    return [page, wanted = counts_in(*page).recorded.load(), &closing = context.closing] {
        poll_until([&] { return counts_in(*page).reached >= wanted; }, closing);
    };
}

}  // namespace

void poll_until(const std::function<bool()>& is_done, const std::atomic<bool>& cancelled) {
    using std::chrono::microseconds;
    for (microseconds pause(1); !is_done() && !cancelled; pause = std::min(pause * 2, microseconds(500))) {
        std::this_thread::sleep_for(pause);
    }
}

Event::Event(Context& owner, unsigned its_flags, std::shared_ptr<os::SharedPage> page)
    : Object(shared(owner)),
      flags(its_flags),
      event_(owner.device.backend->create_event(!(its_flags & CU_EVENT_DISABLE_TIMING))),
      page_(std::move(page)) {}

void Event::record(Stream& stream) {
    require(&stream.context->device == &context->device, CUDA_ERROR_INVALID_HANDLE,
            "the event and the stream are of different devices");
    if (page_) {
        stream.call_host([page = page_, number = ++counts_in(*page_).recorded] {
            std::atomic<uint64_t>& reached = counts_in(*page).reached;
            uint64_t seen = reached;
            while (seen < number && !reached.compare_exchange_weak(seen, number)) continue;
        });
    }
    stream.begin_work().signal(*event_);
    stream.last_record = shared(*this);
    recorded_at_ = new_id();
    stream_id_ = stream.id;
    restarted_ = nullptr;
    captured.reset();
}

void Event::restart_clock(Stream& stream) {
    if ((flags & CU_EVENT_DISABLE_TIMING) || stream_id_ != stream.id) return;
    restarted_ = context->device.backend->create_event(true);
    restarted_at_ = new_id();
    stream.queue().signal(*restarted_);
}

void Event::hold(Stream& stream) {
    if (page_) {
        stream.call_host(wait_for_latest(page_, *stream.context));
    } else if (was_recorded()) {
        stream.begin_work().wait(*event_);
    }
}

void Event::forbid_if_captured() {
    if (!captured) return;
    if (const auto capture = captured->capture.lock()) capture->invalidate();
    reject(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
}

bool Event::query() {
    forbid_if_captured();
    context->check();
    if (page_ && counts_in(*page_).reached < counts_in(*page_).recorded) return false;
    return context->poll([this] { return event_->is_reached(); });
}

void Event::synchronize() {
    forbid_if_captured();
    if (page_) context->await(wait_for_latest(page_, *context));
    context->await([this] { event_->synchronize(); });
}

float Event::milliseconds_since(Event& start) {
    for (Event* event : {&start, this}) {
        event->forbid_if_captured();
        require(event->was_recorded() && !(event->flags & CU_EVENT_DISABLE_TIMING), CUDA_ERROR_INVALID_HANDLE,
                "an event is not timed, or has not been recorded");
    }
    require(&start.context->device == &context->device, CUDA_ERROR_INVALID_HANDLE, "the events' devices differ");
    require(start.query() && query(), CUDA_ERROR_NOT_READY, "an event has not been reached");
    const bool restarted = start.restarted_ && start.stream_id_ == stream_id_ && start.restarted_at_ < recorded_at_;
    return static_cast<float>(event_->milliseconds_since(restarted ? *start.restarted_ : *start.event_));
}

CUipcEventHandle Event::export_handle() const {
    require(page_ != nullptr, CUDA_ERROR_INVALID_HANDLE, "the event was not created with CU_EVENT_INTERPROCESS");
    const ExportedEvent exported{.page = page_->name()};
    CUipcEventHandle handle{};
    std::memcpy(handle.reserved, &exported, sizeof exported);
    return handle;
}

void run(const RecordCommand& command, Stream& stream) { command.event->record(stream); }
void run(const WaitCommand& command, Stream& stream) { command.event->hold(stream); }

void record_event(CUevent handle, Stream& stream) {
    const auto event = find<Event>(handle);
    if (!stream.capture) return event->record(stream);
    stream.capture->check();
    event->captured = {stream.capture, stream.capture_dependencies};
}

void api::cuEventCreate(CUevent* result, unsigned flags) {
    require_flags(flags, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS);
    const bool is_shared = flags & CU_EVENT_INTERPROCESS;
    require(!is_shared || (flags & CU_EVENT_DISABLE_TIMING), "an event between processes cannot be timed");
    required(result);
    const auto context = current_context();
    *result = handle_of(*create<Event>(*context, flags, is_shared ? std::make_shared<os::SharedPage>() : nullptr));
}

void api::cuEventDestroy_v2(CUevent event) { find<Event>(event)->withdraw(); }
void api::cuEventRecord(CUevent event, CUstream stream) { record_event(event, *find_stream(stream)); }

void api::cuEventRecordWithFlags(CUevent event, CUstream handle, unsigned flags) {
    require_flags(flags, CU_EVENT_RECORD_EXTERNAL);
    const auto stream = find_stream(handle);
    if (!flags) return record_event(event, *stream);
    require(stream->capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "only a capture takes an external record");
    stream->submit(RecordCommand{find<Event>(event)});
}

void api::cuStreamWaitEvent(CUstream stream_handle, CUevent event_handle, unsigned flags) {
    require_flags(flags, CU_EVENT_WAIT_EXTERNAL);
    const auto stream = find_stream(stream_handle);
    const auto event = find<Event>(event_handle);
    if (flags) {
        require(stream->capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "only a capture takes an external wait");
        stream->submit(WaitCommand{event});
    } else if (event->captured || stream->capture) {
        wait_in_capture(*stream, *event);
    } else {
        event->hold(*stream);
    }
}

CUresult api::cuEventQuery(CUevent event) { return find<Event>(event)->query() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }
void api::cuEventSynchronize(CUevent event) { find<Event>(event)->synchronize(); }

void api::cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
    required(milliseconds) = find<Event>(end)->milliseconds_since(*find<Event>(start));
}

void api::cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event) {
    required(handle) = find<Event>(event)->export_handle();
}

void api::cuIpcOpenEventHandle(CUevent* result, CUipcEventHandle handle) {
    ExportedEvent exported;
    std::memcpy(&exported, handle.reserved, sizeof exported);
    require(result && exported.format == ExportedEvent::current_format, "the handle is not that of an event");
    const auto context = current_context();
    *result = handle_of(*create<Event>(*context, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING,
                                       std::make_shared<os::SharedPage>(exported.page)));
}

}  // namespace zluda::driver
