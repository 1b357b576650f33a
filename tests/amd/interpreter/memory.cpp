#include "tests/amd/interpreter/memory.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

#include <algorithm>
#include <cstring>
#include <new>

#include "tests/amd/interpreter/processor.h"

namespace amdgpu {
namespace {

constexpr uint64_t guard_bytes = 4096, most_poisoned_bytes = 1 << 20;

std::byte* map(uint64_t bytes, bool is_accessible) {
#ifdef _WIN32
    void* memory = is_accessible ? VirtualAlloc(nullptr, bytes + guard_bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE)
                                 : VirtualAlloc(nullptr, bytes + guard_bytes, MEM_RESERVE, PAGE_NOACCESS);
    if (!memory) throw std::bad_alloc();
#else
    void* memory = mmap(nullptr, bytes + guard_bytes, is_accessible ? PROT_READ | PROT_WRITE : PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
#endif
    return static_cast<std::byte*>(memory);
}

void unmap(void* memory, [[maybe_unused]] uint64_t bytes) {
#ifdef _WIN32
    VirtualFree(memory, 0, MEM_RELEASE);
#else
    munmap(memory, bytes + guard_bytes);
#endif
}

}  // namespace

Region Memory::allocate(uint64_t bytes, Region::Kind kind) {
    std::byte* contents = map(bytes, true);
    std::memset(contents, 0xcd, std::min(bytes, most_poisoned_bytes));
    const bool hidden = kind == Region::Kind::device || kind == Region::Kind::constant;
    const auto address = reinterpret_cast<uint64_t>(hidden ? map(bytes, false) : contents);
    if (kind == Region::Kind::device) used_bytes_ += bytes;
    return regions_[address] = {address, bytes, contents, kind};
}

Region Memory::register_host(void* memory, uint64_t bytes) {
    const uint64_t offset = reinterpret_cast<uint64_t>(memory) % guard_bytes;
    const uint64_t address = reinterpret_cast<uint64_t>(map(offset + bytes, false)) + offset;
    return regions_[address] = {address, bytes, static_cast<std::byte*>(memory), Region::Kind::registered};
}

void Memory::release(uint64_t address) {
    const Region region = regions_.extract(address).mapped();
    const uint64_t offset = address % guard_bytes;
    unmap(reinterpret_cast<void*>(address - offset), offset + region.bytes);
    if (region.kind == Region::Kind::device || region.kind == Region::Kind::constant) {
        unmap(region.contents, region.bytes);
    }
    if (region.kind == Region::Kind::device) used_bytes_ -= region.bytes;
    recent_ = {};
}

const Region* Memory::find(uint64_t address) const {
    auto found = regions_.upper_bound(address);
    if (found == regions_.begin()) return nullptr;
    const Region& region = (--found)->second;
    return address - region.address < region.bytes + guard_bytes ? &region : nullptr;
}

const Region* Memory::find_registered(const void* memory) const {
    for (const auto& [address, region] : regions_) {
        const uint64_t offset = reinterpret_cast<uint64_t>(memory) - reinterpret_cast<uint64_t>(region.contents);
        if (region.kind == Region::Kind::registered && offset < region.bytes) return &region;
    }
    return nullptr;
}

std::byte* Memory::access(uint64_t address, uint64_t bytes, bool writes) {
    if (!recent_.holds(address, bytes)) {
        const Region* region = find(address);
        if (!region || !region->holds(address, bytes)) {
            throw Fault(false, format("{} bytes at {:#x} are out of bounds", bytes, address));
        }
        recent_ = *region;
    }
    if (writes && recent_.kind == Region::Kind::constant) throw Fault(false, format("{:#x} is read-only", address));
    return recent_.contents + (address - recent_.address);
}

}  // namespace amdgpu
