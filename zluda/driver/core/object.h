// Handles. A handle is a number that is never used twice, so a stale or foreign one is always recognised.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "zluda/driver/core/errors.h"

namespace zluda::driver {

class Context;

uint64_t new_id();

/// A class that derives from this declares its `Handle` type, and its `kind` for messages.
class Object : public std::enable_shared_from_this<Object> {
public:
    explicit Object(std::shared_ptr<Context> owner = nullptr) : context(std::move(owner)) {}
    Object(const Object&) = delete;
    virtual ~Object() = default;

    /// Makes the handle valid, and keeps the object until `withdraw` or the end of its context.
    void publish();
    void withdraw() const;
    bool is_published() const;

    const uint64_t id = new_id();
    const std::shared_ptr<Context> context;
};

std::shared_ptr<Object> object_with_id(uint64_t id);
void withdraw_objects_of(const Context& context);

template <typename T>
typename T::Handle handle_of(const T& object) {
    return reinterpret_cast<typename T::Handle>(static_cast<unsigned long long>(object.id));
}

template <typename T>
std::shared_ptr<T> shared(T& object) {
    return std::static_pointer_cast<T>(object.shared_from_this());
}

template <typename T, typename... Arguments>
std::shared_ptr<T> create(Arguments&&... arguments) {
    auto object = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    object->publish();
    return object;
}

template <typename T>
std::shared_ptr<T> try_find(typename T::Handle handle) {
    return std::dynamic_pointer_cast<T>(object_with_id(reinterpret_cast<unsigned long long>(handle)));
}

[[noreturn]] void reject_handle(CUresult code, const char* kind);

template <typename T>
std::shared_ptr<T> find(typename T::Handle handle, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE) {
    auto object = try_find<T>(handle);
    if (!object) reject_handle(otherwise, T::kind);
    return object;
}

}  // namespace zluda::driver
