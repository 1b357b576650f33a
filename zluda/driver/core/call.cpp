#include "zluda/driver/core/call.h"

#include <atomic>
#include <mutex>

#include "support/os/platform.h"
#include "support/os/process.h"
#include "zluda/driver/core/ending.h"
#include "zluda/driver/core/stream.h"

namespace zluda::driver {
namespace {

// Calls arrive after static and thread-local destructors have run, so nothing here has one.
std::mutex driver_lock;
std::atomic<bool> forked = false;
thread_local ThreadState* thread_state = nullptr;
thread_local Call::DefaultStream thread_default_stream = Call::legacy_stream;
thread_local bool thread_in_callback = false;

void retire_thread(const ThreadState* state) {
    for (const auto& [context, handle] : state->own_streams) {
        if (const auto stream = try_find<Stream>(handle)) stream->retire();
    }
    delete state;
}

/// Windows ends a thread under a lock that other threads need to end, so it must wait for nothing. The next call
/// clears up after it.
struct EndedThread {
    const ThreadState* state;
    EndedThread* next;
};
std::atomic<EndedThread*> ended_threads = nullptr;

void retire_ended_threads() {
    for (EndedThread* ended = ended_threads.exchange(nullptr); ended; delete std::exchange(ended, ended->next))
        retire_thread(ended->state);
}

void forget_thread() {
    if (forked) return;
    if (os::is_windows) {
        auto* ended = new EndedThread{std::exchange(thread_state, nullptr), ended_threads};
        while (!ended_threads.compare_exchange_weak(ended->next, ended)) {
        }
        return;
    }
    const std::lock_guard lock(driver_lock);
    retire_thread(thread_state);
    thread_state = nullptr;
}

}  // namespace

Call::Call(When when, DefaultStream default_stream) : outer_default_stream_(thread_default_stream) {
    require(!forked, CUDA_ERROR_NOT_INITIALIZED, "CUDA cannot be used in a process that was forked after cuInit");
    require(!os::other_threads_are_gone(), CUDA_ERROR_DEINITIALIZED, "the process is ending");
    require(when == any_time || !thread_in_callback, CUDA_ERROR_NOT_PERMITTED, "a callback must not call CUDA");
    std::unique_lock lock(driver_lock);
    require(when == any_time || is_initialised(), CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    if (os::is_windows && !thread_in_callback) retire_ended_threads();
    thread_default_stream = default_stream;
    lock.release();
}

Call::~Call() {
    thread_default_stream = outer_default_stream_;
    driver_lock.unlock();
}

Unlocked::Unlocked() { driver_lock.unlock(); }
Unlocked::~Unlocked() { driver_lock.lock(); }

InCallback::InCallback() { thread_in_callback = true; }
InCallback::~InCallback() { thread_in_callback = false; }

bool in_callback() { return thread_in_callback; }
bool is_forked() { return forked; }
Call::DefaultStream default_stream() { return thread_default_stream; }

ThreadState& this_thread() {
    if (!thread_state) {
        thread_state = new ThreadState{.id = new_id()};
        os::at_thread_exit(forget_thread);
    }
    return *thread_state;
}

void api::cuInit(unsigned flags) {
    require_flags(flags, 0);
    if (is_initialised()) return;
    initialise();
    os::in_forked_child([] { forked = true; });
    watch_for_exit();
}

}  // namespace zluda::driver
