// Events and immediate command lists.
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "tests/intel/simulator/simulator.h"

using namespace simulator;

struct _ze_event_pool_handle_t {
    std::vector<std::atomic<bool>> taken;
    bool is_host_visible;
};

struct _ze_event_handle_t {
    ze_event_pool_handle_t pool;
    uint32_t index;
    std::mutex mutex;
    std::condition_variable changed;
    bool is_signalled = false, will_be_signalled = false;
    std::atomic<int> waiting_commands = 0;

    void signal() {
        const std::lock_guard lock(mutex);
        is_signalled = true;
        will_be_signalled = false;
        changed.notify_all();
    }
    void wait() {
        std::unique_lock lock(mutex);
        changed.wait(lock, [this] { return is_signalled; });
    }
    void check_unused(const char* rule) {
        const std::lock_guard lock(mutex);
        insist(!will_be_signalled && waiting_commands == 0, rule);
    }
};

struct _ze_command_list_handle_t {
    bool computes;
    /// A GPU overlaps commands that no barrier separates.
    bool needs_barrier = false;
    std::atomic<int> appending = 0, unfinished_work = 0;
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::function<void()>> commands;
    std::thread thread{[this] { serve(); }};

    void add(std::function<void()> command) {
        const std::lock_guard lock(mutex);
        commands.push_back(std::move(command));
        changed.notify_one();
    }

    void serve() {
        for (;;) {
            std::unique_lock lock(mutex);
            changed.wait(lock, [this] { return !commands.empty(); });
            const auto command = std::move(commands.front());
            commands.pop_front();
            lock.unlock();
            if (!command) return;
            command();
        }
    }
};

namespace {

constexpr ze_result_t ok = ZE_RESULT_SUCCESS;
using List = ze_command_list_handle_t;
using Event = ze_event_handle_t;

/// Without `work`, a barrier.
ze_result_t append(List list, Event signalled, uint32_t wait_count, Event* awaited, std::function<void()> work) {
    insist(++list->appending == 1, "two threads use one command list at once");
    insist(!work || !list->needs_barrier, "two commands with no barrier between them");
    list->needs_barrier = work != nullptr;
    const std::vector<Event> events(awaited, awaited + wait_count);
    for (Event event : events) ++event->waiting_commands;
    if (signalled) {
        const std::lock_guard lock(signalled->mutex);
        insist(!signalled->is_signalled && !std::exchange(signalled->will_be_signalled, true),
               "an event is signalled twice without a reset");
    }
    ++list->unfinished_work;
    list->add([=, work = std::move(work)] {
        for (Event event : events) {
            event->wait();
            --event->waiting_commands;
        }
        if (work) work();
        --list->unfinished_work;
        if (signalled) signalled->signal();
    });
    --list->appending;
    return ok;
}

template <bool cooperative>
ze_result_t launch(List list, ze_kernel_handle_t kernel, const ze_group_count_t* groups, Event signalled,
                   uint32_t waits, Event* awaited) {
    insist(list->computes, "a kernel in a queue for copies");
    count("launches", 1);
    return append(list, signalled, waits, awaited, prepare_launch(kernel, *groups, cooperative));
}

ze_result_t copy_region(List list, void* to, const ze_copy_region_t* to_region, uint32_t to_pitch, uint32_t,
                        const void* from, const ze_copy_region_t* from_region, uint32_t from_pitch, uint32_t,
                        Event signalled, uint32_t waits, Event* awaited) {
    const ze_copy_region_t region = *to_region;
    insist(
        std::memcmp(to_region, from_region, sizeof region) == 0 && !region.originX && !region.originY && !region.depth,
        "only equal, flat regions at the origin are simulated");
    insist(region.width <= std::min(to_pitch, from_pitch), "a region wider than its pitch");
    check_range(to, size_t{to_pitch} * (region.height - 1) + region.width);
    check_range(from, size_t{from_pitch} * (region.height - 1) + region.width);
    return append(list, signalled, waits, awaited, [=] {
        for (size_t row = 0; row < region.height; ++row) {
            std::memmove(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch,
                         region.width);
        }
    });
}

ze_result_t fill(List list, void* to, const void* pattern, size_t pattern_bytes, size_t bytes, Event signalled,
                 uint32_t waits, Event* awaited) {
    insist(pattern_bytes == 1 || pattern_bytes == 4, "a pattern of a size that some drivers get wrong");
    insist(bytes % pattern_bytes == 0 && reinterpret_cast<uintptr_t>(to) % pattern_bytes == 0,
           "a fill that cuts its pattern");
    check_range(to, bytes);
    return append(list, signalled, waits, awaited,
                  [=, value = std::string(static_cast<const char*>(pattern), pattern_bytes)] {
                      for (size_t offset = 0; offset < bytes; offset += pattern_bytes)
                          value.copy(static_cast<char*>(to) + offset, pattern_bytes);
                  });
}

}  // namespace

TABLE(EventPool, event_pool) {
    table->pfnCreate = [](ze_context_handle_t, const ze_event_pool_desc_t* description, uint32_t, ze_device_handle_t*,
                          ze_event_pool_handle_t* pool) {
        count("live event pools", 1);
        *pool = new _ze_event_pool_handle_t{std::vector<std::atomic<bool>>(description->count),
                                            (description->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0};
        return ok;
    };
    table->pfnDestroy = [](ze_event_pool_handle_t pool) {
        for (const auto& taken : pool->taken) insist(!taken, "a pool is destroyed before its events");
        count("live event pools", -1);
        delete pool;
        return ok;
    };
    return ok;
}

TABLE(Event, event) {
    table->pfnCreate = [](ze_event_pool_handle_t pool, const ze_event_desc_t* description, Event* event) {
        insist(description->index < pool->taken.size() && !pool->taken[description->index].exchange(true),
               "a pool's slot is taken twice");
        insist(pool->is_host_visible && (description->signal & ZE_EVENT_SCOPE_FLAG_HOST),
               "only events that the host sees are simulated");
        *event = new _ze_event_handle_t{pool, description->index};
        return ok;
    };
    table->pfnDestroy = [](Event event) {
        event->check_unused("an event is destroyed while a command uses it");
        event->pool->taken[event->index] = false;
        delete event;
        return ok;
    };
    table->pfnHostReset = [](Event event) {
        event->check_unused("an event is reset while a command uses it");
        const std::lock_guard lock(event->mutex);
        event->is_signalled = false;
        return ok;
    };
    table->pfnHostSignal = [](Event event) { return event->signal(), ok; };
    table->pfnHostSynchronize = [](Event event, uint64_t timeout) {
        insist(timeout == UINT64_MAX, "timeouts are not simulated");
        return event->wait(), ok;
    };
    table->pfnQueryStatus = [](Event event) {
        const std::lock_guard lock(event->mutex);
        return event->is_signalled ? ok : ZE_RESULT_NOT_READY;
    };
    return ok;
}

TABLE(CommandList, command_list) {
    table->pfnCreateImmediate = [](ze_context_handle_t, ze_device_handle_t, const ze_command_queue_desc_t* description,
                                   List* list) {
        insist(description->ordinal < 2 && description->index == 0, "no such queue");
        count("live command lists", 1);
        *list = new _ze_command_list_handle_t{description->ordinal == 1};
        return ok;
    };
    table->pfnDestroy = [](List list) {
        // Only a barrier's event can have told the caller that the last command is over.
        insist(list->unfinished_work == 0 && !list->needs_barrier, "a command list is destroyed while it runs");
        list->add(nullptr);
        list->thread.join();
        count("live command lists", -1);
        delete list;
        return ok;
    };
    table->pfnAppendBarrier = [](List list, Event signalled, uint32_t waits, Event* awaited) {
        return append(list, signalled, waits, awaited, nullptr);
    };
    table->pfnAppendMemoryCopy = [](List list, void* to, const void* from, size_t bytes, Event signalled,
                                    uint32_t waits, Event* awaited) {
        check_range(to, bytes);
        check_range(from, bytes);
        return append(list, signalled, waits, awaited, [=] { std::memmove(to, from, bytes); });
    };
    table->pfnAppendMemoryCopyRegion = copy_region;
    table->pfnAppendMemoryFill = fill;
    table->pfnAppendWriteGlobalTimestamp = [](List list, uint64_t* ticks, Event signalled, uint32_t waits,
                                              Event* awaited) {
        return append(list, signalled, waits, awaited, [=] {
            *ticks = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(10) %
                     (uint64_t{1} << 36);
        });
    };
    table->pfnAppendLaunchKernel = launch<false>;
    table->pfnAppendLaunchCooperativeKernel = launch<true>;
    return ok;
}
