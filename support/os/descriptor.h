#pragma once

#include <string_view>
#include <utility>

namespace zluda::os {

/// Owns a file descriptor.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();

    int get() const { return number_; }
    int release() { return std::exchange(number_, -1); }
    explicit operator bool() const { return number_ >= 0; }

private:
    int number_;
};

/// Throws "cannot `action` `subject`: " and the reason that errno gives.
[[noreturn]] void fail_with_errno(std::string_view action, std::string_view subject);

}  // namespace zluda::os
