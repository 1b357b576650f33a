// The global memory that kernels may use, and which of its bytes have been written. All CPU devices share it.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "cpu_backend/runtime/system.h"

namespace zluda::cpu::checks {

/// Thread-safe.
class MemoryMap {
public:
    /// Null until `start`.
    static MemoryMap* instance();
    static void start(bool tracks_writes);

    /// `is_unwritten` memory is filled with a pattern. The host may write without telling us, and so a byte counts as
    /// unwritten only while it also holds that.
    void add(uint64_t address, uint64_t bytes, bool is_unwritten);
    void remove(uint64_t address);
    /// As backend::Device::note_use. Returns false if there is no such part to end.
    bool note_use(uint64_t address, uint64_t bytes);
    void note_written(uint64_t address, uint64_t bytes);

    struct Range {
        uint64_t address = 0, bytes = 0;
        char* written = nullptr;               ///< a flag for each byte, if they are tracked
        std::shared_ptr<system::Pages> owner;  ///< of the flags

        bool holds(uint64_t start, uint64_t size) const {
            return start - address < bytes && start - address + size <= bytes;
        }
        bool is_unwritten(uint64_t start, uint64_t size) const;
    };
    /// Empty if the address is in no allocation. It stays true while `generation` stays the same.
    Range find(uint64_t address);
    uint64_t generation() const { return generation_.load(std::memory_order_relaxed); }
    /// Where an invalid access lies, such as "4 bytes after the end of an allocation of 64 bytes".
    std::string describe(uint64_t address);

private:
    struct Part {
        uint64_t bytes;
        bool is_live = true;
    };
    struct Allocation {
        uint64_t bytes;
        std::shared_ptr<system::Pages> written;
        std::map<uint64_t, Part> parts;  ///< if there are any, only these may be used
    };

    explicit MemoryMap(bool tracks_writes) : tracks_writes_(tracks_writes) {}

    const bool tracks_writes_;
    std::mutex mutex_;
    std::atomic<uint64_t> generation_ = 0;
    std::map<uint64_t, Allocation> allocations_;
    std::deque<std::pair<uint64_t, uint64_t>> freed_;
};

}  // namespace zluda::cpu::checks
