// The log of one process, and the driver behind the dumper.
#pragma once

#include <functional>

#include "dumper/library/record.h"
#include "generated/dump_driver.h"
#include "support/os/library.h"
#include "zluda/common/exports.h"

namespace zluda::dumper {

const Driver& driver();
Driver read_driver(const os::Library& library);
std::span<const Export> own_exports();

/// The dump's folder, and this process's in it. Both are empty if the dump cannot be written.
std::string dump_folder();
std::string process_folder();
/// A failure tells the user once, and ends the dump.
void write_to_log(Record& record);
/// The reason why this thread's open calls fail.
void log_message(const char* message);
void give_up(const std::string& reason);

/// Logs a call in two records, so that a crash leaves the first.
class LoggedCall {
public:
    explicit LoggedCall(const char* function);
    LoggedCall(const LoggedCall&) = delete;
    /// Writes the second record.
    ~LoggedCall();

    /// For the arguments until `enter`, and for the results after `leave`.
    Record& record() { return record_; }
    void enter();
    void leave(int64_t result, const char* result_name);
    uint64_t number() const { return number_; }

    /// Runs the dumper's own work, whose failures and driver calls the program must not notice.
    static void observing(const std::function<void()>& work);

private:
    Record record_;
    uint64_t number_;
};

}  // namespace zluda::dumper
