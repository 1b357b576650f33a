#include "zluda/driver/core/device.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "support/log.h"
#include "zluda/common/compiler.h"
#include "zluda/common/devices.h"
#include "zluda/driver/core/context.h"
#include "zluda/driver/core/logs.h"

namespace zluda::driver {
namespace {

struct Process {
    Settings settings = Settings::from_environment();
    Compiler compiler{settings};
    std::vector<std::unique_ptr<Device>> devices;
};

/// Never destroyed: the CUDA runtime calls us after static destructors have run.
Process* process = nullptr;

struct Notification : Object {
    using Handle = CUasyncCallbackHandle;
    static constexpr const char* kind = "notification callback";
};

/// `native` atomics are coherent with the other side.
void report_atomics(bool native, unsigned* capabilities, const CUatomicOperation* operations, unsigned count) {
    require(count > 0 && capabilities, "there is no room for an answer");
    for (const CUatomicOperation operation : required(operations, count)) {
        require(operation < CU_ATOMIC_OPERATION_MAX, "an atomic operation is unknown");
        constexpr unsigned all = CU_ATOMIC_CAPABILITY_SIGNED | CU_ATOMIC_CAPABILITY_UNSIGNED |
                                 CU_ATOMIC_CAPABILITY_REDUCTION | CU_ATOMIC_CAPABILITY_SCALAR_32 |
                                 CU_ATOMIC_CAPABILITY_SCALAR_64;
        const bool exists = operation != CU_ATOMIC_OPERATION_FLOAT_MIN && operation != CU_ATOMIC_OPERATION_FLOAT_MAX;
        *capabilities++ = native && exists ? all : 0;
    }
}

}  // namespace

Device::Device(std::unique_ptr<backend::Device> device, int number) : backend(std::move(device)), ordinal(number) {}

void Device::use_own_queue(const std::function<void(backend::Queue&)>& work) {
    if (!own_queue_) own_queue_ = backend->create_queue(0);
    work(*own_queue_);
    own_queue_->synchronize();
}

void Device::write(Address destination, std::string_view bytes) {
    if (bytes.empty()) return;
    if (info().host_reaches_device_memory) {
        std::memcpy(pointer_to(destination), bytes.data(), bytes.size());
        return;
    }
    use_own_queue([&](backend::Queue& queue) { queue.copy({destination, address_of(bytes.data()), bytes.size()}); });
}

void Device::read(void* destination, Address source, uint64_t bytes) {
    if (info().host_reaches_device_memory) {
        std::memcpy(destination, pointer_to(source), bytes);
        return;
    }
    use_own_queue([&](backend::Queue& queue) { queue.copy({address_of(destination), source, bytes}); });
}

void Device::zero(Address destination, uint64_t bytes) {
    if (info().host_reaches_device_memory) {
        std::memset(pointer_to(destination), 0, bytes);
        return;
    }
    use_own_queue([&](backend::Queue& queue) { queue.fill({.destination = destination, .row_elements = bytes}); });
}

Buffer::~Buffer() {
    clean_up([this] { device_.backend->free(address, kind_); });
}

void clean_up(const std::function<void()>& action) noexcept {
    try {
        action();
    } catch (const std::exception& error) {
        tell_user_once(error.what());
    }
}

void initialise() {
    auto fresh = std::make_unique<Process>();
    if (fresh->settings.log_errors) echo_log_to_stderr();
    Choice choice = choose_devices(fresh->settings);
    for (auto& found : visible_devices(std::move(choice.devices), fresh->settings)) {
        fresh->devices.push_back(std::make_unique<Device>(std::move(found), static_cast<int>(fresh->devices.size())));
    }
    require(!fresh->devices.empty(), CUDA_ERROR_NO_DEVICE, "CUDA_VISIBLE_DEVICES names no device");
    if (!choice.notice.empty()) tell_user(choice.notice);
    for (const auto& device : fresh->devices) device->primary = create<Context>(*device, Context::Role::primary);
    process = fresh.release();
}

bool is_initialised() { return process; }
const Settings& settings() { return process->settings; }
Compiler& compiler() { return process->compiler; }
std::span<const std::unique_ptr<Device>> devices() { return process->devices; }

Device& find_device(CUdevice ordinal) {
    require(static_cast<size_t>(ordinal) < devices().size(), CUDA_ERROR_INVALID_DEVICE, "no device has this ordinal");
    return *devices()[ordinal];
}

void api::cuDeviceGet(CUdevice* device, int ordinal) { required(device) = find_device(ordinal).ordinal; }
void api::cuDeviceGetCount(int* count) { required(count) = static_cast<int>(devices().size()); }

void api::cuDeviceGetName(char* name, int capacity, CUdevice device) {
    require(name && capacity > 0, "the buffer is empty");
    copy_text(find_device(device).info().name, name, capacity);
}

void api::cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
    std::memcpy(required(uuid).bytes, find_device(device).info().uuid.data(), sizeof uuid->bytes);
}

void api::cuDeviceGetLuid(char* luid, unsigned* node_mask, CUdevice device) {
    constexpr size_t luid_bytes = 8;
    const auto& uuid = find_device(device).info().uuid;
    std::memcpy(&required(luid), uuid.data(), luid_bytes);
    required(node_mask) = 1;
}

void api::cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
    required(bytes) = find_device(device).info().memory_bytes;
}

void api::cuDeviceGetPCIBusId(char* text, int capacity, CUdevice device) {
    require(text && capacity > 0, "the buffer is empty");
    const backend::DeviceInfo& info = find_device(device).info();
    copy_text(format("{:04X}:{:02X}:{:02X}.0", info.pci_domain, info.pci_bus, info.pci_device), text, capacity);
}

void api::cuDeviceGetByPCIBusId(CUdevice* result, const char* text) {
    // [domain:]bus:device[.function]
    std::vector<unsigned long> numbers;
    char* end = nullptr;
    for (const char* next = &required(text); numbers.empty() || *end == ':'; next = end + 1) {
        numbers.push_back(std::strtoul(next, &end, 16));
        require(end != next, "the text is not a PCI address");
    }
    if (numbers.size() == 2) numbers.insert(numbers.begin(), 0);
    require(numbers.size() == 3, "the text is not a PCI address");
    for (const auto& device : devices()) {
        const backend::DeviceInfo& info = device->info();
        if (info.pci_domain != numbers[0] || info.pci_bus != numbers[1] || info.pci_device != numbers[2]) continue;
        required(result) = device->ordinal;
        return;
    }
    reject(CUDA_ERROR_INVALID_DEVICE, "no device has this PCI address");
}

void api::cuDeviceGetExecAffinitySupport(int* supported, CUexecAffinityType type, CUdevice device) {
    find_device(device);
    require(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT, "the type of affinity is unknown");
    required(supported) = 0;
}

void api::cuDeviceRegisterAsyncNotification(CUdevice device, CUasyncCallback callback, void*,
                                            CUasyncCallbackHandle* handle) {
    find_device(device);
    require(callback && handle, "a pointer argument is null");
    *handle = handle_of(*create<Notification>());
}

void api::cuDeviceUnregisterAsyncNotification(CUdevice device, CUasyncCallbackHandle handle) {
    find_device(device);
    find<Notification>(handle, CUDA_ERROR_INVALID_VALUE)->withdraw();
}

void api::cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
    required(can) = find_device(device).backend->can_reach(*find_device(peer).backend) && device != peer;
}

void api::cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice device, CUdevice peer) {
    require(device != peer, CUDA_ERROR_INVALID_DEVICE, "a device is not its own peer");
    api::cuDeviceCanAccessPeer(value, device, peer);
    switch (attribute) {
    case CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED:
    case CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED: return;
    case CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED:
        *value = *value && find_device(device).reaches_pageable_memory();
        return;
    case CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK:
    case CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED: *value = 0; return;
    }
    reject(CUDA_ERROR_INVALID_VALUE, "the attribute is unknown");
}

void api::cuDeviceGetHostAtomicCapabilities(unsigned* capabilities, const CUatomicOperation* operations, unsigned count,
                                            CUdevice device) {
    const bool native = find_device(device).attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED);
    report_atomics(native, capabilities, operations, count);
}

void api::cuDeviceGetP2PAtomicCapabilities(unsigned* capabilities, const CUatomicOperation* operations, unsigned count,
                                           CUdevice device, CUdevice peer) {
    int native = 0;
    api::cuDeviceGetP2PAttribute(&native, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, device, peer);
    report_atomics(native, capabilities, operations, count);
}

}  // namespace zluda::driver
