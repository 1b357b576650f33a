#include "support/os/program.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/format.h"
#include "support/os/environment.h"
#include "support/os/windows/win32.h"

namespace zluda::os {
namespace {

std::vector<std::string> preloaded;

DWORD wait_for(const Child& child) {
    DWORD status = 1;
    WaitForSingleObject(handle_of(child.process), INFINITE);
    GetExitCodeProcess(handle_of(child.process), &status);
    return status;
}

/// The main thread loads it before the program's first instruction. kernel32.dll has one address in all processes
/// of one architecture.
void preload_into(const Child& child, const std::string& library) {
    BOOL is_32_bit = FALSE;
    if (IsWow64Process(handle_of(child.process), &is_32_bit) && is_32_bit) return;
    const std::wstring path = wide_path(library);
    const size_t bytes = (path.size() + 1) * sizeof(wchar_t);
    void* copy = VirtualAllocEx(handle_of(child.process), nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    auto* load = reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "LoadLibraryW"));
    if (copy && WriteProcessMemory(handle_of(child.process), copy, path.c_str(), bytes, nullptr) &&
        QueueUserAPC(reinterpret_cast<PAPCFUNC>(load), handle_of(child.thread), reinterpret_cast<ULONG_PTR>(copy))) {
        return;
    }
    const DWORD cause = GetLastError();
    TerminateProcess(handle_of(child.process), 1);
    SetLastError(cause);
    fail_with_last_error("give the program", library);
}

Child start(const std::vector<std::string>& command, HANDLE output, HANDLE errors) {
    Child child = start_child(command, GetStdHandle(STD_INPUT_HANDLE), output, errors, CREATE_SUSPENDED);
    for (const std::string& library : preloaded) preload_into(child, library);
    ResumeThread(handle_of(child.thread));
    return child;
}

}  // namespace

void prefer_libraries(const std::vector<std::string>& folders, const std::vector<std::string>& libraries) {
    // Imports are resolved before any preload, and this folder comes before the system's.
    SetDllDirectoryW(wide_path(folders.at(0)).c_str());
    std::string path;
    for (const std::string& folder : folders) path += narrow(wide_path(folder)) + ";";
    if (!variable("PATH").starts_with(path)) set_variable("PATH", path + variable("PATH"));
    preloaded = libraries;
}

void become(const std::vector<std::string>& command) {
    supervise(command, [](int status) { return status; });
}

void supervise(const std::vector<std::string>& command, const std::function<int(int status)>& afterwards) {
    // The console sends Ctrl+C to both of us, and the program decides what it means.
    SetConsoleCtrlHandler([](DWORD) { return TRUE; }, TRUE);
    const Child child = start(command, GetStdHandle(STD_OUTPUT_HANDLE), GetStdHandle(STD_ERROR_HANDLE));
    // Whoever ends us means to end the program, though not those that it starts.
    const Descriptor job = own(CreateJobObjectW(nullptr, nullptr));
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    SetInformationJobObject(handle_of(job), JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(handle_of(job), handle_of(child.process));
    const int status = afterwards(wait_for(child));
    std::fflush(nullptr);
    std::_Exit(status);
}

int run_and_read(const std::vector<std::string>& command, const std::function<void(std::string_view)>& output) {
    HANDLE ends[2];
    if (!CreatePipe(&ends[0], &ends[1], nullptr, 0)) fail_with_last_error("run", command[0]);
    const Descriptor reading = own(ends[0]);
    const Child child = [&] {
        const Descriptor writing = own(ends[1]);
        return start(command, ends[1], ends[1]);
    }();
    char buffer[4096];
    for (DWORD count = 0; ReadFile(ends[0], buffer, sizeof buffer, &count, nullptr);) output({buffer, count});
    return wait_for(child);
}

std::string system_name() {
    const HMODULE system = GetModuleHandleW(L"ntdll.dll");
    OSVERSIONINFOW version{.dwOSVersionInfoSize = sizeof version};
    reinterpret_cast<LONG(WINAPI*)(OSVERSIONINFOW*)>(reinterpret_cast<void*>(GetProcAddress(system, "RtlGetVersion")))(
        &version);
    return format("Windows {}.{}.{} x86_64{}", version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber,
                  GetProcAddress(system, "wine_get_version") ? " (Wine)" : "");
}

}  // namespace zluda::os
