#include "ze_backend/runtime/event.h"

namespace zluda::ze {

bool Mark::is_reached() const {
    const ze_result_t result = api().zeEventQueryStatus(event);
    if (result != ZE_RESULT_NOT_READY) check(result, "zeEventQueryStatus");
    return result == ZE_RESULT_SUCCESS;
}

void MarkStore::grow() {
    constexpr uint32_t count = 64;
    const ze_event_pool_desc_t pool{
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = count};
    ZE_CALL(zeEventPoolCreate, gpu_.context->handle, &pool, 0, nullptr, pools_.emplace_back().out());
    auto* ticks =
        static_cast<uint64_t*>(ticks_.emplace_back(gpu_, count * sizeof(uint64_t), backend::MemoryKind::pinned).data());
    for (uint32_t index = 0; index < count; ++index) {
        const ze_event_desc_t event{.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                    .index = index,
                                    .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                                    .wait = ZE_EVENT_SCOPE_FLAG_HOST};
        marks_.push_back({.ticks = ticks + index, .gpu = &gpu_});
        ZE_CALL(zeEventCreate, pools_.back(), &event, marks_.back().event.out());
        unused_.push_back(&marks_.back());
    }
}

SharedMark MarkStore::take() {
    std::unique_lock lock(mutex_);
    if (unused_.empty()) grow();
    const Mark* mark = unused_.back();
    ZE_CALL(zeEventHostReset, mark->event);
    unused_.pop_back();
    lock.unlock();
    return {mark, [this](const Mark* done) {
                const std::lock_guard lock(mutex_);
                unused_.push_back(done);
            }};
}

SharedMark Event::latest() {
    const std::lock_guard lock(mutex_);
    return latest_;
}

void Event::set_latest(SharedMark mark) {
    const std::lock_guard lock(mutex_);
    latest_ = std::move(mark);
}

bool Event::is_reached() {
    const SharedMark mark = latest();
    return !mark || mark->is_reached();
}

void Event::synchronize() {
    if (const SharedMark mark = latest()) mark->wait();
}

double Event::milliseconds_since(backend::Event& start) {
    const SharedMark first = static_cast<Event&>(start).latest(), last = latest();
    if (!first || !last) fail(Status::invalid_value, "the time between events needs both to have been reached");
    // The counter wraps, so the shorter way round is taken.
    const Gpu& gpu = *last->gpu;
    const uint64_t forwards = (*last->ticks - *first->ticks) & gpu.tick_mask, backwards = -forwards & gpu.tick_mask;
    const double ticks = forwards <= backwards ? static_cast<double>(forwards) : -static_cast<double>(backwards);
    return ticks * gpu.nanoseconds_per_tick / 1e6;
}

}  // namespace zluda::ze
