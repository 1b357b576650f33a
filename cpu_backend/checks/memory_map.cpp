#include "cpu_backend/checks/memory_map.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/format.h"

namespace zluda::cpu::checks {
namespace {

std::atomic<MemoryMap*> the_map = nullptr;

/// It is not a number as a float of any size.
constexpr uint8_t pattern[4] = {0xb7, 0xff, 0xfb, 0xff};
constexpr size_t max_remembered_frees = 8192;
/// An address further than this from an allocation has probably nothing to do with it.
constexpr uint64_t near_bytes = 1 << 20;

uint8_t& byte_at(uint64_t address) { return *reinterpret_cast<uint8_t*>(address); }

void fill_with_pattern(uint64_t address, uint64_t bytes) {
    const uint64_t end = address + bytes;
    for (; address < end && address % 4; ++address) byte_at(address) = pattern[address % 4];
    for (; address + 4 <= end; address += 4) std::memcpy(&byte_at(address), pattern, 4);
    for (; address < end; ++address) byte_at(address) = pattern[address % 4];
}

template <typename Map>
auto entry_holding(Map& map, uint64_t address) {
    const auto after = map.upper_bound(address);
    if (after == map.begin()) return map.end();
    return address - std::prev(after)->first < std::prev(after)->second.bytes ? std::prev(after) : map.end();
}

template <typename Map>
std::string describe_nearest(const Map& map, uint64_t address) {
    const auto after = map.upper_bound(address);
    const uint64_t ahead = after == map.end() ? UINT64_MAX : after->first - address;
    if (after != map.begin()) {
        const auto& [start, before] = *std::prev(after);
        const uint64_t end = start + before.bytes;
        if (address < end) return format("which runs over the end of an allocation of {} bytes", before.bytes);
        if (address - end < std::min(ahead, near_bytes))
            return format("{} bytes after the end of an allocation of {} bytes", address - end, before.bytes);
    }
    if (ahead < near_bytes) return format("{} bytes before an allocation of {} bytes", ahead, after->second.bytes);
    return "which is in no allocation of device, managed or pinned memory";
}

std::string in_freed(uint64_t offset, uint64_t bytes) {
    return format("{} bytes into an allocation of {} bytes that has been freed", offset, bytes);
}

}  // namespace

MemoryMap* MemoryMap::instance() { return the_map; }

void MemoryMap::start(bool tracks_writes) {
    static auto* const map = new MemoryMap(tracks_writes);
    the_map = map;
}

void MemoryMap::add(uint64_t address, uint64_t bytes, bool is_unwritten) {
    Allocation allocation{bytes};
    if (is_unwritten && tracks_writes_ && bytes > 0) {
        allocation.written = std::make_shared<system::Pages>(bytes);
        fill_with_pattern(address, bytes);
    }
    const std::lock_guard lock(mutex_);
    allocations_.insert_or_assign(address, std::move(allocation));
}

void MemoryMap::remove(uint64_t address) {
    const std::lock_guard lock(mutex_);
    const auto removed = allocations_.extract(address);
    if (!removed) return;
    if (freed_.size() == max_remembered_frees) freed_.pop_back();
    freed_.emplace_front(address, removed.mapped().bytes);
    ++generation_;
}

bool MemoryMap::note_use(uint64_t address, uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto holder = entry_holding(allocations_, address);
    if (holder == allocations_.end()) return false;
    auto& [start, allocation] = *holder;
    auto& parts = allocation.parts;
    if (bytes == 0 || parts.empty()) ++generation_;
    if (bytes == 0) {
        const auto part = parts.find(address);
        return part != parts.end() && std::exchange(part->second.is_live, false);
    }
    bytes = std::min(bytes, start + allocation.bytes - address);
    if (const auto overlapped = entry_holding(parts, address); overlapped != parts.end()) parts.erase(overlapped);
    parts.erase(parts.lower_bound(address), parts.lower_bound(address + bytes));
    parts.emplace(address, Part{bytes});
    if (allocation.written) {
        std::memset(allocation.written->data() + (address - start), 0, bytes);
        fill_with_pattern(address, bytes);
    }
    return true;
}

void MemoryMap::note_written(uint64_t address, uint64_t bytes) {
    if (!tracks_writes_) return;
    const Range range = find(address);
    if (range.written && range.holds(address, bytes)) std::memset(range.written + (address - range.address), 1, bytes);
}

bool MemoryMap::Range::is_unwritten(uint64_t start, uint64_t size) const {
    const auto is_flagged = [this](uint64_t at) { return written[at - address] != 0; };
    for (uint64_t at = start; at < start + size; ++at) {
        if (is_flagged(at)) return false;
    }
    // One byte could match the pattern by chance, so the rest of its word has a say.
    const uint64_t end = std::min((start + size + 3) & ~uint64_t{3}, address + bytes);
    for (uint64_t at = std::max(start & ~uint64_t{3}, address); at < end; ++at) {
        if (!is_flagged(at) && byte_at(at) != pattern[at % 4]) return false;
    }
    return true;
}

MemoryMap::Range MemoryMap::find(uint64_t address) {
    const std::lock_guard lock(mutex_);
    const auto holder = entry_holding(allocations_, address);
    if (holder == allocations_.end()) return {};
    const auto& [start, allocation] = *holder;
    Range range{start, allocation.bytes, nullptr, allocation.written};
    if (!allocation.parts.empty()) {
        const auto part = entry_holding(allocation.parts, address);
        if (part == allocation.parts.end() || !part->second.is_live) return {};
        range.address = part->first;
        range.bytes = part->second.bytes;
    }
    if (range.owner) range.written = range.owner->data() + (range.address - start);
    return range;
}

std::string MemoryMap::describe(uint64_t address) {
    const std::lock_guard lock(mutex_);
    const auto holder = entry_holding(allocations_, address);
    if (holder == allocations_.end()) {
        for (const auto& [start, bytes] : freed_) {
            if (address - start < bytes) return in_freed(address - start, bytes);
        }
    } else if (const auto& parts = holder->second.parts; !parts.empty()) {
        const auto part = entry_holding(parts, address);
        if (part != parts.end() && !part->second.is_live) return in_freed(address - part->first, part->second.bytes);
        return describe_nearest(parts, address);
    }
    return describe_nearest(allocations_, address);
}

}  // namespace zluda::cpu::checks
