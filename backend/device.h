// The device interface: all that the driver needs from hardware. Every call is thread-safe and throws Error.
// Host and device share one address space, though not every address is reachable from both.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backend/compile.h"

namespace zluda::backend {

using Address = uint64_t;

struct Extent {
    uint32_t x = 1, y = 1, z = 1;

    uint64_t count() const { return uint64_t{x} * y * z; }
    bool operator==(const Extent&) const = default;
};

struct DeviceInfo {
    std::string backend;  ///< "cpu", "hip" or "ze"
    std::string name;
    TargetName target;
    /// Set if the vendor's driver compiles our code further. It names all that the result depends on.
    std::string native_code_key;
    std::array<uint8_t, 16> uuid{};
    uint32_t pci_domain = 0, pci_bus = 0, pci_device = 0;
    uint64_t memory_bytes = 0;
    uint32_t multiprocessors = 1;
    uint32_t threads_per_multiprocessor = 2048;
    uint32_t shared_bytes_per_block = 0;  ///< in hardware; every device accepts ptx::max_shared_bytes
    uint32_t l2_bytes = 0;
    uint32_t clock_khz = 0, memory_clock_khz = 0, memory_bus_bits = 0;  ///< 0 if unknown
    bool integrated = false;
    bool host_reaches_device_memory = false;
    bool has_virtual_memory = false;  ///< reserve, create_physical and import_physical work
    bool can_export_memory = false;   ///< export_allocation works
    bool checks_memory = false;       ///< it wants `note_use`, and takes pageable memory for a bug
};

enum class MemoryKind : uint8_t { device, pinned, managed };
enum class Access : uint8_t { none, read, read_write };

struct LaunchShape {
    Extent grid, block;
    uint32_t dynamic_shared_bytes = 0;
    bool cooperative = false;     ///< all blocks run at once; the driver has checked Kernel::blocks_per_multiprocessor
    uint32_t stack_bytes = 1024;  ///< per thread, for recursion and alloca
};

class Kernel {
public:
    virtual ~Kernel() = default;
    /// How many blocks of this size one multiprocessor really runs at once.
    virtual uint32_t blocks_per_multiprocessor(uint32_t block_threads, uint32_t dynamic_shared_bytes) const = 0;
    /// What the vendor's driver made of the code, to be cached as Code::native. Empty if it came from there.
    virtual std::string native_code() const { return {}; }
};

/// The queue copies all of it before `launch` returns. The kernel stays loaded until the launch is over.
struct Launch {
    const Kernel* kernel = nullptr;
    LaunchShape shape;
    ptx::HiddenArguments hidden{};  ///< the driver fills in its part
    std::span<const std::byte> parameters;
};

/// `rows` runs of `row_bytes`. Either side may be any memory; pageable memory must stay valid until the copy is over.
struct Copy {
    Address destination = 0, source = 0;
    uint64_t row_bytes = 0;
    uint64_t rows = 1, destination_pitch = 0, source_pitch = 0;
};

struct Fill {
    Address destination = 0;
    uint32_t value = 0;
    uint32_t element_bytes = 1;  ///< 1, 2 or 4
    uint64_t row_elements = 0;
    uint64_t rows = 1, pitch = 0;
};

/// A point in a queue. It may be signalled again; a wait refers to the latest signal that was queued before it, and one
/// that was never signalled counts as reached. It may be destroyed while queues still refer to it.
class Event {
public:
    virtual ~Event() = default;
    virtual bool is_reached() = 0;
    virtual void synchronize() = 0;
    /// Both are reached, timed and of one device.
    virtual double milliseconds_since(Event& start) = 0;
};

/// Runs work in order, asynchronously. Destroying it waits for its work. After a kernel's fault, the queue's later
/// copies, fills and launches are dropped while events and host calls go on, and `synchronize` and `is_idle` (of the
/// queue and of the events that it signals) throw the fault, with the kernel's name.
class Queue {
public:
    virtual ~Queue() = default;
    virtual void copy(const Copy& copy) = 0;
    virtual void fill(const Fill& fill) = 0;
    virtual void launch(const Launch& launch) = 0;
    virtual void signal(Event& event) = 0;
    /// For an event of any device of the same back end.
    virtual void wait(Event& event) = 0;
    /// Later work waits for it. It may block, but must not call the device.
    virtual void call_host(void (*function)(void*), void* argument) = 0;
    virtual bool is_idle() = 0;
    virtual void synchronize() = 0;
    /// What tuned libraries need of the queue: see backend/native.h.
    virtual void* native_handle() { return nullptr; }
};

/// Memory without an address. Mappings outlive it.
class PhysicalMemory {
public:
    virtual ~PhysicalMemory() = default;
    virtual void map(Address address, uint64_t offset, uint64_t bytes) = 0;  ///< with Access::none
    /// A new descriptor, which the caller owns.
    virtual int export_descriptor() = 0;
};

struct MemoryUse {
    uint64_t free_bytes, total_bytes;
};

/// The granularity of reservations and physical memory.
inline constexpr uint64_t virtual_memory_granularity = uint64_t{2} << 20;

class Device {
public:
    virtual ~Device() = default;
    virtual const DeviceInfo& info() const = 0;
    virtual MemoryUse memory_use() = 0;

    /// Aligned to 512 bytes at least. `free` does not wait for work that uses the memory.
    virtual Address allocate(uint64_t bytes, MemoryKind kind) = 0;
    virtual void free(Address address, MemoryKind kind) = 0;
    /// For a device that `checks_memory`: the program has this part of an allocation, which it has not written, or with
    /// 0 bytes no longer has it. What lies between such parts is out of bounds. A queue's host function may call it.
    virtual void note_use(Address, uint64_t /*bytes*/) {}
    /// Returns the address at which kernels reach the memory.
    virtual Address register_host(void* memory, uint64_t bytes) = 0;
    virtual void unregister_host(void* memory) = 0;
    virtual bool can_reach(const Device& peer) = 0;
    virtual void enable_peer(const Device& peer) = 0;

    /// A lower `priority` runs sooner; 0 is the default and the lowest.
    virtual std::unique_ptr<Queue> create_queue(int priority) = 0;
    virtual std::unique_ptr<Event> create_event(bool timed) = 0;

    /// The form of a kernel that this launch needs. With `specialise`, the driver offers to pay for a compilation that
    /// only suits this block shape, which it does for kernels that have proved busy.
    virtual Variant variant_for(const LaunchShape& shape, uint32_t static_shared_bytes, bool specialise) const = 0;
    /// `code` holds one kernel, compiled for `info().target` in `variant`.
    virtual std::unique_ptr<Kernel> load(const Code& code, Variant variant) = 0;

    /// Kernel::blocks_per_multiprocessor, where it is known without compiling the kernel.
    virtual std::optional<uint32_t> blocks_per_multiprocessor(uint32_t /*block_threads*/,
                                                              uint64_t /*shared_bytes*/) const {
        return std::nullopt;
    }

    // These throw Status::not_supported unless DeviceInfo announces them.
    virtual Address reserve(uint64_t bytes, uint64_t alignment, Address preferred);
    virtual void unreserve(Address address, uint64_t bytes);
    virtual std::unique_ptr<PhysicalMemory> create_physical(uint64_t bytes);
    virtual std::unique_ptr<PhysicalMemory> import_physical(int descriptor);
    virtual void set_access(Address address, uint64_t bytes, Access access);
    virtual void unmap(Address address, uint64_t bytes);
    /// Bytes that name an idle allocation to the user's other processes, for as long as it lives.
    using SharedHandle = std::array<std::byte, 64>;
    virtual SharedHandle export_allocation(Address address);
    struct Imported {
        Address address;
        uint64_t bytes;
    };
    virtual Imported import_allocation(const SharedHandle& handle);
    virtual void close_import(Address address);
};

}  // namespace zluda::backend
