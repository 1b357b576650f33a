#pragma once

#include <optional>

#include "support/os/pages.h"
#include "zluda/driver/core/stream.h"

namespace zluda::driver {

class Event : public Object {
public:
    using Handle = CUevent;
    static constexpr const char* kind = "event";

    /// An event between processes counts its records in `page`.
    Event(Context& owner, unsigned its_flags, std::shared_ptr<os::SharedPage> page);

    void record(Stream& stream);
    /// Makes the stream's later work wait for the latest record.
    void hold(Stream& stream);
    bool was_recorded() const { return recorded_at_ != 0; }
    bool query();
    void synchronize();
    float milliseconds_since(Event& start);
    /// Has intervals that start at this event leave out the time since its record, for which the stream had no work.
    void restart_clock(Stream& stream);
    CUipcEventHandle export_handle() const;

    const unsigned flags;

    /// Set while the latest record was in a capture.
    struct Captured {
        std::weak_ptr<Capture> capture;
        Dependencies dependencies;
    };
    std::optional<Captured> captured;

private:
    void forbid_if_captured();

    const std::unique_ptr<backend::Event> event_;
    const std::shared_ptr<os::SharedPage> page_;
    std::unique_ptr<backend::Event> restarted_;
    uint64_t recorded_at_ = 0, restarted_at_ = 0;  ///< ids, which tell the order
    uint64_t stream_id_ = 0;
};

/// As cuEventRecord does: in a capture, the event takes the stream's place in the graph.
void record_event(CUevent handle, Stream& stream);

/// Checks `is_done` with growing pauses, for what no one can signal. Gives up when `cancelled` is set.
void poll_until(const std::function<bool()>& is_done, const std::atomic<bool>& cancelled);

}  // namespace zluda::driver
