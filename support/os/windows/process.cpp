#include "support/os/process.h"

#include "support/os/windows/win32.h"

namespace zluda::os {
namespace {

HMODULE module_containing(const void* address, DWORD hold = GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT) {
    HMODULE module = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | hold, static_cast<const wchar_t*>(address), &module);
    return module;
}

/// Our threads may outlive a FreeLibrary, so we are never unloaded.
const HMODULE own_module = module_containing(&own_module, GET_MODULE_HANDLE_EX_FLAG_PIN);

std::string path_of(HMODULE module) {
    std::wstring path(32768, L'\0');
    path.resize(GetModuleFileNameW(module, path.data(), path.size()));
    return narrow(path);
}

}  // namespace

uint32_t process_id() { return GetCurrentProcessId(); }
uint64_t native_thread_id() { return GetCurrentThreadId(); }
std::string program_path() { return path_of(nullptr); }

bool stderr_is_terminal() {
    DWORD mode = 0;
    return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) && (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

bool stdin_is_terminal() {
    DWORD mode = 0;
    return GetConsoleMode(GetStdHandle(STD_INPUT_HANDLE), &mode);
}

bool is_being_debugged() { return IsDebuggerPresent(); }

std::string file_containing(const void* address) {
    const HMODULE module = module_containing(address);
    return module ? path_of(module) : "";
}

const void* foreign_caller() {
    void* frames[62];
    const USHORT count = RtlCaptureStackBackTrace(0, std::size(frames), frames, nullptr);
    for (USHORT index = 0; index < count; ++index) {
        const HMODULE module = module_containing(frames[index]);
        if (module != own_module) return module ? frames[index] : nullptr;
    }
    return nullptr;
}

void in_forked_child(void (*)()) {}

bool other_threads_are_gone() {
    static const auto is_shutting_down = reinterpret_cast<BOOLEAN(NTAPI*)()>(
        reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "RtlDllShutdownInProgress")));
    return is_shutting_down && is_shutting_down();
}

void at_thread_exit(void (*function)()) {
    static const DWORD slot = FlsAlloc([](void* stored) {
        if (!other_threads_are_gone()) reinterpret_cast<void (*)()>(stored)();
    });
    FlsSetValue(slot, reinterpret_cast<void*>(function));
}

std::thread start_quiet_thread(std::function<void()> body) { return std::thread(std::move(body)); }

}  // namespace zluda::os
