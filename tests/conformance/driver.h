// The few calls of the public driver API that the suite needs, on whichever libcuda.so.1 the loader finds.
// Failures throw std::runtime_error.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace conformance {

struct Extent {
    uint32_t x = 1, y = 1, z = 1;

    uint32_t count() const { return x * y * z; }
};

struct Shape {
    Extent grid, block;
    uint32_t shared_bytes = 0;
};

/// Device memory.
class Buffer {
public:
    template <typename T>
    explicit Buffer(const std::vector<T>& contents) : Buffer(contents.data(), contents.size() * sizeof(T)) {}
    Buffer(const Buffer&) = delete;
    ~Buffer();

    uint64_t address() const { return address_; }
    template <typename T>
    std::vector<T> read() const {
        std::vector<T> contents(bytes_ / sizeof(T));
        read_into(contents.data());
        return contents;
    }

private:
    Buffer(const void* contents, size_t bytes);
    void read_into(void* contents) const;

    uint64_t address_ = 0;
    size_t bytes_;
};

class Module {
public:
    explicit Module(const std::string& ptx);
    Module(const Module&) = delete;
    ~Module();

    /// Runs a kernel to its end. A parameter takes as many of its argument's low bytes as it has.
    void run(const std::string& kernel, const Shape& shape, std::vector<uint64_t> arguments) const;
    /// Runs a kernel that should fail, and returns the name of its error. The context is replaced afterwards.
    std::string run_to_fault(const std::string& kernel, const Shape& shape, std::vector<uint64_t> arguments) const;

private:
    void launch(const std::string& kernel, const Shape& shape, std::vector<uint64_t>& arguments) const;

    void* handle_ = nullptr;
};

}  // namespace conformance
