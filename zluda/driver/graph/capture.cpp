#include "zluda/driver/graph/capture.h"

#include <algorithm>

#include "zluda/driver/core/event.h"
#include "zluda/driver/graph/graph.h"

namespace zluda::driver {
namespace {

std::set<Capture*>& active_captures() {
    static auto& captures = *new std::set<Capture*>;
    return captures;
}

template <typename Predicate>
void forbid(CUresult code, const char* message, Predicate conflicts) {
    bool found = false;
    for (Capture* capture : active_captures()) {
        if (!conflicts(*capture)) continue;
        capture->invalidate();
        found = true;
    }
    require(!found, code, message);
}

bool has_blocking_stream_in(const Capture& capture, const Context& context) {
    return std::ranges::any_of(capture.streams, [&](const Stream* stream) {
        return stream->context.get() == &context && stream->is_blocking();
    });
}

void begin(CUstream handle, const std::shared_ptr<Graph>& given, const Dependencies& dependencies,
           CUstreamCaptureMode mode) {
    const auto stream = find_stream(handle);
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "the mode is unknown");
    require(stream->role != Stream::Role::legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the legacy stream cannot be captured");
    require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is already being captured");
    require(!given || !given->is_captured_into, CUDA_ERROR_ILLEGAL_STATE, "the graph is already being captured into");
    for (CUgraphNode node : dependencies.nodes) given->own_node(node);
    const auto capture = std::make_shared<Capture>(given ? given : create<Graph>(), mode);
    capture->owns_graph = !given;
    capture->join(*stream, dependencies);
}

}  // namespace

Capture::Capture(std::shared_ptr<Graph> target, CUstreamCaptureMode its_mode)
    : graph(std::move(target)), mode(its_mode) {
    graph->is_captured_into = true;
    active_captures().insert(this);
}

void Capture::check() const {
    require(is_valid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error has spoilt the capture");
}

void Capture::join(Stream& stream, const Dependencies& dependencies) {
    if (!stream.capture) streams.push_back(&stream);
    stream.capture = shared_from_this();
    stream.capture_dependencies.merge(dependencies);
}

void Capture::add(Stream& stream, Command command) {
    check();
    const Node& node = graph->add(std::move(command), stream.capture_dependencies);
    stream.capture_dependencies = {{handle_of(node)}, {{}}};
}

void Capture::lose(Stream& stream) {
    const auto self = shared_from_this();
    if (&stream == streams.front()) {
        end();
        if (owns_graph) graph->set_published(false);
        return;
    }
    const Dependencies last = std::exchange(stream.capture_dependencies, {});
    ends_of_lost_streams_.insert(last.nodes.begin(), last.nodes.end());
    std::erase(streams, &stream);
    stream.capture = nullptr;
}

bool Capture::is_joined() const {
    std::set<CUgraphNode> loose = ends_of_lost_streams_;
    for (const Stream* stream : std::span(streams).subspan(1)) {
        loose.insert(stream->capture_dependencies.nodes.begin(), stream->capture_dependencies.nodes.end());
    }
    for (CUgraphNode node : streams.front()->capture_dependencies.nodes) loose.erase(node);
    // Work that something waits for is joined if that something is, and the last of those is a stream's end too.
    return std::ranges::none_of(loose, [](CUgraphNode handle) {
        const auto node = try_find<Node>(handle);
        return node && node->dependents.empty();
    });
}

void Capture::end() {
    const auto self = shared_from_this();
    for (Stream* stream : std::exchange(streams, {})) {
        stream->capture = nullptr;
        stream->capture_dependencies = {};
    }
    graph->is_captured_into = false;
    active_captures().erase(this);
}

void forbid_during_capture() {
    if (active_captures().empty()) return;
    const ThreadState& thread = this_thread();
    if (thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
    forbid(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the call is not allowed during a capture",
           [&](const Capture& capture) {
               if (capture.thread_id == thread.id) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
               return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                      thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
           });
}

void forbid_waiting_for_capture(Stream& stream) {
    if (!stream.capture) return;
    stream.capture->invalidate();
    reject(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the call is not allowed on a stream that is being captured");
}

void forbid_waiting_for_captures(Context& context) {
    for (const auto& stream : context.streams) forbid_waiting_for_capture(*stream);
}

void forbid_implicit_capture(Context& context) {
    forbid(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would wait for a stream that is being captured",
           [&](const Capture& capture) { return has_blocking_stream_in(capture, context); });
}

void wait_in_capture(Stream& stream, Event& event) {
    if (!event.captured) {
        if (!event.was_recorded()) return;
        stream.capture->invalidate();
        reject(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a captured stream cannot wait for work outside its capture");
    }
    const auto capture = event.captured->capture.lock();
    require(capture != nullptr, "the event was last recorded in a capture that has ended");
    capture->check();
    if (stream.role == Stream::Role::legacy) {
        capture->invalidate();
        reject(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join a capture");
    }
    if (stream.capture && stream.capture != capture) {
        capture->invalidate();
        stream.capture->invalidate();
        reject(CUDA_ERROR_STREAM_CAPTURE_MERGE, "the wait would merge two captures");
    }
    capture->join(stream, event.captured->dependencies);
}

void api::cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) { begin(stream, nullptr, {}, mode); }
void api::cuStreamBeginCapture(CUstream stream) { begin(stream, nullptr, {}, CU_STREAM_CAPTURE_MODE_RELAXED); }

void api::cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* nodes,
                                      const CUgraphEdgeData* data, size_t count, CUstreamCaptureMode mode) {
    begin(stream, find_graph(graph), Dependencies::from(nodes, data, count), mode);
}

void api::cuStreamEndCapture(CUstream handle, CUgraph* result) {
    set_if_wanted(result, nullptr);
    const auto stream = find_stream(handle);
    const auto capture = stream->capture;
    require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    if (capture->streams.front() != stream.get()) {
        capture->invalidate();
        reject(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream");
    }
    const bool right_thread = capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread_id == this_thread().id;
    const bool joined = capture->is_joined();
    capture->end();
    const bool succeeded = right_thread && joined && capture->is_valid;
    if (capture->owns_graph && !(succeeded && result)) capture->graph->set_published(false);
    require(right_thread, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread");
    capture->check();
    require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream that forked from this one has not joined it again");
    set_if_wanted(result, handle_of(*capture->graph));
}

void api::cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                    const CUgraphNode** nodes, const CUgraphEdgeData** data, size_t* count) {
    const auto stream = find_stream(handle);
    if (stream->role == Stream::Role::legacy) {
        for (const Capture* capture : active_captures()) {
            require(!has_blocking_stream_in(*capture, *stream->context), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                    "a stream that blocks on the legacy one is being captured");
        }
    }
    const Capture* capture = stream->capture.get();
    const bool active = capture && capture->is_valid;
    required(status) = active    ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                       : capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_NONE;
    const Dependencies& dependencies = stream->capture_dependencies;
    const auto has_data = [](const CUgraphEdgeData& edge) { return edge.from_port || edge.type; };
    require(!nodes || data || std::ranges::none_of(dependencies.edges, has_data), CUDA_ERROR_LOSSY_QUERY,
            "an edge has data");
    set_if_wanted(id, capture ? capture->id : 0);
    set_if_wanted(graph, active ? handle_of(*capture->graph) : nullptr);
    set_if_wanted(nodes, dependencies.nodes.data());
    set_if_wanted(data, dependencies.edges.data());
    set_if_wanted(count, dependencies.nodes.size());
}

void api::cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                    const CUgraphNode** nodes, size_t* count) {
    api::cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, nullptr, count);
}

void api::cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
    api::cuStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

void api::cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    api::cuStreamGetCaptureInfo(stream, status, nullptr);
}

void api::cuStreamUpdateCaptureDependencies_v2(CUstream handle, CUgraphNode* nodes, const CUgraphEdgeData* data,
                                               size_t count, unsigned flags) {
    require_flags(flags, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    const auto stream = find_stream(handle);
    require(stream->capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    stream->capture->check();
    const Dependencies given = Dependencies::from(nodes, data, count);
    for (CUgraphNode node : given.nodes) stream->capture->graph->own_node(node);
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) stream->capture_dependencies = {};
    stream->capture_dependencies.merge(given);
}

void api::cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, size_t count, unsigned flags) {
    api::cuStreamUpdateCaptureDependencies_v2(stream, nodes, nullptr, count, flags);
}

void api::cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    require(required(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED, "the mode is unknown");
    std::swap(*mode, this_thread().capture_mode);
}

}  // namespace zluda::driver
