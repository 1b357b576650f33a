#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "backend/discovery.h"
#include "cpu_backend/checks/memory_map.h"
#include "cpu_backend/layout.h"
#include "cpu_backend/runtime/arena.h"
#include "cpu_backend/runtime/kernel.h"
#include "cpu_backend/runtime/queue.h"
#include "support/bits.h"
#include "support/hash.h"

namespace zluda::cpu {
namespace {

using backend::Address;
using backend::MemoryKind;

/// These tell the checkers, if they are at work.
Address note_added(Address address, uint64_t bytes, bool is_unwritten = false) {
    if (checks::MemoryMap* map = checks::MemoryMap::instance()) map->add(address, bytes, is_unwritten);
    return address;
}
Address note_removed(Address address) {
    if (checks::MemoryMap* map = checks::MemoryMap::instance()) map->remove(address);
    return address;
}

/// How much of a device's memory is taken.
class Budget {
public:
    explicit Budget(uint64_t total) : total_(total) {}

    void take(uint64_t bytes) {
        uint64_t used = used_;
        do {
            if (bytes > total_ - used) {
                fail(Status::out_of_memory, "{} bytes were asked for, and the CPU device has {} free", bytes,
                     total_ - used);
            }
        } while (!used_.compare_exchange_weak(used, used + bytes));
    }
    void give_back(uint64_t bytes) { used_ -= bytes; }
    backend::MemoryUse use() const { return {total_ - used_, total_}; }

private:
    const uint64_t total_;
    std::atomic<uint64_t> used_ = 0;
};

class PhysicalMemory final : public backend::PhysicalMemory {
public:
    /// Imported memory is charged to its exporter, and has no `budget`.
    PhysicalMemory(system::MemoryFile file, Budget* budget)
        : file_(std::move(file)), bytes_(file_.size()), budget_(budget) {
        if (budget_) budget_->take(bytes_);
    }
    ~PhysicalMemory() override {
        if (budget_) budget_->give_back(bytes_);
    }

    void map(Address address, uint64_t offset, uint64_t bytes) override {
        if (offset > bytes_ || bytes > bytes_ - offset) fail(Status::invalid_value, "the mapping exceeds its memory");
        file_.map(address, offset, bytes, system::Protection::none);
        note_added(address, bytes);
    }
    int export_descriptor() override { return file_.new_descriptor(); }

private:
    system::MemoryFile file_;
    uint64_t bytes_;
    Budget* budget_;
};

class Device final : public backend::Device {
public:
    Device(backend::DeviceInfo info, Options options, std::shared_ptr<Arena> arena)
        : info_(std::move(info)),
          options_(std::move(options)),
          arena_(std::move(arena)),
          budget_(info_.memory_bytes),
          pinned_budget_(system::usable_memory_bytes()),
          pool_(info_.multiprocessors) {}

    const backend::DeviceInfo& info() const override { return info_; }
    backend::MemoryUse memory_use() override { return budget_.use(); }

    Address allocate(uint64_t bytes, MemoryKind kind) override {
        budget_for(kind).take(bytes);
        try {
            return note_added(arena_->allocate(bytes), bytes, kind != MemoryKind::pinned);
        } catch (const Error&) {
            budget_for(kind).give_back(bytes);
            throw;
        }
    }
    void free(Address address, MemoryKind kind) override {
        budget_for(kind).give_back(arena_->free(note_removed(address)));
    }
    void note_use(Address address, uint64_t bytes) override {
        if (checks::MemoryMap* map = checks::MemoryMap::instance()) map->note_use(address, bytes);
    }

    // Kernels reach all of the process's memory as it is.
    Address register_host(void* memory, uint64_t bytes) override {
        return note_added(reinterpret_cast<Address>(memory), bytes);
    }
    void unregister_host(void* memory) override { note_removed(reinterpret_cast<Address>(memory)); }
    bool can_reach(const backend::Device& peer) override { return peer.info().backend == info_.backend; }
    void enable_peer(const backend::Device& peer) override {
        if (!can_reach(peer)) fail(Status::not_supported, "the CPU device cannot reach {}", peer.info().name);
    }

    std::unique_ptr<backend::Queue> create_queue(int priority) override { return make_queue(pool_, priority); }
    std::unique_ptr<backend::Event> create_event(bool) override { return make_event(); }

    backend::Variant variant_for(const backend::LaunchShape& shape, uint32_t, bool specialise) const override {
        if (options_.scalar) return 0;
        const backend::Extent& block = shape.block;
        const uint32_t row = 1U << std::countr_zero(block.x | ptx::warp_size);
        Layout layout{};
        layout.flat = block.y == 1 && block.z == 1;
        layout.whole_warps = std::gcd(block.count(), 2 * ptx::warp_size) / ptx::warp_size;
        if (row >= (layout.flat ? ptx::warp_size : 4)) layout.row = row;
        if (specialise) {
            layout.size[0] = block.x;
            layout.size[1] = block.y;
            layout.depth = block.z;
        }
        return layout.variant();
    }
    std::unique_ptr<backend::Kernel> load(const backend::Code& code, backend::Variant) override {
        return std::make_unique<Kernel>(code, options_);
    }

    std::optional<uint32_t> blocks_per_multiprocessor(uint32_t block_threads, uint64_t shared_bytes) const override {
        return resident_blocks(block_threads, shared_bytes);
    }

    Address reserve(uint64_t bytes, uint64_t alignment, Address preferred) override {
        if (!system::can_share_memory) return backend::Device::reserve(bytes, alignment, preferred);
        alignment = std::max(alignment, backend::virtual_memory_granularity);
        if (preferred && preferred % alignment == 0) {
            const Address address = system::reserve(bytes, preferred);
            if (address == preferred) return address;
            if (address) system::release(address, bytes);
        }
        const Address start = bytes + alignment > bytes ? system::reserve(bytes + alignment) : 0;
        if (!start) fail(Status::out_of_memory, "no room for {} bytes of addresses", bytes);
        const Address address = align_up(start, alignment);
        if (address > start) system::release(start, address - start);
        system::release(address + bytes, start + alignment - address);
        return address;
    }
    void unreserve(Address address, uint64_t bytes) override { system::release(address, bytes); }
    std::unique_ptr<backend::PhysicalMemory> create_physical(uint64_t bytes) override {
        if (bytes > info_.memory_bytes) fail(Status::out_of_memory, "the CPU device has less than {} bytes", bytes);
        return std::make_unique<PhysicalMemory>(system::MemoryFile::create(bytes), &budget_);
    }
    std::unique_ptr<backend::PhysicalMemory> import_physical(int descriptor) override {
        return std::make_unique<PhysicalMemory>(system::MemoryFile::duplicate(descriptor), nullptr);
    }
    void set_access(Address address, uint64_t bytes, backend::Access access) override {
        using enum system::Protection;
        const bool writes = access == backend::Access::read_write;
        system::protect(address, bytes, access == backend::Access::none ? none : writes ? read_write : read);
    }
    void unmap(Address address, uint64_t bytes) override { system::discard(note_removed(address), bytes); }

    SharedHandle export_allocation(Address address) override { return arena_->share(address); }
    Imported import_allocation(const SharedHandle& handle) override {
        const Imported imported = arena_->import(handle);
        note_added(imported.address, imported.bytes);
        return imported;
    }
    void close_import(Address address) override { arena_->free(note_removed(address)); }

private:
    Budget& budget_for(MemoryKind kind) { return kind == MemoryKind::pinned ? pinned_budget_ : budget_; }

    const backend::DeviceInfo info_;
    const Options options_;
    const std::shared_ptr<Arena> arena_;
    Budget budget_, pinned_budget_;
    ThreadPool pool_;
};

}  // namespace

backend::Discovery discover(const Options& options) {
    const uint32_t count = std::max(options.devices, 1U);
    const uint32_t threads = options.threads ? options.threads : system::usable_cores();
    // The program itself needs some of the machine's memory.
    const uint64_t memory = options.memory_bytes ? options.memory_bytes : system::usable_memory_bytes() / 4 * 3;
    const auto arena = std::make_shared<Arena>(std::max(memory, system::usable_memory_bytes()), options.checks.any());
    if (options.checks.any()) checks::MemoryMap::start(options.checks.init);

    backend::Discovery found;
    for (uint32_t index = 0; index < count; ++index) {
        backend::DeviceInfo info{.backend = "cpu", .name = system::processor_name(), .target = target_name(options)};
        const Digest identity = digest_of(format("{} {}", info.name, index));
        std::memcpy(info.uuid.data(), &identity, info.uuid.size());
        info.pci_bus = index + 1;
        info.memory_bytes = memory / count;
        info.multiprocessors = std::max(threads / count, 1U);
        info.shared_bytes_per_block = ptx::max_shared_bytes;
        info.l2_bytes = system::cache_bytes();
        info.clock_khz = clock_khz;
        info.integrated = info.host_reaches_device_memory = true;
        info.has_virtual_memory = info.can_export_memory = system::can_share_memory;
        info.checks_memory = options.checks.memory || options.checks.init;
        found.devices.push_back(std::make_unique<Device>(std::move(info), options, arena));
    }
    return found;
}

}  // namespace zluda::cpu
