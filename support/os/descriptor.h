#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

namespace zluda::os {

/// Owns a file descriptor, or a handle of Windows.
class Descriptor {
public:
#ifdef _WIN32
    using Number = intptr_t;
#else
    using Number = int;
#endif

    explicit Descriptor(Number number = -1) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();

    Number get() const { return number_; }
    Number release() { return std::exchange(number_, -1); }
    explicit operator bool() const { return number_ >= 0; }

private:
    Number number_;
};

/// Throws "cannot `action` `subject`: " and the reason that errno gives.
[[noreturn]] void fail_with_errno(std::string_view action, std::string_view subject);

}  // namespace zluda::os
