#include "support/os/worker.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <thread>

#include "support/error.h"
#include "support/os/process.h"
#include "support/os/windows/win32.h"

namespace zluda::os {

struct Worker::State {
    Descriptor input, output, errors, event = own(CreateEventW(nullptr, TRUE, FALSE, nullptr));
    Child child;
};

namespace {

/// Anonymous pipes cannot be waited for with a time limit. Returns our end, then the worker's.
std::pair<Descriptor, Descriptor> make_pipe(bool we_write, const std::string& program) {
    static std::atomic<unsigned> count = 0;
    const std::wstring name =
        wide(format(R"(\\.\pipe\zluda-{}-{}-{})", process_id(), ++count, reinterpret_cast<uintptr_t>(&count)));
    const DWORD direction = we_write ? PIPE_ACCESS_OUTBOUND : PIPE_ACCESS_INBOUND;
    Descriptor ours =
        own(CreateNamedPipeW(name.c_str(), direction | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                             PIPE_REJECT_REMOTE_CLIENTS, 1, 1 << 16, 1 << 16, 0, nullptr));
    if (!ours) fail_with_last_error("start", program);
    Descriptor theirs = own(CreateFileW(name.c_str(), we_write ? GENERIC_READ : GENERIC_WRITE | FILE_READ_ATTRIBUTES, 0,
                                        nullptr, OPEN_EXISTING, 0, nullptr));
    if (!theirs) fail_with_last_error("start", program);
    return {std::move(ours), std::move(theirs)};
}

Descriptor make_error_file() {
    wchar_t folder[MAX_PATH + 1], path[MAX_PATH + 1];
    if (!GetTempPathW(std::size(folder), folder) || !GetTempFileNameW(folder, L"zlu", 0, path)) return Descriptor();
    return own(CreateFileW(path, GENERIC_READ | GENERIC_WRITE, 0, nullptr, CREATE_ALWAYS,
                           FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr));
}

/// A Linux program runs in the Windows Subsystem for Linux, which translates the working folder's path.
std::vector<std::string> command_for(const std::filesystem::path& program) {
    if (program.extension() == ".exe") return {program.string()};
    wchar_t system[MAX_PATH];
    const std::string launcher = narrow({system, GetSystemDirectoryW(system, std::size(system))}) + "\\wsl.exe";
    if (std::error_code absent; !std::filesystem::exists(launcher, absent)) {
        fail(Status::compiler_failed, "{} is a Linux program, and WSL is not installed; run `wsl --install`",
             program.string());
    }
    return {launcher, "--exec", "./" + program.filename().string()};
}

}  // namespace

Worker::Worker(const std::string& program) : state_(std::make_unique<State>()) {
    auto [input, their_input] = make_pipe(true, program);
    auto [output, their_output] = make_pipe(false, program);
    state_->input = std::move(input);
    state_->output = std::move(output);
    state_->errors = make_error_file();
    state_->child =
        start_child(command_for(program), handle_of(their_input), handle_of(their_output), handle_of(state_->errors),
                    CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP, std::filesystem::path(program).parent_path().string());
}

Worker::~Worker() = default;

std::optional<size_t> Worker::move_some(char* bytes, size_t size, bool sends, std::chrono::milliseconds patience) {
    const HANDLE pipe = handle_of(sends ? state_->input : state_->output);
    OVERLAPPED operation{.hEvent = handle_of(state_->event)};
    DWORD count = std::min<size_t>(size, 1 << 16);
    const bool is_done =
        sends ? WriteFile(pipe, bytes, count, nullptr, &operation) : ReadFile(pipe, bytes, count, nullptr, &operation);
    if (!is_done && GetLastError() != ERROR_IO_PENDING) return std::nullopt;
    if (!is_done && WaitForSingleObject(operation.hEvent, patience.count()) == WAIT_TIMEOUT) {
        // A write that is cancelled may have been taken in part, so only reads are given up.
        if (!sends) CancelIoEx(pipe, &operation);
        if (sends && WaitForSingleObject(operation.hEvent, 60'000) == WAIT_TIMEOUT) kill();
    }
    if (GetOverlappedResult(pipe, &operation, &count, TRUE)) return count;
    return GetLastError() == ERROR_OPERATION_ABORTED ? std::optional<size_t>(0) : std::nullopt;
}

void Worker::kill() { TerminateProcess(handle_of(state_->child.process), 1); }

std::string Worker::complaints() const {
    std::string text(2000, '\0');
    OVERLAPPED start{};
    DWORD count = 0;
    if (state_->errors) ReadFile(handle_of(state_->errors), text.data(), text.size(), &count, &start);
    text.resize(count);
    while (text.ends_with('\n') || text.ends_with('\r')) text.pop_back();
    return text;
}

void exit_when_abandoned() {
    std::thread([] {
        // Writing nothing fails once the reader has gone.
        for (DWORD count = 0; WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), "", 0, &count, nullptr);) Sleep(1000);
        ExitProcess(0);
    }).detach();
}

// The driver starts another worker when it finds that an idle one has ended.
void restart_worker() { ExitProcess(0); }

}  // namespace zluda::os
