// How an entry point says no.
#pragma once

#include <span>
#include <stdexcept>
#include <string>

#include "support/error.h"
#include "zluda/api/cuda_types.h"

namespace zluda::driver {

/// A call broke CUDA's rules. Programs provoke these on purpose, so the message only goes to the log. An Error, in
/// contrast, is a limit or a failure of ours, which the user is told about.
class ApiError : public std::runtime_error {
public:
    ApiError(CUresult code, const std::string& message) : std::runtime_error(message), code_(code) {}
    CUresult code() const { return code_; }

private:
    CUresult code_;
};

[[noreturn]] void reject(CUresult code, const char* message);
[[noreturn]] inline void reject(CUresult code, const std::string& message) { reject(code, message.c_str()); }

inline void require(bool condition, CUresult code, const char* otherwise) {
    if (!condition) reject(code, otherwise);
}
inline void require(bool condition, const char* otherwise) { require(condition, CUDA_ERROR_INVALID_VALUE, otherwise); }

inline void require_flags(unsigned long long flags, unsigned long long known) {
    require(!(flags & ~known), "a flag is unknown");
}

/// What a mandatory pointer argument points to.
template <typename T>
T& required(T* pointer) {
    require(pointer, "a pointer argument is null");
    return *pointer;
}

template <typename T>
std::span<T> required(T* items, size_t count) {
    require(items || count == 0, "an array argument is null");
    return {items, count};
}

template <typename T, typename Value>
void set_if_wanted(T* pointer, const Value& value) {
    if (pointer) *pointer = value;
}

/// Cuts `text` to fit, and always ends it.
void copy_text(std::string_view text, char* buffer, size_t capacity);

CUresult code_of(Status status);

/// Logs the exception that is being handled, and returns its code. The driver's lock must not be held.
CUresult report_failure(const char* function);
CUresult refuse(const char* function, const char* reason);
void tell_user_once(const std::string& message);

}  // namespace zluda::driver
