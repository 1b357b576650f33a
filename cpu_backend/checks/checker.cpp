#include "cpu_backend/checks/checker.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu_backend/runtime/block_runner.h"
#include "cpu_backend/runtime/grid.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu::checks {
namespace {

namespace space = ptx::space;
using ptx::warp_size;

/// A generic address this close to shared memory was meant for it.
constexpr uint64_t shared_margin = 64 << 10;

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

bool lies_in(uint64_t address, const Site& site, uint64_t start, uint64_t bytes) {
    return address - start < bytes && address - start + site.bytes <= bytes;
}

void set_flags(char* flags, uint32_t count, bool value) {
    if (count == 4) {
        std::memset(flags, value, 4);
    } else {
        std::memset(flags, value, count);
    }
}

}  // namespace

void Checker::begin_launch(const GridLaunch& launch) {
    launch_ = &launch;
    checks_ = launch.kernel->checks();
    shared_bytes_ = uint64_t{launch.kernel->facts().static_shared_bytes} + launch.hidden.dynamic_shared_bytes;
    reported_.clear();
    if (!written_stack_ || written_stack_->size() < runner_.stacks_bytes) written_stack_.emplace(runner_.stacks_bytes);
}

void Checker::begin_block() {
    history_.begin_block(shared_bytes_);
    if (std::exchange(has_locals_, false)) {
        for (std::vector<Local>& locals : locals_) locals.clear();
    }
    if (!checks_.sync || !launch_->kernel->descriptor().suspends) return;
    last_access_ = {};
    at_barrier_ = {};
    in_warp_ = {};
    exits_.clear();
}

[[gnu::always_inline]] inline bool Checker::accept_quickly(uint32_t thread, const Site& site, uint64_t address) {
    if ((site.flags & Site::strong) || (address & (site.alignment - 1))) return false;
    if (site.space == space::global) {
        const MemoryMap::Range& range = range_of(site);
        if (map_.generation() != generation_ || !range.holds(address, site.bytes)) return false;
        if (range.written) {
            const char* written = range.written + (address - range.address);
            if (!*written ||
                ((site.flags & Site::writes) && (site.bytes != 4 || std::memcmp(written, "\1\1\1\1", 4) != 0)))
                return false;
        }
    } else if (site.space == space::shared) {
        if (!lies_in(address, site, address_of(runner_.shared), shared_bytes_)) return false;
        const bool is_recorded = !(checks_.race || checks_.init) ||
                                 history_.read_quickly(thread, site, address - address_of(runner_.shared));
        if (!is_recorded) return false;
    } else {
        return false;
    }
    last_access_[thread] = &site;
    return true;
}

[[gnu::noinline]] const Site* Checker::access(uint32_t thread, const Site& site, uint64_t address, uint64_t value,
                                              const Site* origin) {
    if (site.space == space::arguments) {
        if (!is_read_only_data(site, address)) refuse(thread, site, address, site.space);
        return nullptr;
    }
    last_access_[thread] = &site;
    if (site.flags & Site::strong) [[unlikely]] {
        history_.acquire(thread);
        if (site.flags & Site::releases) history_.release(thread);
    }
    unsigned where = site.space;
    if (where == space::generic) {
        const bool is_shared =
            address - address_of(runner_.shared) + shared_margin < ptx::max_shared_bytes + 2 * shared_margin;
        where = is_shared                                         ? space::shared
                : address - runner_.stacks < runner_.stacks_bytes ? space::local
                                                                  : space::global;
    }
    if (address & (site.alignment - 1)) refuse(thread, site, address, where);
    if (where == space::shared) return access_shared(thread, site, address, value, origin);
    if (where == space::local) return access_local(thread, site, address, origin);
    access_global(thread, site, address, origin);
    return nullptr;
}

inline const Site* Checker::access_shared(uint32_t thread, const Site& site, uint64_t address, uint64_t value,
                                          const Site* origin) {
    if (!lies_in(address, site, address_of(runner_.shared), shared_bytes_)) {
        refuse(thread, site, address, space::shared);
        return nullptr;
    }
    if (!checks_.race && !checks_.init) return nullptr;
    const uint64_t offset = address - address_of(runner_.shared);
    const auto* held = reinterpret_cast<const void*>(address);
    const bool keeps_value = (site.flags & Site::has_value) &&
                             (site.bytes == 4 ? !std::memcmp(held, &value, 4) : !std::memcmp(held, &value, site.bytes));
    const SharedHistory::Outcome outcome = history_.access(thread, site, offset, keeps_value, !origin);
    if (outcome.rival.site && checks_.race) report_race(thread, site, offset, outcome.rival);
    if (!outcome.is_unwritten || !(site.flags & Site::reads)) return nullptr;
    // An atomic operation keeps what it has read.
    if ((site.flags & Site::writes) && checks_.init) use(thread, site, site);
    return &site;
}

const Site* Checker::access_local(uint32_t thread, const Site& site, uint64_t address, const Site* origin) {
    const auto holds = [&](const Local& local) { return lies_in(address, site, local.address, local.bytes); };
    if (std::none_of(locals_[thread].rbegin(), locals_[thread].rend(), holds)) {
        if (!is_read_only_data(site, address)) refuse(thread, site, address, space::local);
        return nullptr;
    }
    char* written = written_stack_->data() + (address - runner_.stacks);
    if (site.flags & Site::writes) {
        set_flags(written, site.bytes, !origin);
        return nullptr;
    }
    return std::any_of(written, written + site.bytes, std::identity{}) ? nullptr : &site;
}

inline void Checker::access_global(uint32_t thread, const Site& site, uint64_t address, const Site* origin) {
    if (const uint64_t generation = map_.generation(); generation != generation_) [[unlikely]] {
        generation_ = generation;
        ranges_ = {};
    }
    MemoryMap::Range& range = range_of(site);
    if (!range.holds(address, site.bytes)) [[unlikely]] {
        if (is_read_only_data(site, address)) return;
        range = map_.find(address);
        if (!range.holds(address, site.bytes)) return refuse(thread, site, address, space::global);
    }
    if (origin) use(thread, site, *origin);
    if (!range.written) return;
    char* written = range.written + (address - range.address);
    if ((site.flags & Site::reads) && !*written && range.is_unwritten(address, site.bytes)) use(thread, site, site);
    if (site.flags & Site::writes) set_flags(written, site.bytes, true);
}

/// The kernel's parameters, what the runtime passes, and the tables of the device library.
bool Checker::is_read_only_data(const Site& site, uint64_t address) const {
    const Kernel& kernel = *launch_->kernel;
    return !(site.flags & Site::writes) &&
           (lies_in(address, site, address_of(runner_.parameters), kernel.facts().parameter_bytes) ||
            lies_in(address, site, address_of(&runner_.hidden), sizeof runner_.hidden) ||
            lies_in(address, site, kernel.image().address(), kernel.image().size()));
}

void Checker::begin_local(uint32_t thread, const Site& site, uint64_t address, uint64_t bytes) {
    // A variable whose place is taken has ended.
    std::erase_if(locals_[thread], [&](const Local& local) {
        return local.address < address + bytes && address < local.address + local.bytes;
    });
    locals_[thread].push_back({address, bytes});
    has_locals_ = true;
    std::memset(written_stack_->data() + (address - runner_.stacks), (site.flags & Site::is_written) != 0, bytes);
}

void Checker::begin_heap(uint64_t address, uint64_t bytes) {
    if (address) map_.note_use(address, std::max<uint64_t>(bytes, 1));
}

void Checker::end_heap(uint32_t thread, const Site& site, uint64_t address) {
    if (!address) return;
    const bool is_in_heap = address - runner_.hidden.heap < runner_.hidden.heap_bytes;
    if ((is_in_heap && map_.note_use(address, 0)) || !checks_.memory) return;
    report(thread, site, "invalid free",
           format(" of {:#x}, which malloc did not give or which has been freed", address));
    runner_.stop(BlockRunner::Stop::invalid_access);
}

void Checker::fence(uint32_t thread) { history_.release(thread); }

void Checker::approach_barrier(uint32_t thread, const Site& site, uint32_t number, uint32_t threads) {
    if (!checks_.sync || !(site.flags & Site::aligned)) return;
    Presence& first = threads ? in_warp_[thread / warp_size] : at_barrier_[number % at_barrier_.size()];
    if (!first.site) first = {thread, &site};
    if (first.site == &site || !is_new(site, first.site)) return;
    report(thread, site, "divergent barrier",
           format(": {} waits at another one, at {}", thread_name(first.thread), first.site->place));
}

void Checker::approach_meeting(uint32_t thread, const Site& site, uint32_t members) {
    last_meeting_[thread] = &site;
    if (!checks_.sync || (members >> thread % warp_size & 1) || !is_new(site, nullptr)) return;
    report(thread, site, "invalid mask",
           format(" {:#010x} in a warp's operation: it lacks the calling lane, {}", members, thread % warp_size));
}

void Checker::meet(uint32_t warp, uint32_t lanes, uint32_t live) {
    if (checks_.race) history_.meet_in_warp(warp, lanes, lanes == live);
}

void Checker::arrive(uint32_t barrier, uint32_t warp) {
    in_warp_[warp] = {};
    history_.arrive(barrier, warp);
}

void Checker::release_barrier(uint32_t barrier, uint32_t waiting, uint32_t live) {
    history_.release_barrier(barrier, waiting, live);
    const Presence first = std::exchange(at_barrier_[barrier], {});
    if (!first.site) return;
    // A thread may leave a kernel early. One that goes round a barrier, to the code that follows it, has diverged.
    for (const auto& [thread, last] : exits_) {
        if (first.site->first < last->first || first.site->first >= last->end || !is_new(*first.site, last)) continue;
        report(first.thread, *first.site, "divergent barrier",
               format(": {} has gone past it, to {}", thread_name(thread), last->place));
    }
}

void Checker::strand(uint32_t thread, uint32_t absent) {
    const Site* site = last_meeting_[thread];
    if (!checks_.sync || !site || !is_new(*site, site)) return;
    report(thread, *site, "divergent warp",
           absent ? format(": the lanes {:#010x} of its mask never come", absent) : ": its lanes give different masks");
}

void Checker::exit(uint32_t thread) {
    const Site* last = last_access_[thread];
    if (checks_.sync && last && std::ranges::count(exits_, last, &Presence::site) == 0)
        exits_.push_back({thread, last});
}

namespace {

using Number = uint64_t;

const Site* site_at(Number address) { return reinterpret_cast<const Site*>(address); }

#define SERVICE(name, ...)                                                            \
    ZLUDA_KERNEL_ABI auto name(BlockRunner* runner, [[maybe_unused]] uint32_t thread, \
                               [[maybe_unused]] const Site* site __VA_OPT__(, ) __VA_ARGS__)
SERVICE(on_access, Number address, Number value, Number origin) {
    if (!origin && runner->checker()->accept_quickly(thread, *site, address)) return site_at(0);
    return runner->checker()->access(thread, *site, address, value, site_at(origin));
}
SERVICE(on_use, Number origin) { runner->checker()->use(thread, *site, *site_at(origin)); }
SERVICE(on_local, Number address, Number bytes) { runner->checker()->begin_local(thread, *site, address, bytes); }
SERVICE(on_heap, Number address, Number bytes) { runner->checker()->begin_heap(address, bytes); }
SERVICE(on_free, Number address) { runner->checker()->end_heap(thread, *site, address); }
SERVICE(on_fence) { runner->checker()->fence(thread); }
SERVICE(on_barrier, Number number, Number count) { runner->checker()->approach_barrier(thread, *site, number, count); }
SERVICE(on_meeting, Number members) { runner->checker()->approach_meeting(thread, *site, members); }
#undef SERVICE

}  // namespace

void* find_service(std::string_view name) {
#define FIND(word) \
    if (name == service::word) return reinterpret_cast<void*>(on_##word)
    FIND(access);
    FIND(use);
    FIND(local);
    FIND(heap);
    FIND(free);
    FIND(fence);
    FIND(barrier);
    FIND(meeting);
#undef FIND
    return nullptr;
}

}  // namespace zluda::cpu::checks
