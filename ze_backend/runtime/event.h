// Level Zero's events cannot be signalled again while something waits for them, so each signal takes a fresh one.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "ze_backend/runtime/gpu.h"

namespace zluda::ze {

/// One signalling. It returns to its store when nothing refers to it, so a queue keeps those that it still uses.
struct Mark {
    Owned<ze_event_handle_t, &Api::zeEventDestroy> event;
    uint64_t* ticks;  ///< for a timestamp
    const Gpu* gpu;

    bool is_reached() const;
    void wait() const { ZE_CALL(zeEventHostSynchronize, event, UINT64_MAX); }
};
using SharedMark = std::shared_ptr<const Mark>;

class MarkStore {
public:
    explicit MarkStore(const Gpu& gpu) : gpu_(gpu) {}
    SharedMark take();

private:
    void grow();

    const Gpu& gpu_;
    std::mutex mutex_;
    std::deque<Owned<ze_event_pool_handle_t, &Api::zeEventPoolDestroy>> pools_;
    std::deque<Buffer> ticks_;
    std::deque<Mark> marks_;
    std::vector<const Mark*> unused_;
};

class Event final : public backend::Event {
public:
    explicit Event(bool timed) : timed(timed) {}

    bool is_reached() override;
    void synchronize() override;
    double milliseconds_since(backend::Event& start) override;

    SharedMark latest();
    void set_latest(SharedMark mark);

    const bool timed;

private:
    std::mutex mutex_;
    SharedMark latest_;
};

}  // namespace zluda::ze
