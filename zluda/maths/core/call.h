// What surrounds every export of the maths libraries: the dumper's log, and the turning of exceptions into statuses.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "support/error.h"
#include "zluda/common/library_tables.h"

namespace zluda::maths {

/// A library's codes. Each library defines `statuses`.
struct Statuses {
    int not_initialised, invalid_value, not_supported, out_of_memory, execution_failed, internal;
    const char* (*name)(int status);
};
extern const Statuses statuses;

/// A failure with a more exact code than Error has.
class Refusal : public std::runtime_error {
public:
    Refusal(int code, const std::string& message) : std::runtime_error(message), status(code) {}
    int status;
};

/// The arguments break the library's rules.
inline void require(bool condition, const char* otherwise) {
    if (!condition) throw Error(Status::invalid_value, otherwise);
}

/// The arguments ask for what is not built. The user is told once.
inline void require_support(bool condition, const char* otherwise) {
    if (!condition) throw Error(Status::not_supported, otherwise);
}

template <typename T>
T& required(T* pointer) {
    require(pointer, "a pointer argument is null");
    return *pointer;
}

template <typename T, typename Value>
void set_if_wanted(T* pointer, const Value& value) {
    if (pointer) *pointer = static_cast<T>(value);
}

template <typename T>
LoggedArgument logged(const char* name, T value) {
    if constexpr (std::is_pointer_v<T>) {
        return {name, LoggedArgument::Kind::address, reinterpret_cast<int64_t>(value)};
    } else if constexpr (std::is_floating_point_v<T>) {
        return {name, LoggedArgument::Kind::real, 0, value};
    } else {
        return {name, LoggedArgument::Kind::number, static_cast<int64_t>(value)};
    }
}

class Call {
public:
    Call(const char* function, std::initializer_list<LoggedArgument> arguments);

    // One of these ends the call, and gives its status.
    int succeed();
    /// For the exception that is being handled.
    int fail();
    int refuse(const char* reason);

private:
    int end(int status, const std::string& reason, bool tells_user);

    const char* function_;
    void* logged_ = nullptr;
};

/// Why this thread's latest failed call failed.
std::string& last_failure();

void tell_user_once(const std::string& message);

/// Null if neither the driver nor the dumper has it.
const void* find_table(const char* id);

}  // namespace zluda::maths
