// The reasons for errors, which programs read through cuLogs*.
#include "zluda/driver/core/logs.h"

#include <deque>
#include <map>
#include <mutex>

#include "support/log.h"
#include "support/os/file.h"
#include "zluda/driver/core/call.h"
#include "zluda/driver/core/object.h"

namespace zluda::driver {
namespace {

constexpr size_t kept_lines = 100;

struct Log {
    std::mutex mutex;
    std::deque<std::string> lines;
    CUlogIterator end = 0;
    std::map<CUlogsCallbackHandle, std::pair<CUlogsCallback, void*>> callbacks;
    bool echo = false;

    /// The newest whole lines that fit. Moves the iterator to the end.
    std::string dump(CUlogIterator* iterator, size_t capacity) {
        const std::lock_guard lock(mutex);
        size_t wanted = iterator ? std::min<size_t>(end - *iterator, lines.size()) : lines.size();
        std::string text;
        for (auto line = lines.rbegin(); wanted > 0 && text.size() + line->size() < capacity; ++line, --wanted) {
            text.insert(0, *line + "\n");
        }
        set_if_wanted(iterator, end);
        return text;
    }
};

Log& the_log() {
    static Log& log = *new Log;
    return log;
}

}  // namespace

void log_error(const std::string& message) {
    Log& log = the_log();
    std::unique_lock lock(log.mutex);
    if (log.lines.size() == kept_lines) log.lines.pop_front();
    log.lines.push_back(message);
    ++log.end;
    if (log.echo) tell_user(message);
    const auto callbacks = log.callbacks;
    lock.unlock();

    if (in_callback()) return;
    const InCallback in_callback;
    for (const auto& [handle, callback] : callbacks) {
        std::string copy = message;
        callback.first(callback.second, CU_LOG_LEVEL_ERROR, copy.data(), copy.size());
    }
}

void echo_log_to_stderr() {
    const std::lock_guard lock(the_log().mutex);
    the_log().echo = true;
}

void api::cuLogsRegisterCallback(CUlogsCallback callback, void* argument, CUlogsCallbackHandle* result) {
    require(callback, "the callback is null");
    const auto handle = reinterpret_cast<CUlogsCallbackHandle>(new_id());
    const std::lock_guard lock(the_log().mutex);
    the_log().callbacks[handle] = {callback, argument};
    set_if_wanted(result, handle);
}

void api::cuLogsUnregisterCallback(CUlogsCallbackHandle handle) {
    const std::lock_guard lock(the_log().mutex);
    require(the_log().callbacks.erase(handle), "no such callback is registered");
}

void api::cuLogsCurrent(CUlogIterator* iterator, unsigned flags) {
    require_flags(flags, 0);
    const std::lock_guard lock(the_log().mutex);
    required(iterator) = the_log().end;
}

void api::cuLogsDumpToFile(CUlogIterator* iterator, const char* path, unsigned flags) {
    require_flags(flags, 0);
    os::write_file(&required(path), the_log().dump(iterator, SIZE_MAX));
}

void api::cuLogsDumpToMemory(CUlogIterator* iterator, char* buffer, size_t* size, unsigned flags) {
    require_flags(flags, 0);
    require(buffer && required(size) > 0, "the buffer is empty");
    const std::string text = the_log().dump(iterator, *size - 1);
    copy_text(text, buffer, *size);
    *size = text.size();
}

}  // namespace zluda::driver
