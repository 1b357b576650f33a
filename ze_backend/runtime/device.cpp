#include "ze_backend/runtime/device.h"

#include <algorithm>
#include <map>

#include "ze_backend/runtime/kernel.h"
#include "ze_backend/runtime/queue.h"

namespace zluda::ze {
namespace {

using backend::Address;
using backend::MemoryKind;

/// Our frames hold every live value of a call, and programs choose their limit for NVIDIA's.
constexpr uint32_t stack_factor = 4;

class Device final : public backend::Device {
public:
    explicit Device(Gpu gpu) : gpu_(std::move(gpu)), marks_(gpu_) {}

    const backend::DeviceInfo& info() const override { return gpu_.info; }

    /// Level Zero's core does not tell what other processes use.
    backend::MemoryUse memory_use() override {
        const std::lock_guard lock(mutex_);
        return {gpu_.info.memory_bytes - std::min(used_, gpu_.info.memory_bytes), gpu_.info.memory_bytes};
    }

    Address allocate(uint64_t bytes, MemoryKind kind) override {
        // Drivers hand out more than there is, and fail at some later launch.
        if (kind == MemoryKind::device && bytes > memory_use().free_bytes) {
            fail(Status::out_of_memory, "{} bytes were asked for, and {} has {} free", bytes, gpu_.info.name,
                 memory_use().free_bytes);
        }
        const auto address = reinterpret_cast<Address>(gpu_.allocate(bytes, kind));
        const std::lock_guard lock(mutex_);
        used_ += sizes_[address] = kind == MemoryKind::device ? bytes : 0;
        return address;
    }
    void free(Address address, MemoryKind) override {
        {
            const std::lock_guard lock(mutex_);
            if (const auto entry = sizes_.extract(address)) used_ -= entry.mapped();
        }
        gpu_.free(reinterpret_cast<void*>(address));
    }

    Address register_host(void* memory, uint64_t bytes) override {
        check(extension<size_t>("zexDriverImportExternalPointer")(gpu_.context->driver, memory, bytes),
              "registering host memory");
        return reinterpret_cast<Address>(memory);
    }
    void unregister_host(void* memory) override {
        check(extension<>("zexDriverReleaseImportedPointer")(gpu_.context->driver, memory),
              "unregistering host memory");
    }

    bool can_reach(const backend::Device& peer) override {
        if (peer.info().backend != info().backend) return false;
        const Gpu& other = static_cast<const Device&>(peer).gpu_;
        ze_bool_t can = false;
        if (other.context == gpu_.context) ZE_CALL(zeDeviceCanAccessPeer, gpu_.device, other.device, &can);
        return can;
    }
    /// A context's devices reach each other wherever they can.
    void enable_peer(const backend::Device& peer) override {
        if (!can_reach(peer)) fail(Status::not_supported, "{} cannot reach {}", info().name, peer.info().name);
    }

    std::unique_ptr<backend::Queue> create_queue(int priority) override { return make_queue(gpu_, marks_, priority); }
    std::unique_ptr<backend::Event> create_event(bool timed) override { return std::make_unique<Event>(timed); }

    backend::Variant variant_for(const backend::LaunchShape& shape, uint32_t static_shared_bytes, bool) const override {
        const uint32_t stack_bytes = std::bit_ceil(shape.stack_bytes) * stack_factor;
        Form form = Form::for_block(shape.block);
        form.spills = static_shared_bytes + shape.dynamic_shared_bytes > gpu_.info.shared_bytes_per_block;
        if (stack_bytes > least_stack_bytes) form.stack_bytes = stack_bytes;
        return form.variant();
    }
    std::unique_ptr<backend::Kernel> load(const backend::Code& code, backend::Variant variant) override {
        return std::make_unique<Kernel>(gpu_, code, Form::of(variant));
    }

private:
    template <typename... More>
    auto extension(const char* name) const -> ze_result_t (*)(ze_driver_handle_t, void*, More...) {
        void* function = nullptr;
        if (api().zeDriverGetExtensionFunctionAddress(gpu_.context->driver, name, &function) != ZE_RESULT_SUCCESS ||
            !function) {
            fail(Status::not_supported, "Intel's driver cannot register host memory: it lacks {}", name);
        }
        return reinterpret_cast<ze_result_t (*)(ze_driver_handle_t, void*, More...)>(function);
    }

    const Gpu gpu_;
    MarkStore marks_;
    std::mutex mutex_;
    std::map<Address, uint64_t> sizes_;
    uint64_t used_ = 0;
};

}  // namespace

std::unique_ptr<backend::Device> make_device(Gpu gpu) { return std::make_unique<Device>(std::move(gpu)); }

}  // namespace zluda::ze
