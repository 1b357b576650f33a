#include "zluda/driver/core/ending.h"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "support/counted.h"
#include "support/findings.h"
#include "support/log.h"
#include "support/os/environment.h"
#include "support/os/process.h"
#include "zluda/driver/core/stream.h"
#include "zluda/driver/memory/allocation.h"

namespace zluda::driver {
namespace {

using namespace std::chrono_literals;

constexpr auto time_to_finish = 2s;

std::atomic<bool> is_exiting = false;
std::atomic<bool> has_given_up = false, takes_library_work = true;
std::atomic<int> library_works = 0, running_library_parts = 0;

bool is_busy(Stream& stream) try { return !stream.queue().is_idle(); } catch (const Error&) {
    return false;  // After a fault, the rest of its work is dropped.
}

bool has_fault(const Context& context) try {
    context.check();
    return false;
} catch (const ApiError&) {
    return true;
}

bool has_work() {
    for (Context* context : Context::all()) {
        for (const auto& stream : context->streams) {
            if (is_busy(*stream)) return true;
        }
    }
    return false;
}

void end_library_work() {
    takes_library_work = false;
    if (is_forked() || os::other_threads_are_gone()) return;
    const auto deadline = std::chrono::steady_clock::now() + time_to_finish;
    while (library_works > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
    if (library_works == 0) return;
    {
        const Call call(Call::any_time);
        for (Context* context : Context::all()) {
            if (context->active)
                context->record_fault(CUDA_ERROR_DEINITIALIZED,
                                      "the process is exiting before its queued work is done");
        }
    }
    has_given_up = true;
    while (running_library_parts > 0) std::this_thread::sleep_for(1ms);
}

/// This runs after the handlers that the program and the CUDA runtime have given to atexit.
__attribute__((destructor)) void conclude_checks() {
    if (!is_initialised() || is_forked() || !settings().cpu.checks.any()) return;
    if (os::other_threads_are_gone()) {
        report_leaks(nullptr);
    } else {
        const Call call(Call::any_time);
        report_leaks(nullptr);
    }
    const uint64_t count = finding_count();
    if (count == 0) return;
    tell_user("check: " + counted(count, "finding"));
    if (!os::variable(findings_variable).empty()) return;
    std::fflush(nullptr);
    std::_Exit(findings_exit_status);
}

}  // namespace

void watch_for_exit() {
    std::atexit([] { is_exiting = true; });
}

void refuse_to_hold_up_exit() {
    if (!is_exiting) return;
    // Checks are of the whole kernel.
    if (settings().cpu.checks.any()) return;
    const auto deadline = std::chrono::steady_clock::now() + time_to_finish;
    while (has_work()) {
        if (std::chrono::steady_clock::now() > deadline) has_given_up = true;
        require(!has_given_up, CUDA_ERROR_DEINITIALIZED, "the process is exiting while kernels run");
        const Unlocked unlocked;
        std::this_thread::sleep_for(1ms);
    }
}

LibraryWork::LibraryWork() {
    // Handlers run before the destructors of libraries.
    [[maybe_unused]] static const int registered = std::atexit(end_library_work);
    ++library_works;
    if (takes_library_work) return;
    --library_works;
    reject(CUDA_ERROR_NOT_SUPPORTED, "the process is exiting");
}

LibraryWork::~LibraryWork() { --library_works; }

void LibraryWork::run_part(void (*run)(void*, uint64_t), void* argument, uint64_t part) {
    ++running_library_parts;
    if (!has_given_up) run(argument, part);
    --running_library_parts;
}

void report_leaks(const Context* context) {
    if (!settings().cpu.checks.memory) return;
    using Origin = Allocation::Origin;
    visit_allocations([&](const Allocation& allocation) {
        const Origin origin = allocation.origin;
        const bool is_programs = origin == Origin::device || origin == Origin::host || origin == Origin::pool;
        if (!is_programs || (context && allocation.context != context)) return;
        // After a fault, the calls that would have freed it have failed.
        if (allocation.context && has_fault(*allocation.context)) return;
        const char* kind = allocation.is_host_memory()                       ? "pinned"
                           : allocation.kind == backend::MemoryKind::managed ? "managed"
                                                                             : "device";
        report_finding(format("leak {}", allocation.id),
                       format("leak of {} bytes of {} memory at {:#x}, which the program never freed", allocation.bytes,
                              kind, allocation.base));
    });
}

}  // namespace zluda::driver
