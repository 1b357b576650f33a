// Watches the blocks that one host thread runs. abi.h lists what their code tells it.
#pragma once

#include <optional>
#include <set>

#include "backend/discovery.h"
#include "cpu_backend/abi.h"
#include "cpu_backend/checks/memory_map.h"
#include "cpu_backend/checks/shared_memory.h"

namespace zluda::cpu {

class BlockRunner;
struct GridLaunch;

namespace checks {

class Checker {
public:
    explicit Checker(BlockRunner& runner) : runner_(runner), map_(*MemoryMap::instance()) {}

    void begin_launch(const GridLaunch& launch);
    void begin_block();

    // The services. An invalid access stops the launch.
    const Site* access(uint32_t thread, const Site& site, uint64_t address, uint64_t value, const Site* origin);
    /// Deals with the commonest accesses, in few instructions and with no call. Returns false for any other.
    bool accept_quickly(uint32_t thread, const Site& site, uint64_t address);
    void use(uint32_t thread, const Site& site, const Site& origin);
    void begin_local(uint32_t thread, const Site& site, uint64_t address, uint64_t bytes);
    void begin_heap(uint64_t address, uint64_t bytes);
    void end_heap(uint32_t thread, const Site& site, uint64_t address);
    void fence(uint32_t thread);
    void approach_barrier(uint32_t thread, const Site& site, uint32_t number, uint32_t threads);
    void approach_meeting(uint32_t thread, const Site& site, uint32_t members);

    // From the scheduler. Masks are of lanes, and of warps for a barrier.
    void meet(uint32_t warp, uint32_t lanes, uint32_t live);
    void arrive(uint32_t barrier, uint32_t warp);
    void release_barrier(uint32_t barrier, uint32_t waiting, uint32_t live);
    void strand(uint32_t thread, uint32_t absent);
    void exit(uint32_t thread);

private:
    struct Local {
        uint64_t address, bytes;
    };
    /// A thread, and where it is or was.
    struct Presence {
        uint32_t thread = 0;
        const Site* site = nullptr;
    };

    const Site* access_shared(uint32_t thread, const Site& site, uint64_t address, uint64_t value, const Site* origin);
    const Site* access_local(uint32_t thread, const Site& site, uint64_t address, const Site* origin);
    void access_global(uint32_t thread, const Site& site, uint64_t address, const Site* origin);
    MemoryMap::Range& range_of(const Site& site) {
        return ranges_[reinterpret_cast<uintptr_t>(&site) / sizeof site % ranges_.size()];
    }
    bool is_read_only_data(const Site& site, uint64_t address) const;

    std::string thread_name(uint32_t thread) const;
    bool is_new(const Site& site, const Site* other) { return reported_.emplace(&site, other).second; }
    void report(uint32_t thread, const Site& site, std::string_view kind, const std::string& details) const;
    void report_race(uint32_t thread, const Site& site, uint64_t offset, const SharedHistory::Access& rival);
    /// Returns only if memory is not being checked.
    [[gnu::cold]] void refuse(uint32_t thread, const Site& site, uint64_t address, unsigned space);

    BlockRunner& runner_;
    MemoryMap& map_;
    const GridLaunch* launch_ = nullptr;
    Checks checks_;
    uint64_t shared_bytes_ = 0, generation_ = 0;
    std::array<MemoryMap::Range, 64> ranges_;  ///< the latest of each site, by its address
    SharedHistory history_;
    std::array<std::vector<Local>, ptx::max_block_threads> locals_;
    bool has_locals_ = false;
    std::optional<system::Pages> written_stack_;
    std::array<const Site*, ptx::max_block_threads> last_access_{}, last_meeting_{};
    /// The first to come to each barrier of the whole block, and to any barrier in each warp.
    std::array<Presence, 16> at_barrier_;
    std::array<Presence, ptx::max_block_threads / ptx::warp_size> in_warp_;
    std::vector<Presence> exits_;  ///< one for each last access
    std::set<std::pair<const Site*, const Site*>> reported_;
};

/// A service of abi.h, or null.
void* find_service(std::string_view name);

}  // namespace checks
}  // namespace zluda::cpu
