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
constexpr uint64_t shared_margin = 32 << 10;

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
uint32_t threads_of(const Block& block) {
    return block.hidden.block[0] * block.hidden.block[1] * block.hidden.block[2];
}

}  // namespace

Checker::Checker(BlockRunner& runner) : runner_(runner), map_(*MemoryMap::instance()) {
    runner.shortcuts = &shortcuts_;
    always_written_.fill(1);
}

void Checker::begin_launch(const GridLaunch& launch) {
    launch_ = &launch;
    checks_ = launch.kernel->checks();
    shared_variables_.clear();
    const SharedVariable* variable = launch.kernel->shared_variables();
    for (; *variable->name; ++variable) shared_variables_.push_back(*variable);
    shared_variables_.push_back({"", variable->offset, launch.hidden.dynamic_shared_bytes});
    std::ranges::fill(shortcuts_.windows, Window{});
    reported_.clear();
    if (!written_stack_ || written_stack_->size() < runner_.stacks_bytes) written_stack_.emplace(runner_.stacks_bytes);
}

void Checker::begin_block() {
    forget_freed_memory();
    history_.begin_block(shared_variables_.back().offset + shared_variables_.back().bytes);
    if (std::exchange(has_locals_, false)) {
        for (std::vector<Local>& locals : locals_) locals.clear();
    }
    shortcuts_.latest_barrier = nullptr;
    has_shuffled_origins_ = false;
    if (!checks_.sync) return;
    std::fill_n(shortcuts_.last_access, threads_of(runner_), nullptr);
    at_barrier_ = {};
    in_warp_ = {};
    exits_.clear();
}

void Checker::close_windows(uint32_t kind) {
    std::fill_n(shortcuts_.windows + kind, Shortcuts::windows_of_kind, Window{});
}

inline void Checker::forget_freed_memory() {
    const uint64_t generation = map_.generation();
    if (std::exchange(generation_, generation) == generation) [[likely]]
        return;
    close_windows(Shortcuts::other_windows);
    ranges_.clear();
}

Checker::Window Checker::window_on(const Site& site, uint64_t address, uint64_t start, uint64_t bytes, char* written) {
    if (address - start >= bytes || address - start + site.bytes > bytes) return {};
    return {start, start + bytes - 1, written ? written : always_written_.data(), written ? UINT64_MAX : 0};
}

Checker::Window Checker::shared_window(const Site& site, uint64_t address) {
    const uint64_t base = address_of(runner_.shared);
    const auto after = std::ranges::upper_bound(shared_variables_, address - base, {}, &SharedVariable::offset);
    if (after == shared_variables_.begin()) return {};
    return window_on(site, address, base + after[-1].offset, after[-1].bytes);
}

Checker::Window Checker::local_window(uint32_t thread, const Site& site, uint64_t address) {
    for (auto local = locals_[thread].rbegin(); local != locals_[thread].rend(); ++local) {
        if (address - local->address < local->bytes)
            return window_on(site, address, local->address, local->bytes,
                             written_stack_->data() + (local->address - runner_.stacks));
    }
    return read_only_window(site, address);
}

Checker::Window Checker::global_window(const Site& site, uint64_t address) {
    auto known = ranges_.upper_bound(address);
    if (known != ranges_.begin()) --known;
    if (known == ranges_.end() || !known->second.holds(address, 1)) {
        if (const Window window = read_only_window(site, address); window.last) return window;
        const MemoryMap::Range range = map_.find(address);
        if (!range.bytes) return {};
        known = ranges_.insert_or_assign(range.address, range).first;
    }
    return window_on(site, address, known->first, known->second.bytes, known->second.written);
}

/// The kernel's parameters, what the runtime passes, and the tables of the device library.
Checker::Window Checker::read_only_window(const Site& site, uint64_t address) {
    if (site.flags & Site::writes) return {};
    const Kernel& kernel = *launch_->kernel;
    const std::pair<uint64_t, uint64_t> places[] = {{address_of(runner_.parameters), kernel.facts().parameter_bytes},
                                                    {address_of(&runner_.hidden), sizeof runner_.hidden},
                                                    {kernel.image().address(), kernel.image().size()}};
    for (const auto& [start, bytes] : places) {
        if (address - start < bytes) return window_on(site, address, start, bytes);
    }
    return {};
}

const Site* Checker::access(uint32_t thread, const Site& site, uint64_t address, uint64_t value, const Site* origin) {
    if (site.space == space::arguments) {
        shortcuts_.windows[site.window] = read_only_window(site, address);
        if (!shortcuts_.windows[site.window].last) refuse(thread, site, address, site.space);
        return nullptr;
    }
    shortcuts_.last_access[thread] = &site;
    if (site.flags & Site::strong) [[unlikely]] {
        history_.acquire(thread);
        if (site.flags & Site::releases) history_.release(thread);
    }
    unsigned where = site.space;
    if (where == space::generic) {
        const bool is_shared =
            address - address_of(runner_.shared) + shared_margin < max_shared_extent + 2 * shared_margin;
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
    if (Window& open = shortcuts_.windows[site.window]; !open.holds(address, site.bytes)) {
        const Window window = shared_window(site, address);
        if (!window.last) {
            refuse(thread, site, address, space::shared);
            return nullptr;
        }
        // The code of a generic access does not ask the history.
        if (site.space == space::shared || !keeps_history()) open = window;
    }
    if (!keeps_history()) return nullptr;
    const uint64_t offset = address - address_of(runner_.shared);
    const auto* held = reinterpret_cast<const void*>(address);
    const bool keeps_value = (site.flags & Site::has_value) &&
                             (site.bytes == 4 ? !std::memcmp(held, &value, 4) : !std::memcmp(held, &value, site.bytes));
    const SharedHistory::Outcome outcome = history_.access(thread, site, offset, keeps_value, !origin);
    if (outcome.rival.site && checks_.race) report_race(thread, site, offset, outcome.rival);
    if (!outcome.is_unwritten || !(site.flags & Site::reads) || !checks_.init) return nullptr;
    // An atomic operation keeps what it has read.
    if (site.flags & Site::writes) use(thread, site, site);
    return &site;
}

const Site* Checker::access_local(uint32_t thread, const Site& site, uint64_t address, const Site* origin) {
    const Window window = local_window(thread, site, address);
    if (!window.last) refuse(thread, site, address, space::local);
    // A generic pointer may have come from another thread, whose variables are not this one's.
    if (site.space == space::local) shortcuts_.windows[site.window] = window;
    if (!window.mask || !checks_.init) return nullptr;
    char* written = window.written + (address - window.start);
    if (site.flags & Site::writes) {
        std::memset(written, !origin, site.bytes);
        return nullptr;
    }
    return std::any_of(written, written + site.bytes, std::identity{}) ? nullptr : &site;
}

void Checker::access_global(uint32_t thread, const Site& site, uint64_t address, const Site* origin) {
    forget_freed_memory();
    Window& window = shortcuts_.windows[site.window];
    if (!window.holds(address, site.bytes)) window = global_window(site, address);
    if (!window.last) return refuse(thread, site, address, space::global);
    if (origin) use(thread, site, *origin);
    if (!window.mask) return;
    char* written = window.written + (address - window.start);
    if ((site.flags & Site::reads) && !*written) {
        const MemoryMap::Range range{window.start, window.last + 1 - window.start, window.written};
        if (range.is_unwritten(address, site.bytes)) use(thread, site, site);
    }
    if (site.flags & Site::writes) std::memset(written, 1, site.bytes);
}

void Checker::begin_local(uint32_t thread, const Site& site, uint64_t address, uint64_t bytes) {
    // A variable whose place is taken has ended.
    std::erase_if(locals_[thread], [&](const Local& local) {
        const bool overlaps = local.address < address + bytes && address < local.address + local.bytes;
        if (overlaps && (local.address != address || local.bytes != bytes)) close_windows(Shortcuts::local_windows);
        return overlaps;
    });
    locals_[thread].push_back({address, bytes});
    has_locals_ = true;
    if (checks_.init)
        std::memset(written_stack_->data() + (address - runner_.stacks), (site.flags & Site::is_written) != 0, bytes);
}

void Checker::begin_heap(uint64_t address, uint64_t bytes) {
    if (address) map_.note_use(address, std::max<uint64_t>(bytes, 1));
    forget_freed_memory();
}

void Checker::end_heap(uint32_t thread, const Site& site, uint64_t address) {
    if (!address) return;
    const bool is_in_heap = address - runner_.hidden.heap < runner_.hidden.heap_bytes;
    if (is_in_heap && map_.note_use(address, 0)) return forget_freed_memory();
    if (!checks_.memory) return;
    report(thread, site, "invalid free",
           format(" of {:#x}, which malloc did not give or which has been freed", address));
    runner_.stop(BlockRunner::Stop::invalid_access);
}

void Checker::fence(uint32_t thread) { history_.release(thread); }

void Checker::approach_barrier(uint32_t thread, const Site& site, uint32_t number, uint32_t threads) {
    shortcuts_.latest_barrier = &site;
    if (!checks_.sync || !(site.flags & Site::aligned)) return;
    if (!launch_->kernel->descriptor().suspends) number = 0;
    Presence& first = threads ? in_warp_[thread / warp_size] : at_barrier_[number % at_barrier_.size()];
    if (!first.site) first = {thread, &site};
    if (first.site == &site || !is_new(site, first.site)) return;
    report(thread, site, "divergent barrier",
           format(": {} waits at another one, at {}", thread_name(first.thread), first.site->place));
}

void Checker::end_round() {
    // Those that wait have no last access.
    for (uint32_t thread = 0, count = checks_.sync ? threads_of(runner_) : 0; thread < count; ++thread) {
        if (shortcuts_.last_access[thread]) exit(thread);
    }
    release_barrier(0, ~0U, ~0U);
}

void Checker::approach_meeting(uint32_t thread, const Site& site, uint32_t members, uint32_t source,
                               const Site* origin) {
    last_meeting_[thread] = {&site, origin, source % warp_size};
    shortcuts_.shuffled_origin[thread] = nullptr;
    has_shuffled_origins_ |= origin != nullptr;
    if (!checks_.sync || (members >> thread % warp_size & 1) || !is_new(site, nullptr)) return;
    report(thread, site, "invalid mask",
           format(" {:#010x} in a warp's operation: it lacks the calling lane, {}", members, thread % warp_size));
}

void Checker::meet(uint32_t warp, uint32_t lanes, uint32_t live) {
    if (checks_.race) history_.meet_in_warp(warp, lanes, lanes == live);
    for (uint32_t lane = 0, first = warp * warp_size; has_shuffled_origins_ && lane < warp_size; ++lane) {
        const uint32_t source = last_meeting_[first + lane].source;
        if (lanes >> lane & lanes >> source & 1)
            shortcuts_.shuffled_origin[first + lane] = last_meeting_[first + source].origin;
    }
}

void Checker::arrive(uint32_t barrier, uint32_t warp) {
    in_warp_[warp] = {};
    history_.arrive(barrier, warp);
}

void Checker::release_barrier(uint32_t barrier, uint32_t waiting, uint32_t live) {
    history_.release_barrier(barrier, waiting, live);
    shortcuts_.latest_barrier = nullptr;
    ++shortcuts_.releases;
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
    const Site* site = last_meeting_[thread].site;
    if (!checks_.sync || !site || !is_new(*site, site)) return;
    report(thread, *site, "divergent warp",
           absent ? format(": the lanes {:#010x} of its mask never come", absent) : ": its lanes give different masks");
}

void Checker::exit(uint32_t thread) {
    const Site* last = std::exchange(shortcuts_.last_access[thread], nullptr);
    if (checks_.sync && last && std::ranges::count(exits_, last, &Presence::site) == 0)
        exits_.push_back({thread, last});
}

namespace {

using Number = uint64_t;

const Site* site_at(Number address) { return reinterpret_cast<const Site*>(address); }

/// If a later word fails, it does no harm that the earlier ones are recorded twice.
template <auto record>
Number each_word(BlockRunner& runner, uint32_t thread, const Site& site, uint32_t offset) {
    SharedHistory& history = runner.checker()->history();
    if (site.bytes == 4) return (history.*record)(thread, site, offset / 4);
    for (const uint32_t end = offset + site.bytes; offset < end; offset += 4) {
        if (!(history.*record)(thread, site, offset / 4)) return 0;
    }
    return 1;
}

#define SERVICE(name, ...)                                                            \
    ZLUDA_KERNEL_ABI auto name(BlockRunner* runner, [[maybe_unused]] uint32_t thread, \
                               [[maybe_unused]] const Site* site __VA_OPT__(, ) __VA_ARGS__)
SERVICE(on_access, Number address, Number value, Number origin) {
    return runner->checker()->access(thread, *site, address, value, site_at(origin));
}
SERVICE(on_read_words, Number offset) {
    return each_word<&SharedHistory::read_quickly>(*runner, thread, *site, offset);
}
SERVICE(on_write_words, Number offset) {
    return each_word<&SharedHistory::write_quickly>(*runner, thread, *site, offset);
}
SERVICE(on_use, Number origin) { runner->checker()->use(thread, *site, *site_at(origin)); }
SERVICE(on_local, Number address, Number bytes) { runner->checker()->begin_local(thread, *site, address, bytes); }
SERVICE(on_heap, Number address, Number bytes) { runner->checker()->begin_heap(address, bytes); }
SERVICE(on_free, Number address) { runner->checker()->end_heap(thread, *site, address); }
SERVICE(on_fence) { runner->checker()->fence(thread); }
SERVICE(on_barrier, Number number, Number count) { runner->checker()->approach_barrier(thread, *site, number, count); }
SERVICE(on_released) { runner->checker()->end_round(); }
SERVICE(on_meeting, Number members, Number source, Number origin) {
    runner->checker()->approach_meeting(thread, *site, members, source, site_at(origin));
}
#undef SERVICE

}  // namespace

void* find_service(std::string_view name) {
#define FIND(word) \
    if (name == service::word) return reinterpret_cast<void*>(on_##word)
    FIND(access);
    FIND(read_words);
    FIND(write_words);
    FIND(use);
    FIND(local);
    FIND(heap);
    FIND(free);
    FIND(fence);
    FIND(barrier);
    FIND(released);
    FIND(meeting);
#undef FIND
    return nullptr;
}

}  // namespace zluda::cpu::checks
