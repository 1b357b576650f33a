#include "dumper/library/call.h"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "dumper/format.h"
#include "support/error.h"
#include "support/log.h"
#include "support/os/append_file.h"
#include "support/os/environment.h"
#include "support/os/process.h"
#include "support/os/program.h"
#include "zluda/common/installation.h"

namespace zluda::dumper {
namespace {

namespace fs = std::filesystem;

/// Never destroyed, since calls arrive after static destructors have run.
struct Log {
    Log();

    std::mutex mutex;
    std::string dump_folder, process_folder;
    std::unique_ptr<os::AppendFile> file;
    std::atomic<uint64_t> calls = 0, threads = 0;
};

std::atomic<Log*> current_log = nullptr;
std::mutex opening;
thread_local bool is_observing = false;
thread_local uint64_t thread_number = 0;

using os::variable;

uint64_t now() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }

void warn(const std::string& reason) { tell_user("the program goes on without its dump: " + reason); }

/// Even a full disk usually has room for an empty file.
void mark_cut_short(const fs::path& process_folder) { std::ofstream(process_folder / cut_short_file).close(); }

Log::Log() {
    fs::path own;
    try {
        const std::string wanted = variable("ZLUDA_DUMP");
        const fs::path folder = fs::absolute(wanted.empty() ? "zluda-dump" : wanted);
        fs::create_directories(folder / modules_folder);
        // A process keeps its id through an exec, and ids come round again.
        own = folder / format("{}{}", process_prefix, os::process_id());
        for (int attempt = 2; !fs::create_directory(own); ++attempt) {
            own = folder / format("{}{}-{}", process_prefix, os::process_id(), attempt);
        }
        file = std::make_unique<os::AppendFile>((own / calls_file).string());
        Record header;
        header.number("format", format_version);
        header.number("process", os::process_id());
        header.text("program", os::program_path().c_str());
        header.number("time", now());
        file->append(header.line());
        dump_folder = folder.string();
        process_folder = own.string();
    } catch (const fs::filesystem_error& error) {
        warn(format("cannot write {}: {}", error.path1().string(), error.code().message()));
    } catch (const Error& error) {
        warn(error.what());
        file = nullptr;
        if (!own.empty()) mark_cut_short(own);
    }
}

Log& log() {
    if (Log* open = current_log) return *open;
    const std::lock_guard lock(opening);
    if (!current_log) current_log = new Log;
    return *current_log;
}

void log_drivers_message(void*, CUlogLevel, char* message, size_t length) {
    if (!is_observing) log_message(std::string(message, length).c_str());
}

Driver open_driver() try {
    const std::string chosen = variable("ZLUDA_DUMP_DRIVER");
    const Driver found = read_driver(os::Library(chosen.empty() ? driver_path() : chosen));
    if (found.cuInit == &::cuInit) fail(Status::invalid_value, "ZLUDA_DUMP_DRIVER must be the path of another driver");
    CUlogsCallbackHandle handle = nullptr;
    if (found.cuLogsRegisterCallback) found.cuLogsRegisterCallback(log_drivers_message, nullptr, &handle);
    os::in_forked_child([] {
        current_log = nullptr;
        thread_number = 0;
    });
    return found;
} catch (const Error& error) {
    tell_user(format("the dumper has no driver to call: {}", error.what()));
    return {};
}

/// This runs after the handlers that the CUDA runtime has given to atexit.
__attribute__((destructor)) void finish_log() {
    if (!current_log) return;
    try {
        {
            const std::lock_guard lock(log().mutex);
            if (!log().file) return;
            log().file->trim();
        }
        if (variable("ZLUDA_DUMP_SUMMARY") == "later") return;
        os::run_and_read({own_command(), "summary", log().process_folder},
                         [](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); });
    } catch (const Error& error) {
        tell_user(error.what());
    }
}

}  // namespace

const Driver& driver() {
    static const Driver functions = open_driver();
    return functions;
}

std::string dump_folder() {
    const std::lock_guard lock(log().mutex);
    return log().dump_folder;
}

std::string process_folder() {
    const std::lock_guard lock(log().mutex);
    return log().process_folder;
}

void write_to_log(Record& record) {
    const std::string_view line = record.line();
    Log& open = log();
    try {
        const std::lock_guard lock(open.mutex);
        if (open.file) open.file->append(line);
    } catch (const Error& error) {
        give_up(error.what());
    }
}

void log_message(const char* message) {
    Record record;
    record.text("message", message);
    record.number("thread", thread_number);
    write_to_log(record);
}

void give_up(const std::string& reason) {
    Log& open = log();
    const std::lock_guard lock(open.mutex);
    if (open.file) {
        warn(reason);
        mark_cut_short(open.process_folder);
    }
    open.file = nullptr;
    open.dump_folder = open.process_folder = "";
}

LoggedCall::LoggedCall(const char* function) : number_(++log().calls) {
    if (thread_number == 0) thread_number = ++log().threads;
    record_.number("call", number_);
    record_.number("thread", thread_number);
    record_.text("function", function);
    record_.open("arguments");
}

void LoggedCall::enter() {
    record_.close();
    record_.number("time", now());
    write_to_log(record_);
}

void LoggedCall::leave(int64_t result, const char* result_name) {
    record_.number("return", number_);
    record_.number("time", now());
    record_.choice("result", result_name, result);
    record_.open("outputs");
}

LoggedCall::~LoggedCall() {
    record_.close();
    write_to_log(record_);
}

void LoggedCall::observing(const std::function<void()>& work) {
    const bool was_observing = std::exchange(is_observing, true);
    try {
        work();
    } catch (const std::exception& error) {
        give_up(error.what());
    }
    is_observing = was_observing;
}

}  // namespace zluda::dumper
