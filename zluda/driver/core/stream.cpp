#include "zluda/driver/core/stream.h"

#include <algorithm>
#include <future>

#include "backend/native.h"
#include "support/os/process.h"
#include "zluda/driver/graph/capture.h"

namespace zluda::driver {

std::shared_ptr<Stream> Stream::open(Context& context, Role role, unsigned flags, int priority) {
    std::erase_if(context.streams, [](const auto& stream) { return stream->retired_ && stream->collect(); });
    auto stream = create<Stream>(context, role, flags, std::clamp(priority, highest_priority, 0));
    context.streams.push_back(stream);
    if (context.has_barrier) stream->wait_for(context.side_stream());
    return stream;
}

Stream::Stream(Context& owner, Role its_role, unsigned its_flags, int its_priority)
    : Object(shared(owner)),
      role(its_role),
      flags(its_flags),
      priority(its_priority),
      queue_(owner.device.backend->create_queue(its_priority)) {}

void Stream::submit(Command command) {
    if (capture) {
        capture->add(*this, std::move(command));
    } else {
        execute(command);
    }
}

void Stream::execute(const Command& command) {
    std::visit([this](const auto& specific) { run(specific, *this); }, command);
}

void Stream::apply_default_stream_rules() {
    require(!closed_, CUDA_ERROR_CONTEXT_IS_DESTROYED, "the stream's context has been destroyed");
    if (role == Role::legacy) {
        forbid_implicit_capture(*context);
        for (const auto& other : context->streams) {
            if (other.get() == this || !other->is_blocking() || other->seen_by_legacy_ == other->submitted_) continue;
            wait_for(*other);
            other->seen_by_legacy_ = other->submitted_;
        }
    } else if (is_blocking()) {
        Stream& legacy = context->legacy_stream();
        if (legacy_waited_for_ != legacy.submitted_) wait_for(legacy);
        legacy_waited_for_ = legacy.submitted_;
    }
}

backend::Queue& Stream::begin_work() {
    apply_default_stream_rules();
    ++submitted_;
    last_record.reset();
    return *queue_;
}

void Stream::wait_for(Stream& other) {
    if (&other == this) return;
    if (!other.marker_) other.marker_ = other.context->device.backend->create_event(false);
    other.queue_->signal(*other.marker_);
    queue_->wait(*other.marker_);
}

void Stream::call_host(std::function<void()> function) {
    using Function = std::function<void()>;
    backend::Queue& queue = begin_work();
    // CUDA shows what kernels printed before it calls the host.
    if (messages_) queue_flush();
    auto owned = std::make_unique<Function>(std::move(function));
    queue.call_host(
        [](void* argument) {
            const std::unique_ptr<Function> called(static_cast<Function*>(argument));
            const InCallback in_callback;
            (*called)();
        },
        owned.get());
    std::ignore = owned.release();
}

void Stream::call_program(std::function<void(CUresult)> function) {
    // A GPU's runtime may not be asked about faults from a host function.
    const auto* threads =
        context->device.info().backend == "cpu" ? static_cast<backend::HostThreads*>(queue_->native_handle()) : nullptr;
    // The buffer outlasts all that is queued while it is the stream's.
    call_host([function = std::move(function), buffer = messages_.get(), threads] {
        const CUresult reported = buffer ? buffer->status() : CUDA_SUCCESS;
        const Error* fault = threads ? threads->fault() : nullptr;
        function(reported == CUDA_SUCCESS && fault ? code_of(fault->status()) : reported);
    });
}

void Stream::drive_from_host(std::function<void(Stream&)> body) {
    struct Handover {
        std::promise<void> started, finished;
    };
    const auto handover = std::make_shared<Handover>();
    const std::shared_future<void> started = handover->started.get_future();
    const std::shared_future<void> finished = handover->finished.get_future();
    begin_work();

    auto inner = open(*context, Role::ordinary, CU_STREAM_NON_BLOCKING, priority);
    os::start_quiet_thread([handover, started, inner, body = std::move(body)]() mutable {
        started.wait();
        const Call call;
        try {
            body(*inner);
            inner->synchronize();
        } catch (const ApiError& error) {
            inner->context->record_fault(error.code(), error.what());
        } catch (const std::exception& error) {
            inner->context->record_fault(CUDA_ERROR_LAUNCH_FAILED, error.what());
        }
        inner->retire();
        inner = nullptr;
        body = nullptr;
        handover->finished.set_value();
    }).detach();
    call_host([handover, finished] {
        handover->started.set_value();
        finished.wait();
    });
}

std::shared_ptr<backend::Event> Stream::mark() {
    std::shared_ptr<backend::Event> event = context->device.backend->create_event(false);
    queue_->signal(*event);
    return event;
}

std::shared_ptr<backend::Event> Stream::keep(std::shared_ptr<const void> resource) {
    release_finished();
    // If the mark fails, the work is still under way, and the resource stays until a later mark has passed.
    auto& [event, kept] = kept_.emplace_back(nullptr, std::move(resource));
    return event = mark();
}

void Stream::release_finished() {
    while (true) {
        const auto marked = std::ranges::find_if(kept_, [](const auto& entry) { return entry.first != nullptr; });
        try {
            if (marked == kept_.end() || !marked->first->is_reached()) return;
        } catch (const Error&) {
            return;  // A question that fails does not show that the work has ended.
        }
        for (auto count = marked - kept_.begin(); count >= 0 && !kept_.empty(); --count) kept_.pop_front();
    }
}

void Stream::synchronize() {
    forbid_waiting_for_capture(*this);
    apply_default_stream_rules();
    const auto self = shared(*this);
    context->await([this] { queue_->synchronize(); });
}

bool Stream::query() {
    forbid_waiting_for_capture(*this);
    if (role == Role::legacy) {
        forbid_implicit_capture(*context);
        for (const auto& other : context->streams) {
            // Work that this stream waits for is in its own answer. The other may look busy for a moment after it.
            const bool is_awaited = other->seen_by_legacy_ == other->submitted_;
            if (other->is_blocking() && !is_awaited && !other->is_finished()) return false;
        }
    }
    return context->poll([this] { return queue_->is_idle(); });
}

MessageBuffer& Stream::messages() {
    const size_t capacity = context->root().limits[CU_LIMIT_PRINTF_FIFO_SIZE];
    if (messages_ && messages_->capacity() != capacity) {
        queue_flush();
        keep(std::exchange(messages_, nullptr));
    }
    if (!messages_) messages_ = std::make_shared<MessageBuffer>(context->device, capacity);
    if (messages_->has_news() && !messages_->flush_is_queued) queue_flush();
    return *messages_;
}

Address Stream::fresh_grid_workspace() {
    constexpr uint64_t bytes = 256;
    if (!grid_workspace_) grid_workspace_ = std::make_unique<Buffer>(context->device, bytes);
    queue_->fill({.destination = grid_workspace_->address, .row_elements = bytes});
    return grid_workspace_->address;
}

void Stream::queue_flush() {
    messages_->flush_is_queued = true;
    queue_->call_host(
        [](void* argument) {
            auto& buffer = *static_cast<MessageBuffer*>(argument);
            buffer.flush_is_queued = false;
            buffer.flush();
        },
        messages_.get());
}

bool Stream::is_finished() {
    try {
        return queue_->is_idle();
    } catch (const Error&) {
        return true;
    }
}

bool Stream::collect() {
    // Asked first: what ends after this question is collected next time.
    const bool done = retired_ && is_finished();
    if (messages_) {
        if (messages_->has_news()) {
            if (is_finished()) {
                messages_->flush();
            } else if (!messages_->flush_is_queued) {
                queue_flush();
            }
        }
        messages_->report_fault(*context, context->root().limits[CU_LIMIT_STACK_SIZE]);
    }
    release_finished();
    if (!done) return false;
    try {
        queue_->is_idle();
    } catch (const Error& error) {
        context->record_fault(code_of(error.status()), error.what());
    }
    return true;
}

void Stream::retire() {
    const auto self = shared(*this);
    if (capture) capture->lose(*this);
    retired_ = true;
    withdraw();
}

void Stream::close() {
    retire();
    closed_ = true;
    kept_.clear();
    messages_ = nullptr;
}

std::shared_ptr<Stream> find_stream(CUstream handle) {
    if (!handle) handle = default_stream() == Call::per_thread_stream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (handle == CU_STREAM_LEGACY) return shared(current_context()->legacy_stream());
    if (handle == CU_STREAM_PER_THREAD) {
        const auto context = current_context();
        CUstream& own = this_thread().own_streams[handle_of(*context)];
        if (auto stream = try_find<Stream>(own)) return stream;
        auto stream = Stream::open(*context, Stream::Role::per_thread);
        own = handle_of(*stream);
        return stream;
    }
    auto stream = find<Stream>(handle);
    stream->context->check();
    return stream;
}

bool has_passed(backend::Event& event) {
    try {
        return event.is_reached();
    } catch (const Error&) {
        return true;
    }
}

void run(const EmptyCommand&, Stream&) {}

void run(const HostCommand& command, Stream& stream) {
    if (command.native) return run_native(command.native, stream);
    stream.call_program([command](CUresult status) {
        if (status == CUDA_SUCCESS) command.function(command.argument);
    });
}

HostCommand host_command(CUhostFn function, void* argument) {
    require(function, "the host function is null");
    return {function, argument};
}

}  // namespace zluda::driver
