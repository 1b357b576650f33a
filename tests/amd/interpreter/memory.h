// The address space that kernels see.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

namespace amdgpu {

struct Region {
    enum class Kind : uint8_t { device, constant, managed, pinned, registered };

    uint64_t address = 0, bytes = 0;
    std::byte* contents = nullptr;  ///< at `address` only for the kinds that the host may touch
    Kind kind = Kind::device;

    bool holds(uint64_t start, uint64_t size) const {
        return start - address < bytes && size <= bytes - (start - address);
    }
};

/// Lock it around every use. Kernels hold the lock for a slice of time, which makes their atomics atomic.
class Memory {
public:
    /// Filled with a pattern that is unlikely to be right by chance. Throws std::bad_alloc.
    Region allocate(uint64_t bytes, Region::Kind kind);
    /// Kernels see registered memory at another address than the host does.
    Region register_host(void* memory, uint64_t bytes);
    void release(uint64_t address);

    /// The region whose addresses or guard pages hold `address`, or null.
    const Region* find(uint64_t address) const;
    const Region* find_registered(const void* memory) const;
    /// Throws Fault unless all of the bytes lie in one region.
    std::byte* access(uint64_t address, uint64_t bytes, bool writes);
    uint64_t used_bytes() const { return used_bytes_; }

    // The turnstile keeps a running kernel from starving other threads.
    void lock() {
        const std::lock_guard turn(turnstile_);
        mutex_.lock();
    }
    void unlock() { mutex_.unlock(); }

private:
    std::map<uint64_t, Region> regions_;
    Region recent_;
    uint64_t used_bytes_ = 0;
    std::mutex turnstile_, mutex_;
};

}  // namespace amdgpu
