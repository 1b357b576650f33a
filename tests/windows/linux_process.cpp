#include "tests/windows/linux_process.h"

#include <windows.h>

#include <cstdint>
#include <stdexcept>

namespace {

enum Call : int64_t {
    call_read = 0,
    call_write = 1,
    call_close = 3,
    call_dup2 = 33,
    call_fork = 57,
    call_execve = 59,
    call_exit = 231,
    call_pipe2 = 293
};
constexpr int64_t interrupted = -4, close_on_exec = 0x80000;

template <typename A = int64_t, typename B = int64_t, typename C = int64_t>
int64_t linux_call(Call number, A a = 0, B b = 0, C c = 0) {
    int64_t result = 0;
    do {
        asm volatile("syscall" : "=a"(result) : "a"(number), "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    } while (result == interrupted);
    return result;
}

}  // namespace

LinuxProcess::LinuxProcess(const std::wstring& program) {
    const auto unix_name = reinterpret_cast<char* (*)(const wchar_t*)>(
        reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "wine_get_unix_file_name")));
    if (!unix_name) throw std::runtime_error("this stand-in works only under Wine");
    const char* arguments[] = {unix_name(program.c_str()), nullptr};
    int input[2], output[2];
    if (!arguments[0] || linux_call(call_pipe2, &input[0], close_on_exec) ||
        linux_call(call_pipe2, &output[0], close_on_exec))
        throw std::runtime_error("cannot start the Linux program");
    if (linux_call(call_fork) == 0) {
        linux_call(call_dup2, input[0], 0);
        linux_call(call_dup2, output[1], 1);
        linux_call(call_execve, arguments[0], &arguments[0], &arguments[1]);
        linux_call(call_exit, 127);
    }
    linux_call(call_close, input[0]);
    linux_call(call_close, output[1]);
    input_ = input[1];
    output_ = output[0];
}

size_t LinuxProcess::write_some(const void* bytes, size_t size) const {
    return std::max<int64_t>(linux_call(call_write, input_, bytes, size), 0);
}

size_t LinuxProcess::read_some(void* bytes, size_t size) const {
    return std::max<int64_t>(linux_call(call_read, output_, bytes, size), 0);
}
