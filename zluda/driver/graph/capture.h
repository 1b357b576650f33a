// Recording streams' work as a graph.
#pragma once

#include "zluda/driver/core/stream.h"

namespace zluda::driver {

class Capture : public std::enable_shared_from_this<Capture> {
public:
    Capture(std::shared_ptr<Graph> target, CUstreamCaptureMode its_mode);

    /// Throws if an earlier error has spoilt the capture.
    void check() const;
    void invalidate() { is_valid = false; }

    void join(Stream& stream, const Dependencies& dependencies);
    void add(Stream& stream, Command command);
    /// For a stream that is destroyed while it is captured.
    void lose(Stream& stream);
    /// Whether the first stream waits for all work of the others.
    bool is_joined() const;
    /// Releases the streams.
    void end();

    const std::shared_ptr<Graph> graph;
    const CUstreamCaptureMode mode;
    const uint64_t id = new_id();
    const uint64_t thread_id = this_thread().id;
    bool is_valid = true;
    bool owns_graph = false;
    std::vector<Stream*> streams;  ///< the first began it

private:
    std::set<CUgraphNode> ends_of_lost_streams_;
};

// Each of these spoils the captures that it objects to, and then throws.
/// For calls that CUDA deems unsafe while a capture is going on, depending on its mode and the thread's.
void forbid_during_capture();
void forbid_waiting_for_capture(Stream& stream);
void forbid_waiting_for_captures(Context& context);
/// For the use of the legacy stream, which would wait for the captured streams that block.
void forbid_implicit_capture(Context& context);

/// For a wait in which the stream is being captured, or the event was recorded in a capture.
void wait_in_capture(Stream& stream, Event& event);

}  // namespace zluda::driver
