// The addresses of device memory. They come from one range at a preferred place, so that a program sees the same
// ones on every run, and allocations have an inaccessible gap after them, so that overruns fault.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "backend/device.h"
#include "cpu_backend/runtime/system.h"

namespace zluda::cpu {

class Arena {
public:
    /// With `quarantines`, freed addresses stay unused for as long as there is room, so that a stale pointer shows.
    Arena(uint64_t memory_bytes, bool quarantines);
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena();

    backend::Address allocate(uint64_t bytes);
    /// Returns the size that was asked for.
    uint64_t free(backend::Address address);

    backend::Device::SharedHandle share(backend::Address address);
    backend::Device::Imported import(const backend::Device::SharedHandle& handle);

private:
    struct Allocation {
        uint64_t bytes, span;
        bool is_imported = false;
        std::optional<system::MemoryFile> file;  ///< once it is shared
    };

    Allocation& allocation_at(backend::Address address);
    backend::Address take(uint64_t bytes, uint64_t alignment);
    void give_back(backend::Address address, uint64_t bytes);
    void drop_spares();
    void quarantine(backend::Address address, uint64_t bytes);
    void remove_gap(backend::Address address, uint64_t bytes);

    std::mutex mutex_;
    backend::Address base_ = 0;
    uint64_t bytes_;
    std::map<backend::Address, uint64_t> gaps_;
    std::set<std::pair<uint64_t, backend::Address>> gaps_by_size_;
    std::map<backend::Address, Allocation> allocations_;
    /// Freed lately and still mapped, oldest first. Programs that allocate in a loop then pay for no page twice.
    std::vector<decltype(allocations_)::node_type> spare_;
    uint64_t spare_bytes_ = 0;
    const bool quarantines_;
    std::deque<std::pair<backend::Address, uint64_t>> quarantined_;
    uint64_t quarantined_bytes_ = 0;
};

}  // namespace zluda::cpu
