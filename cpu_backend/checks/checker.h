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
    explicit Checker(BlockRunner& runner);

    void begin_launch(const GridLaunch& launch);
    void begin_block();

    // The services. An invalid access stops the launch.
    const Site* access(uint32_t thread, const Site& site, uint64_t address, uint64_t value, const Site* origin);
    SharedHistory& history() { return history_; }
    void use(uint32_t thread, const Site& site, const Site& origin);
    void begin_local(uint32_t thread, const Site& site, uint64_t address, uint64_t bytes);
    void begin_heap(uint64_t address, uint64_t bytes);
    void end_heap(uint32_t thread, const Site& site, uint64_t address);
    void fence(uint32_t thread);
    void approach_barrier(uint32_t thread, const Site& site, uint32_t number, uint32_t threads);
    void end_round();
    void approach_meeting(uint32_t thread, const Site& site, uint32_t members, uint32_t source, const Site* origin);

    // From the scheduler. Masks are of lanes, and of warps for a barrier.
    void meet(uint32_t warp, uint32_t lanes, uint32_t live);
    void arrive(uint32_t barrier, uint32_t warp);
    void release_barrier(uint32_t barrier, uint32_t waiting, uint32_t live);
    void strand(uint32_t thread, uint32_t absent);
    void exit(uint32_t thread);

private:
    using Window = Shortcuts::Window;
    struct Local {
        uint64_t address, bytes;
    };
    struct Meeting {
        const Site *site = nullptr, *origin = nullptr;
        uint32_t source = 0;
    };
    /// A thread, and where it is or was.
    struct Presence {
        uint32_t thread = 0;
        const Site* site = nullptr;
    };

    const Site* access_shared(uint32_t thread, const Site& site, uint64_t address, uint64_t value, const Site* origin);
    const Site* access_local(uint32_t thread, const Site& site, uint64_t address, const Site* origin);
    void access_global(uint32_t thread, const Site& site, uint64_t address, const Site* origin);

    // Each of these is empty unless the whole access is inside.
    Window shared_window(const Site& site, uint64_t address);
    Window local_window(uint32_t thread, const Site& site, uint64_t address);
    Window global_window(const Site& site, uint64_t address);
    Window read_only_window(const Site& site, uint64_t address);
    Window window_on(const Site& site, uint64_t address, uint64_t start, uint64_t bytes, char* written = nullptr);
    void close_windows(uint32_t kind);
    void forget_freed_memory();
    bool keeps_history() const { return checks_.race || checks_.init; }

    std::string thread_name(uint32_t thread) const;
    std::string place_in_shared(int64_t offset) const;
    bool is_new(const Site& site, const Site* other) { return reported_.emplace(&site, other).second; }
    void report(uint32_t thread, const Site& site, std::string_view kind, const std::string& details) const;
    void report_race(uint32_t thread, const Site& site, uint64_t offset, const SharedHistory::Access& rival);
    /// Returns only if memory is not being checked.
    [[gnu::cold]] void refuse(uint32_t thread, const Site& site, uint64_t address, unsigned space);

    BlockRunner& runner_;
    MemoryMap& map_;
    const GridLaunch* launch_ = nullptr;
    Checks checks_;
    Shortcuts shortcuts_;
    /// The flags of memory whose writes are not tracked.
    std::array<char, Shortcuts::longest_access> always_written_{};
    std::vector<SharedVariable> shared_variables_;
    uint64_t generation_ = 0;
    std::map<uint64_t, MemoryMap::Range> ranges_;  ///< a copy of part of the map, which needs no lock
    SharedHistory history_{shortcuts_};
    std::array<std::vector<Local>, ptx::max_block_threads> locals_;
    bool has_locals_ = false;
    std::optional<system::Pages> written_stack_;
    std::array<Meeting, ptx::max_block_threads> last_meeting_;
    bool has_shuffled_origins_ = false;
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
