#include "zluda/maths/core/call.h"

#include <cuda.h>

#include <cstring>
#include <mutex>
#include <set>

#include "support/log.h"
#include "support/os/environment.h"

namespace zluda::maths {
namespace {

const DumperTable* dumper() {
    static const auto* table = static_cast<const DumperTable*>(find_table(DumperTable::id));
    return table;
}

bool logs_errors() {
    const std::string topics = os::variable("ZLUDA_LOG");
    return topics.find("errors") != std::string::npos || topics.find("all") != std::string::npos;
}

int status_of(Status status) {
    switch (status) {
    case Status::invalid_value: return statuses.invalid_value;
    case Status::no_device: return statuses.not_initialised;
    case Status::not_supported: return statuses.not_supported;
    case Status::out_of_memory: return statuses.out_of_memory;
    case Status::launch_failed: return statuses.execution_failed;
    default: return statuses.internal;
    }
}

}  // namespace

const void* find_table(const char* id) {
    CUuuid uuid;
    std::memcpy(&uuid, id, sizeof uuid);
    const void* table = nullptr;
    return cuGetExportTable(&table, &uuid) == CUDA_SUCCESS ? table : nullptr;
}

std::string& last_failure() {
    thread_local std::string reason;
    return reason;
}

void tell_user_once(const std::string& message) {
    static std::mutex mutex;
    static auto& told = *new std::set<std::string>;
    const std::lock_guard lock(mutex);
    if (told.insert(message).second) tell_user(message);
}

Call::Call(const char* function, std::initializer_list<LoggedArgument> arguments) : function_(function) {
    if (dumper()) logged_ = dumper()->enter(function, arguments.begin(), arguments.size());
}

int Call::succeed() {
    if (logged_) dumper()->leave(logged_, 0, statuses.name(0), nullptr);
    return 0;
}

int Call::fail() try { throw; } catch (const Refusal& refusal) {
    return end(refusal.status, refusal.what(), false);
} catch (const Error& error) {
    const int status = status_of(error.status());
    return end(status, error.what(), status == statuses.not_supported || status == statuses.internal);
} catch (const std::bad_alloc&) {
    return end(statuses.out_of_memory, "the host has no more memory", false);
} catch (const std::exception& error) {
    return end(statuses.internal, error.what(), true);
}

int Call::refuse(const char* reason) { return end(statuses.not_supported, reason, true); }

int Call::end(int status, const std::string& reason, bool tells_user) {
    if (logged_) dumper()->leave(logged_, status, statuses.name(status), reason.c_str());
    last_failure() = format("{}: {}: {}", function_, statuses.name(status), reason);
    if (logs_errors()) {
        tell_user(last_failure());
    } else if (tells_user) {
        tell_user_once(last_failure());
    }
    return status;
}

}  // namespace zluda::maths
