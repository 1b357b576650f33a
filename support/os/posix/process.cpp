#include "support/os/process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <cinttypes>
#include <climits>
#include <csignal>
#include <cstdio>

#include "support/os/file.h"

namespace zluda::os {

uint32_t process_id() { return getpid(); }
uint64_t native_thread_id() { return pthread_self(); }

std::string program_path() {
    char path[PATH_MAX];
    return {path, static_cast<size_t>(std::max<ssize_t>(0, readlink("/proc/self/exe", path, sizeof path)))};
}

bool stderr_is_terminal() { return isatty(STDERR_FILENO); }
bool stdin_is_terminal() { return isatty(STDIN_FILENO); }
bool is_being_debugged() { return read_file("/proc/self/status").find("TracerPid:\t0\n") == std::string::npos; }

// The loader's own name for a library may be relative to a folder that the program has since left.
std::string file_containing(const void* address) {
    const std::string maps = read_file("/proc/self/maps");
    const auto wanted = reinterpret_cast<uintptr_t>(address);
    for (size_t start = 0, end; (end = maps.find('\n', start)) != std::string::npos; start = end + 1) {
        const std::string line = maps.substr(start, end - start);
        char* rest = nullptr;
        const uintptr_t first = std::strtoumax(line.c_str(), &rest, 16);
        if (wanted < first || wanted >= std::strtoumax(rest + 1, nullptr, 16)) continue;
        const size_t path = line.find('/');
        return path == std::string::npos ? "" : line.substr(path);
    }
    return "";
}

const void* foreign_caller() {
    const auto visit = [](_Unwind_Context* frame, void* result) {
        Dl_info own{}, other{};
        void* address = reinterpret_cast<void*>(_Unwind_GetIP(frame));
        if (!dladdr(reinterpret_cast<void*>(&foreign_caller), &own) || !dladdr(address, &other))
            return _URC_END_OF_STACK;
        if (other.dli_fbase == own.dli_fbase) return _URC_NO_REASON;
        *static_cast<void**>(result) = address;
        return _URC_END_OF_STACK;
    };
    void* caller = nullptr;
    _Unwind_Backtrace(visit, static_cast<void*>(&caller));
    return caller;
}

void in_forked_child(void (*function)()) { pthread_atfork(nullptr, nullptr, function); }

bool other_threads_are_gone() { return false; }

void at_thread_exit(void (*function)()) {
    static const pthread_key_t key = [] {
        pthread_key_t created{};
        pthread_key_create(&created, [](void* stored) { reinterpret_cast<void (*)()>(stored)(); });
        return created;
    }();
    pthread_setspecific(key, reinterpret_cast<void*>(function));
}

std::thread start_quiet_thread(std::function<void()> body) {
    struct BlockedSignals {
        sigset_t before{};
        BlockedSignals() {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_SETMASK, &all, &before);
        }
        ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    } const blocked;
    return std::thread(std::move(body));
}

}  // namespace zluda::os
