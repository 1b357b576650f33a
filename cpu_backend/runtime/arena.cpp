#include "cpu_backend/runtime/arena.h"

#include <algorithm>
#include <cstring>

#include "support/bits.h"

namespace zluda::cpu {
namespace {

using backend::Address;

constexpr Address preferred_base = 0x7a00'0000'0000;
constexpr uint64_t large_page_bytes = 2 << 20;
/// Each guard costs the process two of its 65,530 mappings.
constexpr size_t max_guarded_allocations = 8192;

constexpr size_t max_spares = 32;
constexpr uint64_t max_spare_bytes = 256 << 20;

struct SharedName {
    uint64_t magic = 0x3175'7063'6164'756c;
    int32_t process = 0, descriptor = 0;
    uint64_t identity = 0, bytes = 0;
};

uint64_t whole_pages(uint64_t bytes) { return align_up(std::max<uint64_t>(bytes, 1), system::page_bytes()); }

}  // namespace

Arena::Arena(uint64_t memory_bytes, bool quarantines)
    : bytes_(align_up(4 * memory_bytes, large_page_bytes) + (uint64_t{16} << 30)), quarantines_(quarantines) {
    // A process may be limited in addresses (ulimit -v).
    while (base_ = system::reserve(bytes_, preferred_base), !base_) {
        bytes_ = align_up(bytes_ / 4, large_page_bytes);
        if (bytes_ < 8 * large_page_bytes) fail(Status::out_of_memory, "no address space is left for device memory");
    }
    // The first allocation has a guard before it too.
    give_back(base_ + large_page_bytes, bytes_ - large_page_bytes);
}

Arena::~Arena() { system::release(base_, bytes_); }

void Arena::remove_gap(Address address, uint64_t bytes) {
    gaps_.erase(address);
    gaps_by_size_.erase({bytes, address});
}

Address Arena::take(uint64_t bytes, uint64_t alignment) {
    const auto fit = gaps_by_size_.lower_bound({bytes + alignment - system::page_bytes(), 0});
    if (fit == gaps_by_size_.end()) fail(Status::out_of_memory, "no room for {} bytes of device memory", bytes);
    const auto [gap_bytes, gap] = *fit;
    remove_gap(gap, gap_bytes);
    const Address address = align_up(gap, alignment);
    give_back(gap, address - gap);
    give_back(address + bytes, gap + gap_bytes - address - bytes);
    return address;
}

void Arena::give_back(Address address, uint64_t bytes) {
    if (bytes == 0) return;
    if (const auto after = gaps_.find(address + bytes); after != gaps_.end()) {
        bytes += after->second;
        remove_gap(after->first, after->second);
    }
    if (auto before = gaps_.lower_bound(address); before != gaps_.begin()) {
        --before;
        if (before->first + before->second == address) {
            address = before->first;
            bytes += before->second;
            remove_gap(before->first, before->second);
        }
    }
    gaps_.emplace(address, bytes);
    gaps_by_size_.emplace(bytes, address);
}

Address Arena::allocate(uint64_t bytes) {
    if (bytes > bytes_) fail(Status::out_of_memory, "no room for {} bytes of device memory", bytes);
    const std::lock_guard lock(mutex_);
    const bool is_large = bytes >= large_page_bytes;
    // Kernels that read a little past their data work on GPUs, whose pages are large. They get one page of grace.
    const uint64_t usable = whole_pages(bytes) + system::page_bytes();
    const uint64_t span = usable + (allocations_.size() < max_guarded_allocations ? system::page_bytes() : 0);
    const auto is_same_size = [&](const auto& spare) { return spare.mapped().span == span; };
    if (const auto spare = std::find_if(spare_.rbegin(), spare_.rend(), is_same_size);
        spare != spare_.rend() && span > usable) {
        spare->mapped().bytes = bytes;
        const Address address = allocations_.insert(std::move(*spare)).position->first;
        spare_.erase(std::next(spare).base());
        spare_bytes_ -= span;
        return address;
    }
    const Address address = take(span, is_large ? large_page_bytes : system::page_bytes());
    try {
        system::protect(address, usable, system::Protection::read_write);
    } catch (const Error&) {
        give_back(address, span);
        throw;
    }
    if (is_large) system::prefer_large_pages(address, usable);
    allocations_.emplace(address, Allocation{bytes, span});
    return address;
}

Arena::Allocation& Arena::allocation_at(Address address) {
    const auto found = allocations_.find(address);
    if (found == allocations_.end()) fail(Status::invalid_value, "{:#x} is not the start of an allocation", address);
    return found->second;
}

uint64_t Arena::free(Address address) {
    const std::lock_guard lock(mutex_);
    const Allocation& allocation = allocation_at(address);
    const uint64_t bytes = allocation.bytes;
    const bool has_guard = allocation.span > whole_pages(bytes) + system::page_bytes();
    if (quarantines_) {
        quarantine(address, allocation.span);
    } else if (has_guard && !allocation.file && !allocation.is_imported && allocation.span <= max_spare_bytes) {
        spare_bytes_ += allocation.span;
        spare_.push_back(allocations_.extract(address));
        drop_spares();
        return bytes;
    } else {
        system::discard(address, allocation.span);
        give_back(address, allocation.span);
    }
    allocations_.erase(address);
    return bytes;
}

void Arena::quarantine(Address address, uint64_t bytes) {
    system::discard(address, bytes);
    quarantined_.emplace_back(address, bytes);
    for (quarantined_bytes_ += bytes; quarantined_.size() > max_guarded_allocations || quarantined_bytes_ > bytes_ / 4;
         quarantined_.pop_front()) {
        give_back(quarantined_.front().first, quarantined_.front().second);
        quarantined_bytes_ -= quarantined_.front().second;
    }
}

void Arena::drop_spares() {
    for (; spare_.size() > max_spares || spare_bytes_ > max_spare_bytes; spare_.erase(spare_.begin())) {
        const Address address = spare_.front().key();
        const uint64_t span = spare_.front().mapped().span;
        system::discard(address, span);
        give_back(address, span);
        spare_bytes_ -= span;
    }
}

backend::Device::SharedHandle Arena::share(Address address) {
    const std::lock_guard lock(mutex_);
    Allocation& allocation = allocation_at(address);
    if (!allocation.file) {
        auto file = system::MemoryFile::create(whole_pages(allocation.bytes));
        file.write({reinterpret_cast<const char*>(address), allocation.bytes});
        file.map(address, 0, whole_pages(allocation.bytes), system::Protection::read_write);
        allocation.file.emplace(std::move(file));
    }
    const SharedName name{.process = system::process_id(),
                          .descriptor = allocation.file->descriptor(),
                          .identity = allocation.file->identity(),
                          .bytes = allocation.bytes};
    backend::Device::SharedHandle handle{};
    std::memcpy(handle.data(), &name, sizeof name);
    return handle;
}

backend::Device::Imported Arena::import(const backend::Device::SharedHandle& handle) {
    SharedName name;
    std::memcpy(static_cast<void*>(&name), handle.data(), sizeof name);
    if (name.magic != SharedName{}.magic) fail(Status::invalid_value, "the handle is not one of the CPU device's");
    const auto file = system::MemoryFile::of_process(name.process, name.descriptor, name.identity);
    if (file.size() != whole_pages(name.bytes)) fail(Status::invalid_value, "the handle does not match its memory");
    const Address address = allocate(name.bytes);
    {
        const std::lock_guard lock(mutex_);
        allocation_at(address).is_imported = true;
    }
    try {
        file.map(address, 0, file.size(), system::Protection::read_write);
    } catch (const Error&) {
        free(address);
        throw;
    }
    return {address, name.bytes};
}

}  // namespace zluda::cpu
