// Stacks, the loop over blocks, and faults. block_scheduler.cpp has what happens inside a block.
#include "cpu_backend/runtime/block_runner.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "cpu_backend/checks/checker.h"
#include "cpu_backend/runtime/grid.h"
#include "support/bits.h"
#include "support/findings.h"

namespace zluda::cpu {
namespace {

/// On each side of shared memory. A GPU forgives a kernel that reads a little outside it and ignores the value.
constexpr uint64_t shared_margin = 64 << 10;
/// Room on every stack for the runtime's own frames. Windows also handles a fault there.
constexpr uint64_t runtime_stack_bytes = (os::is_windows ? 32 : 16) << 10;
/// For writing a finding.
constexpr uint64_t checker_stack_bytes = 32 << 10;
/// For the loop over blocks.
constexpr uint64_t outer_stack_bytes = 64 << 10;
/// Host frames are larger than the GPU's, for which programs choose their stack limit.
constexpr uint64_t stack_growth_factor = 8, least_stack_growth = 64 << 10;

/// Only code for x86 asks for the mode.
void zero_subnormal_inputs([[maybe_unused]] bool zeroes) {
#if defined(__x86_64__)
    constexpr unsigned denormals_are_zero = 0x40;
    __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~denormals_are_zero) | (zeroes ? denormals_are_zero : 0));
#endif
}

thread_local BlockRunner* thread_runner = nullptr;

}  // namespace

BlockRunner::BlockRunner() : WatchedBlock{}, shared_pages_(ptx::max_shared_bytes + 2 * shared_margin) {
    shared = shared_pages_.data() + shared_margin;
}

BlockRunner::~BlockRunner() = default;

BlockRunner& BlockRunner::of_this_thread() {
    if (!thread_runner) thread_runner = new BlockRunner;
    return *thread_runner;
}

BlockRunner::ThreadScope::~ThreadScope() { delete std::exchange(thread_runner, nullptr); }

/// A masked access is a hundred times slower if the part that it leaves out is on a page that has never been written.
void BlockRunner::touch_shared(uint64_t bytes) {
    const uint64_t page = system::page_bytes();
    for (; touched_bytes_ < bytes + 3 * page; touched_bytes_ += page) {
        const uint64_t place = shared_margin - page + touched_bytes_;
        if (place < shared_pages_.size()) shared_pages_.data()[place] = 0;
    }
}

void BlockRunner::prepare(Grid& grid) {
    const GridLaunch& launch = grid.launch();
    const Descriptor& descriptor = launch.kernel->descriptor();
    const uint32_t* size = launch.hidden.block;
    if (!std::equal(size, size + 3, hidden.block)) {
        for (uint32_t thread = 0; thread < ptx::max_block_threads; ++thread) {
            thread_id[0][thread] = thread % size[0];
            thread_id[1][thread] = thread / size[0] % size[1];
            thread_id[2][thread] = thread / (size[0] * size[1]) % size[2];
        }
    }
    hidden = launch.hidden;
    parameters = launch.parameters.data();
    entry_ = launch.kernel->entry();
    groups_ = divide_up(size[0] * size[1] * size[2], descriptor.lanes);
    is_scalar_ = descriptor.lanes == 1;
    suspends_ = descriptor.suspends;

    touch_shared(launch.kernel->facts().static_shared_bytes + launch.dynamic_shared_bytes);

    const bool is_checked = launch.kernel->checks().any();
    uint64_t bytes = descriptor.stack_bytes + runtime_stack_bytes + (is_checked ? checker_stack_bytes : 0);
    const uint64_t reserve = bytes;
    if (descriptor.grows_stack) {
        bytes += descriptor.stack_bytes + std::max(launch.stack_bytes * stack_growth_factor, least_stack_growth);
    }
    // An odd number of cache lines apart, so that the stacks' tops do not share cache sets.
    group_stack_bytes_ = align_up(bytes, 4096) + uint64_t{5} * 64;
    stack_stride = suspends_ ? group_stack_bytes_ : 0;
    stacks_bytes = group_stack_bytes_ * (suspends_ ? groups_ : 1) + outer_stack_bytes;
    if (!stack_pages_ || stack_pages_->size() < stacks_bytes) stack_pages_.emplace(stacks_bytes);
    stacks = stack_pages_->address();
    stack_limit = stacks + reserve;
    if (is_checked && !checker_) checker_ = std::make_unique<checks::Checker>(*this);
    if (checker_) checker_->begin_launch(launch);
}

void BlockRunner::run(Grid& grid, uint32_t participant) {
    prepare(grid);
    system::enter_kernel(
        [](void* argument, const system::Fault& fault) {
            auto& runner = *static_cast<BlockRunner*>(argument);
            runner.fault_ = fault;
            runner.stop(Stop::fault);
        },
        this, *stack_pages_);
    grid_ = &grid;
    stall_period_ = 0;
    multiprocessor = participant % std::max(hidden.multiprocessors, 1U);
    stop_ = Stop::none;
    const auto start = [](void* runner) { static_cast<BlockRunner*>(runner)->run_blocks(); };
    const bool zeroes_inputs = grid.launch().kernel->descriptor().zeroes_inputs;
    if (zeroes_inputs) zero_subnormal_inputs(true);
    zluda_switch_fiber(&host_, start_fiber(stacks + stacks_bytes, start, this));
    if (zeroes_inputs) zero_subnormal_inputs(false);
    system::leave_kernel();
    report_stop();
}

void BlockRunner::run_blocks() {
    const uint32_t* size = hidden.grid;
    for (BlockRange range = grid_->take_blocks(); range.count > 0; range = grid_->take_blocks()) {
        id[0] = range.first % size[0];
        id[1] = range.first / size[0] % size[1];
        id[2] = range.first / size[0] / size[1];
        for (; range.count > 0; --range.count) {
            if (checker_) checker_->begin_block();
            if (suspends_) {
                run_fibers();
            } else {
                entry_(this, 0, groups_);
            }
            for (int dimension = 0; dimension < 3 && ++id[dimension] == size[dimension]; ++dimension) id[dimension] = 0;
        }
    }
    stop(Stop::none);
}

void BlockRunner::stop(Stop reason) {
    stop_ = reason;
    Suspended abandoned = nullptr;
    zluda_switch_fiber(&abandoned, host_);
    __builtin_unreachable();
}

void BlockRunner::report_stop() {
    const auto report = [this](Status status, const std::string& what) {
        const Kernel& kernel = *grid_->launch().kernel;
        const std::string message =
            format("kernel {}, block ({}, {}, {}): {}", kernel.name(), id[0], id[1], id[2], what);
        // The checker has reported its own.
        if (checker_ && stop_ < Stop::invalid_access) report_finding(kernel.name(), "fault in " + message);
        grid_->fail(Error(status, message));
    };
    switch (stop_) {
    case Stop::none: break;
    case Stop::aborted: grid_->abort(); break;
    case Stop::stack_overflow:
        report(Status::stack_overflow, "a thread ran out of stack; raise CU_LIMIT_STACK_SIZE (cudaLimitStackSize)");
        break;
    case Stop::deadlock: report(Status::launch_failed, "its threads wait at barriers that cannot complete"); break;
    case Stop::invalid_access: report(Status::illegal_address, "stopped at an invalid access"); break;
    case Stop::misaligned_access: report(Status::misaligned_address, "stopped at a misaligned access"); break;
    case Stop::fault:
        switch (fault_.kind) {
            using enum system::Fault::Kind;
        case bad_address: return report(Status::illegal_address, format("illegal access to {:#x}", fault_.address));
        case impossible_address: return report(Status::illegal_address, "illegal access to an impossible address");
        case misaligned: return report(Status::misaligned_address, "access to a misaligned address");
        case bad_instruction: return report(Status::launch_failed, "this processor cannot run one of its instructions");
        }
    }
}

}  // namespace zluda::cpu
