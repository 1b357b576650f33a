// libnvidia-ml.so.1: what monitoring tools and frameworks ask about devices. As in NVIDIA's, the numbering ignores
// CUDA_VISIBLE_DEVICES.
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <mutex>

#include "ext/nvml_abi.h"
#include "support/error.h"
#include "support/log.h"
#include "zluda/common/devices.h"

#define ZLUDA_EXPORT extern "C" __attribute__((visibility("default")))

using namespace zluda;
using backend::Device;
using backend::DeviceInfo;
using nvml::Result;

namespace {

/// The first release of NVIDIA's driver for CUDA 13.0, which programs compare with their minimum.
constexpr std::string_view driver_release = "580.65.06";

struct Library {
    std::mutex mutex;
    unsigned users = 0;
    Settings settings;
    Devices devices;
};

Library& library() {
    static Library& state = *new Library;
    return state;
}

Result guarded(const std::function<Result()>& body) try {
    const std::lock_guard lock(library().mutex);
    return library().users > 0 ? body() : Result::uninitialized;
} catch (const std::exception& error) {
    tell_user(error.what());
    return Result::unknown;
}

Result about(const Device* handle, const std::function<Result(Device&)>& body) {
    return guarded([&] {
        for (const auto& device : library().devices) {
            if (device.get() == handle) return body(*device);
        }
        return Result::invalid_argument;
    });
}

template <typename T, typename Value>
Result give(T* result, const Value& value) {
    if (!result) return Result::invalid_argument;
    *result = value;
    return Result::success;
}

Result give_text(char* buffer, unsigned capacity, std::string_view text) {
    if (!buffer) return Result::invalid_argument;
    if (text.size() >= capacity) return Result::insufficient_size;
    buffer[text.copy(buffer, text.size())] = '\0';
    return Result::success;
}

Result find_device(const char* key, Device** result, const std::function<bool(const DeviceInfo&)>& matches) {
    return guarded([&] {
        if (!key) return Result::invalid_argument;
        for (const auto& device : library().devices) {
            if (matches(device->info())) return give(result, device.get());
        }
        return Result::not_found;
    });
}

bool has_bus_id(const DeviceInfo& info, const char* text) {
    char* rest = nullptr;
    return std::strtoul(text, &rest, 16) == info.pci_domain && *rest == ':' &&
           std::strtoul(rest + 1, &rest, 16) == info.pci_bus && *rest == ':' &&
           std::strtoul(rest + 1, &rest, 16) == info.pci_device;
}

Result give_pci_info(const Device* handle, nvml::PciInfo* result, size_t bytes) {
    return about(handle, [&](Device& device) {
        if (!result) return Result::invalid_argument;
        const DeviceInfo& info = device.info();
        nvml::PciInfo pci{{}, info.pci_domain, info.pci_bus, info.pci_device};
        const std::string place = format("{:02X}:{:02X}.0", info.pci_bus, info.pci_device);
        give_text(pci.short_bus_id, sizeof pci.short_bus_id, format("{:04X}:{}", info.pci_domain, place));
        give_text(pci.bus_id, sizeof pci.bus_id, format("{:08X}:{}", info.pci_domain, place));
        std::memcpy(result, &pci, bytes);
        return Result::success;
    });
}

}  // namespace

ZLUDA_EXPORT Result nvmlInit_v2() try {
    Library& state = library();
    const std::lock_guard lock(state.mutex);
    if (state.devices.empty()) {
        state.settings = Settings::from_environment();
        state.devices = choose_devices(state.settings).devices;
    }
    ++state.users;
    return Result::success;
} catch (const std::exception& error) {
    tell_user(error.what());
    return Result::driver_not_loaded;
}

ZLUDA_EXPORT Result nvmlShutdown() {
    return guarded([] {
        --library().users;
        return Result::success;
    });
}

ZLUDA_EXPORT const char* nvmlErrorString(Result result) {
    switch (result) {
    case Result::success: return "Success";
    case Result::uninitialized: return "Uninitialized";
    case Result::invalid_argument: return "Invalid Argument";
    case Result::not_supported: return "Not Supported";
    case Result::not_found: return "Not Found";
    case Result::insufficient_size: return "Insufficient Size";
    case Result::driver_not_loaded: return "Driver Not Loaded";
    case Result::version_mismatch: return "Argument Version Mismatch";
    default: return "Unknown Error";
    }
}

ZLUDA_EXPORT Result nvmlSystemGetCudaDriverVersion_v2(int* version) { return give(version, driver_version); }

ZLUDA_EXPORT Result nvmlSystemGetDriverVersion(char* text, unsigned capacity) {
    return guarded([&] { return give_text(text, capacity, driver_release); });
}

ZLUDA_EXPORT Result nvmlSystemGetNVMLVersion(char* text, unsigned capacity) {
    return give_text(text, capacity, format("{}.{}", driver_version / 1000, driver_release));
}

ZLUDA_EXPORT Result nvmlDeviceGetCount_v2(unsigned* count) {
    return guarded([&] { return give(count, library().devices.size()); });
}

ZLUDA_EXPORT Result nvmlDeviceGetHandleByIndex_v2(unsigned index, Device** result) {
    const Devices& devices = library().devices;
    return guarded(
        [&] { return index < devices.size() ? give(result, devices[index].get()) : Result::invalid_argument; });
}

ZLUDA_EXPORT Result nvmlDeviceGetHandleByUUID(const char* uuid, Device** result) {
    return find_device(uuid, result, [&](const DeviceInfo& info) { return uuid_text(info) == uuid; });
}

ZLUDA_EXPORT Result nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, Device** result) {
    return find_device(bus_id, result, [&](const DeviceInfo& info) { return has_bus_id(info, bus_id); });
}

ZLUDA_EXPORT Result nvmlDeviceGetIndex(Device* handle, unsigned* result) {
    return about(handle, [&](Device& device) {
        unsigned index = 0;
        while (library().devices[index].get() != &device) ++index;
        return give(result, index);
    });
}

ZLUDA_EXPORT Result nvmlDeviceGetName(Device* handle, char* text, unsigned capacity) {
    return about(handle, [&](Device& device) { return give_text(text, capacity, device.info().name); });
}

ZLUDA_EXPORT Result nvmlDeviceGetUUID(Device* handle, char* text, unsigned capacity) {
    return about(handle, [&](Device& device) { return give_text(text, capacity, uuid_text(device.info())); });
}

ZLUDA_EXPORT Result nvmlDeviceGetPciInfo_v3(Device* handle, nvml::PciInfo* result) {
    return give_pci_info(handle, result, sizeof *result);
}

ZLUDA_EXPORT Result nvmlDeviceGetPciInfo_v2(Device* handle, nvml::PciInfo* result) {
    return give_pci_info(handle, result, offsetof(nvml::PciInfo, bus_id));
}

ZLUDA_EXPORT Result nvmlDeviceGetMemoryInfo(Device* handle, nvml::Memory* result) {
    return about(handle, [&](Device& device) {
        const auto [free, total] = device.memory_use();
        return give(result, nvml::Memory{total, free, total - free});
    });
}

ZLUDA_EXPORT Result nvmlDeviceGetMemoryInfo_v2(Device* handle, nvml::MemoryV2* result) {
    return about(handle, [&](Device& device) {
        constexpr unsigned version = sizeof(nvml::MemoryV2) | 2U << 24;
        if (result && result->version != version) return Result::version_mismatch;
        const auto [free, total] = device.memory_use();
        return give(result, nvml::MemoryV2{version, total, 0, free, total - free});
    });
}

ZLUDA_EXPORT Result nvmlDeviceGetCudaComputeCapability(Device* handle, int* major, int* minor) {
    return about(handle, [&](Device&) {
        if (!major) return Result::invalid_argument;
        *major = library().settings.capability_major;
        return give(minor, library().settings.capability_minor);
    });
}

ZLUDA_EXPORT Result nvmlDeviceGetMaxClockInfo(Device* handle, nvml::Clock clock, unsigned* megahertz) {
    return about(handle, [&](Device& device) {
        const uint32_t kilohertz = clock == nvml::Clock::memory  ? device.info().memory_clock_khz
                                   : clock < nvml::Clock::memory ? device.info().clock_khz
                                                                 : 0;
        return kilohertz ? give(megahertz, kilohertz / 1000) : Result::not_supported;
    });
}

ZLUDA_EXPORT Result nvmlDeviceGetMemoryBusWidth(Device* handle, unsigned* bits) {
    return about(handle, [&](Device& device) {
        const uint32_t known = device.info().memory_bus_bits;
        return known ? give(bits, known) : Result::not_supported;
    });
}

ZLUDA_EXPORT Result nvmlDeviceGetComputeMode(Device* handle, int* mode) {
    constexpr int shared_by_all = 0;
    return about(handle, [&](Device&) { return give(mode, shared_by_all); });
}

ZLUDA_EXPORT Result nvmlInit() { return nvmlInit_v2(); }
ZLUDA_EXPORT Result nvmlInitWithFlags(unsigned) { return nvmlInit_v2(); }
ZLUDA_EXPORT Result nvmlSystemGetCudaDriverVersion(int* version) { return nvmlSystemGetCudaDriverVersion_v2(version); }
ZLUDA_EXPORT Result nvmlDeviceGetCount(unsigned* count) { return nvmlDeviceGetCount_v2(count); }
ZLUDA_EXPORT Result nvmlDeviceGetHandleByIndex(unsigned index, Device** result) {
    return nvmlDeviceGetHandleByIndex_v2(index, result);
}
ZLUDA_EXPORT Result nvmlDeviceGetHandleByPciBusId(const char* bus_id, Device** result) {
    return nvmlDeviceGetHandleByPciBusId_v2(bus_id, result);
}
ZLUDA_EXPORT Result nvmlDeviceGetPciInfo(Device* handle, nvml::PciInfo* result) {
    return nvmlDeviceGetPciInfo_v2(handle, result);
}

// Sensors, links and accounting that the device interface does not give. The device is each one's first argument.
#define ZLUDA_UNKNOWN(name)                                                  \
    ZLUDA_EXPORT Result nvmlDeviceGet##name(Device* handle) {                \
        return about(handle, [](Device&) { return Result::not_supported; }); \
    }

ZLUDA_UNKNOWN(Architecture)
ZLUDA_UNKNOWN(BAR1MemoryInfo)
ZLUDA_UNKNOWN(BoardPartNumber)
ZLUDA_UNKNOWN(Brand)
ZLUDA_UNKNOWN(ClockInfo)
ZLUDA_UNKNOWN(ComputeRunningProcesses)
ZLUDA_UNKNOWN(ComputeRunningProcesses_v2)
ZLUDA_UNKNOWN(ComputeRunningProcesses_v3)
ZLUDA_UNKNOWN(CpuAffinity)
ZLUDA_UNKNOWN(CurrPcieLinkGeneration)
ZLUDA_UNKNOWN(CurrPcieLinkWidth)
ZLUDA_UNKNOWN(CurrentClocksEventReasons)
ZLUDA_UNKNOWN(CurrentClocksThrottleReasons)
ZLUDA_UNKNOWN(DecoderUtilization)
ZLUDA_UNKNOWN(DisplayActive)
ZLUDA_UNKNOWN(DisplayMode)
ZLUDA_UNKNOWN(EccMode)
ZLUDA_UNKNOWN(EncoderUtilization)
ZLUDA_UNKNOWN(EnforcedPowerLimit)
ZLUDA_UNKNOWN(FanSpeed)
ZLUDA_UNKNOWN(FanSpeed_v2)
ZLUDA_UNKNOWN(FieldValues)
ZLUDA_UNKNOWN(GpuFabricInfo)
ZLUDA_UNKNOWN(GpuFabricInfoV)
ZLUDA_UNKNOWN(GraphicsRunningProcesses)
ZLUDA_UNKNOWN(GraphicsRunningProcesses_v2)
ZLUDA_UNKNOWN(GraphicsRunningProcesses_v3)
ZLUDA_UNKNOWN(MaxPcieLinkGeneration)
ZLUDA_UNKNOWN(MaxPcieLinkWidth)
ZLUDA_UNKNOWN(MigMode)
ZLUDA_UNKNOWN(MinorNumber)
ZLUDA_UNKNOWN(NumGpuCores)
ZLUDA_UNKNOWN(NvLinkCapability)
ZLUDA_UNKNOWN(NvLinkRemoteDeviceType)
ZLUDA_UNKNOWN(NvLinkRemotePciInfo_v2)
ZLUDA_UNKNOWN(NvLinkState)
ZLUDA_UNKNOWN(P2PStatus)
ZLUDA_UNKNOWN(PcieThroughput)
ZLUDA_UNKNOWN(PerformanceState)
ZLUDA_UNKNOWN(PersistenceMode)
ZLUDA_UNKNOWN(PowerManagementLimit)
ZLUDA_UNKNOWN(PowerUsage)
ZLUDA_UNKNOWN(Serial)
ZLUDA_UNKNOWN(SupportedClocksThrottleReasons)
ZLUDA_UNKNOWN(Temperature)
ZLUDA_UNKNOWN(TemperatureThreshold)
ZLUDA_UNKNOWN(TotalEccErrors)
ZLUDA_UNKNOWN(TotalEnergyConsumption)
ZLUDA_UNKNOWN(UtilizationRates)
ZLUDA_UNKNOWN(VbiosVersion)
