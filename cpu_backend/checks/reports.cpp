// The words of the checker's findings.
#include <cxxabi.h>

#include <algorithm>

#include "cpu_backend/checks/checker.h"
#include "cpu_backend/runtime/block_runner.h"
#include "cpu_backend/runtime/grid.h"
#include "ptx/lower/primitives.h"
#include "support/findings.h"

namespace zluda::cpu::checks {
namespace {

namespace space = ptx::space;

std::string readable_name(const std::string& name) {
    if (!name.starts_with("_Z")) return name;
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return plain ? plain.get() : name;
}

const char* action_of(const Site& site) {
    return !(site.flags & Site::writes) ? "read" : site.flags & Site::reads ? "atomic update" : "write";
}

}  // namespace

std::string Checker::thread_name(uint32_t thread) const {
    const auto& id = runner_.thread_id;
    return format("thread ({}, {}, {})", id[0][thread], id[1][thread], id[2][thread]);
}

std::string Checker::place_in_shared(int64_t offset) const {
    const auto distance = [&](const SharedVariable& variable) {
        // Overruns are commoner than underruns.
        return std::max({4 * (variable.offset - offset), offset - variable.offset - variable.bytes, int64_t{0}});
    };
    const bool has_dynamic = launch_->kernel->facts().uses_dynamic_shared || shared_variables_.size() == 1;
    const SharedVariable& nearest =
        *std::ranges::min_element(shared_variables_.begin(), shared_variables_.end() - !has_dynamic, {}, distance);
    return format("at offset {} of {}, which has {} bytes", offset - nearest.offset,
                  *nearest.name ? readable_name(nearest.name) : "the dynamic part", nearest.bytes);
}

void Checker::report(uint32_t thread, const Site& site, std::string_view kind, const std::string& details) const {
    const std::string& kernel = launch_->kernel->name();
    report_finding(format("{} {} {}", kind, kernel, site.place),
                   format("{}{}\n    at {}\n    in kernel {}, block ({}, {}, {}), {}", kind, details, site.place,
                          readable_name(kernel), runner_.id[0], runner_.id[1], runner_.id[2], thread_name(thread)));
}

void Checker::report_race(uint32_t thread, const Site& site, uint64_t offset, const SharedHistory::Access& rival) {
    if (!is_new(site, rival.site)) return;
    report(thread, site, "race",
           format(" on shared memory {}: nothing orders this {} and the {} by {} at {}", place_in_shared(offset),
                  action_of(site), action_of(*rival.site), thread_name(rival.thread), rival.site->place));
}

void Checker::use(uint32_t thread, const Site& site, const Site& origin) {
    if (!is_new(origin, nullptr)) return;
    report(thread, origin, "read of unwritten memory",
           format(", {} bytes{}", origin.bytes,
                  &site == &origin ? "" : format(", whose value is used at {}", site.place)));
}

void Checker::refuse(uint32_t thread, const Site& site, uint64_t address, unsigned where) {
    if (!checks_.memory) return;
    const auto offset_in = [&](const void* start) {
        return static_cast<int64_t>(address - reinterpret_cast<uint64_t>(start));
    };
    const bool is_misaligned = address % site.alignment != 0 && where != space::arguments;
    std::string place;
    if (where == space::shared) {
        place = "shared memory " + place_in_shared(offset_in(runner_.shared));
    } else if (where == space::arguments) {
        place = format("the parameters at offset {}, of the kernel's {} bytes", offset_in(runner_.parameters),
                       launch_->kernel->facts().parameter_bytes);
    } else if (is_misaligned) {
        place = format("{} memory at {:#x}", where == space::local ? "local" : "global", address);
    } else if (where == space::local) {
        place = format("local memory at {:#x}, outside the thread's variables", address);
    } else {
        place = format("global memory at {:#x}, {}", address, map_.describe(address));
    }
    report(thread, site, is_misaligned ? "misaligned" : "out-of-bounds",
           format(" {} of {} bytes in {}", action_of(site), site.bytes, place));
    runner_.stop(is_misaligned ? BlockRunner::Stop::misaligned_access : BlockRunner::Stop::invalid_access);
}

}  // namespace zluda::cpu::checks
