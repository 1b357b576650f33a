#include "hip_backend/runtime/device.h"

#include <algorithm>
#include <cstring>

#include "hip_backend/runtime/queue.h"

namespace zluda::hip {
namespace {

using backend::Address;
using backend::MemoryKind;

backend::DeviceInfo info_of(const ::hip::DeviceProperties& properties, backend::TargetName target) {
    backend::DeviceInfo info{.backend = "hip", .target = std::move(target)};
    info.name.assign(properties.name, strnlen(properties.name, sizeof properties.name));
    // Without libdrm's list of names, HIP gives none.
    if (info.name.empty()) info.name = "AMD " + info.target.processor;
    std::ranges::copy(properties.uuid, info.uuid.begin());
    info.pci_domain = properties.pci_domain;
    info.pci_bus = properties.pci_bus;
    info.pci_device = properties.pci_device;
    info.memory_bytes = properties.memory_bytes;
    info.multiprocessors = properties.multiprocessors;
    info.threads_per_multiprocessor = properties.threads_per_multiprocessor;
    info.shared_bytes_per_block = lds_shared_bytes;
    info.l2_bytes = properties.l2_bytes;
    info.clock_khz = properties.clock_khz;
    info.memory_clock_khz = properties.memory_clock_khz;
    info.memory_bus_bits = properties.memory_bus_bits;
    info.integrated = properties.integrated;
    return info;
}

class Device final : public backend::Device {
public:
    Device(Gpu gpu, backend::DeviceInfo info) : gpu_(gpu), info_(std::move(info)) {}

    const backend::DeviceInfo& info() const override { return info_; }

    backend::MemoryUse memory_use() override {
        size_t free_bytes = 0, total_bytes = 0;
        check(gpu_.use()->hipMemGetInfo(&free_bytes, &total_bytes), "measuring memory");
        return {free_bytes, total_bytes};
    }

    Address allocate(uint64_t bytes, MemoryKind kind) override {
        constexpr unsigned pinned = ::hip::host_portable | ::hip::host_mapped | ::hip::host_coherent;
        const CurrentDevice api = gpu_.use();
        void* memory = nullptr;
        const size_t size = std::max<uint64_t>(bytes, 1);
        const Result result = kind == MemoryKind::device   ? api->hipMalloc(&memory, size)
                              : kind == MemoryKind::pinned ? api->hipHostMalloc(&memory, size, pinned)
                                                           : api->hipMallocManaged(&memory, size, ::hip::attach_global);
        if (result != Result::success) check(result, format("allocating {} bytes", bytes));
        return reinterpret_cast<Address>(memory);
    }

    void free(Address address, MemoryKind kind) override {
        const CurrentDevice api = gpu_.use();
        check((kind == MemoryKind::pinned ? api->hipHostFree : api->hipFree)(reinterpret_cast<void*>(address)),
              "freeing memory");
    }

    Address register_host(void* memory, uint64_t bytes) override {
        const CurrentDevice api = gpu_.use();
        check(api->hipHostRegister(memory, bytes, ::hip::host_portable | ::hip::host_mapped),
              "registering host memory");
        void* address = nullptr;
        const Result result = api->hipHostGetDevicePointer(&address, memory, 0);
        if (result != Result::success) api->hipHostUnregister(memory);
        check(result, "mapping host memory");
        return reinterpret_cast<Address>(address);
    }

    void unregister_host(void* memory) override {
        check(gpu_.use()->hipHostUnregister(memory), "unregistering host memory");
    }

    bool can_reach(const backend::Device& peer) override {
        int can = 0;
        check(gpu_.api.hipDeviceCanAccessPeer(&can, gpu_.ordinal, ordinal_of(peer)), "asking about a peer");
        return can;
    }

    void enable_peer(const backend::Device& peer) override {
        const Result result = gpu_.use()->hipDeviceEnablePeerAccess(ordinal_of(peer), 0);
        if (result != Result::peer_access_already_enabled) check(result, "enabling access to a peer");
    }

    std::unique_ptr<backend::Queue> create_queue(int priority) override {
        return hip::create_queue(gpu_, priority, info_, stack_size_);
    }
    std::unique_ptr<backend::Event> create_event(bool timed) override { return hip::create_event(gpu_, timed); }

    backend::Variant variant_for(const backend::LaunchShape& shape, uint32_t static_shared_bytes,
                                 bool specialise) const override {
        Form form;
        form.spills = uint64_t{static_shared_bytes} + shape.dynamic_shared_bytes > lds_shared_bytes;
        // HIP counts a grid in threads, with 32 bits. CUDA's limits keep the other two axes within that.
        form.in_parts = form.spills || uint64_t{shape.grid.x} * shape.block.x > UINT32_MAX;
        if (specialise) std::ranges::copy(std::array{shape.block.x, shape.block.y, shape.block.z}, form.block);
        return form.variant();
    }

    std::unique_ptr<backend::Kernel> load(const backend::Code& code, backend::Variant variant) override {
        return std::make_unique<Kernel>(gpu_, code, variant);
    }

private:
    static int ordinal_of(const backend::Device& peer) { return static_cast<const Device&>(peer).gpu_.ordinal; }

    Gpu gpu_;
    backend::DeviceInfo info_;
    StackSize stack_size_;
};

}  // namespace

std::unique_ptr<backend::Device> create_device(Gpu gpu, const ::hip::DeviceProperties& properties,
                                               backend::TargetName target) {
    return std::make_unique<Device>(gpu, info_of(properties, std::move(target)));
}

}  // namespace zluda::hip
