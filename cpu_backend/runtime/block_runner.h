// Runs one block at a time on one host thread. Groups that wait for each other are fibers: single threads on the
// scalar path, whole warps on the vector path.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "cpu_backend/checks/abi.h"
#include "cpu_backend/runtime/fiber.h"
#include "cpu_backend/runtime/system.h"

namespace zluda::cpu {

class Grid;
namespace checks {
class Checker;
}

class BlockRunner : public checks::WatchedBlock {
public:
    /// Each thread that runs blocks holds one, which ends its runner. With MinGW, the destructor of a thread_local
    /// takes the loader's lock, and may deadlock with another thread that is ending.
    struct ThreadScope {
        ~ThreadScope();
    };
    /// The calling thread's.
    static BlockRunner& of_this_thread();
    ~BlockRunner();

    /// Runs blocks until the grid has no more to give. Faults are reported to the grid. Throws if it cannot start.
    void run(Grid& grid, uint32_t participant);

    // The services of abi.h, for the running fiber.
    uint32_t barrier(uint32_t number, uint32_t threads, uint32_t truths, bool waits);
    uint32_t shuffle(uint32_t members, uint32_t value, uint32_t source);
    uint32_t ballot(uint32_t members, uint32_t truth);
    uint32_t active_lanes(uint32_t place);
    void yield();
    [[noreturn]] void exit();

    enum class Stop : uint8_t { none, aborted, stack_overflow, deadlock, fault, invalid_access, misaligned_access };
    [[noreturn]] void stop(Stop reason);

    /// Null unless kernels are being checked.
    checks::Checker* checker() const { return checker_.get(); }

private:
    static constexpr uint32_t max_warps = ptx::max_block_threads / ptx::warp_size;

    enum class Meeting : uint8_t { shuffle, ballot, barrier };
    /// What a thread of the scalar path brings to a meeting of its warp.
    struct Offer {
        uint32_t members, value, source;
        Meeting meeting;
    };
    /// Masks of lanes. On the vector path only lane 0 stands for the warp.
    struct Warp {
        uint32_t live, meeting, gathering, yielded, at_barrier;
        uint32_t barrier_number, barrier_threads;
        bool barrier_waits;
    };
    /// `arrived` and `waiting` are masks of warps.
    struct Barrier {
        uint32_t arrivals, arrived, waiting, truths;
    };

    BlockRunner();
    void touch_shared(uint64_t bytes);
    void prepare(Grid& grid);
    void report_stop();
    void run_blocks();
    void run_fibers();

    void make_ready(uint32_t fiber) { ready_[ready_end_++ % ready_.size()] = fiber; }
    void make_next(uint32_t fiber) { ready_[--ready_begin_ % ready_.size()] = fiber; }
    void suspend();
    void break_deadlock();

    uint32_t meet(const Offer& offer);
    bool try_meeting(uint32_t warp, uint32_t lane);
    void conclude_meeting(uint32_t warp, uint32_t lanes);
    void release_gathering(uint32_t warp);
    void arrive(uint32_t warp, uint32_t number, uint32_t threads, uint32_t truths, bool waits);
    void release_barrier(Barrier& barrier);

    Grid* grid_ = nullptr;
    std::unique_ptr<checks::Checker> checker_;
    Entry entry_ = nullptr;
    uint32_t groups_ = 0;
    bool is_scalar_ = false, suspends_ = false;
    uint64_t group_stack_bytes_ = 0, touched_bytes_ = 0, stall_period_ = 0;
    system::Pages shared_pages_;
    std::optional<system::Pages> stack_pages_;

    Suspended host_ = nullptr, between_blocks_ = nullptr;
    Stop stop_ = Stop::none;
    system::Fault fault_{};
    uint32_t current_ = 0, ready_begin_ = 0, ready_end_ = 0, live_warps_ = 0, open_barriers_ = 0, yields_ = 0;
    std::array<uint16_t, ptx::max_block_threads> ready_{};
    std::array<Suspended, ptx::max_block_threads> fibers_{};
    std::array<uint32_t, ptx::max_block_threads> results_{};
    std::array<Offer, ptx::max_block_threads> offers_{};
    std::array<Warp, max_warps> warps_{};
    std::array<Barrier, 16> barriers_{};
};

}  // namespace zluda::cpu
