#include "ze_backend/runtime/gpu.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "ze_backend/abi.h"

namespace zluda::ze {
namespace {

constexpr uint64_t alignment = 512;

/// For the queries that give a count first, and then that many structures.
template <typename Properties>
std::vector<Properties> list(ze_result_t (*query)(ze_device_handle_t, uint32_t*, Properties*),
                             ze_device_handle_t device, ze_structure_type_t type) {
    uint32_t count = 0;
    check(query(device, &count, nullptr), "a query of the GPU");
    std::vector<Properties> result(count, Properties{.stype = type});
    check(query(device, &count, result.data()), "a query of the GPU");
    return result;
}

bool has_extension(ze_driver_handle_t driver, std::string_view name) {
    uint32_t count = 0;
    ZE_CALL(zeDriverGetExtensionProperties, driver, &count, nullptr);
    std::vector<ze_driver_extension_properties_t> extensions(count);
    ZE_CALL(zeDriverGetExtensionProperties, driver, &count, extensions.data());
    return std::ranges::any_of(extensions, [&](const auto& extension) { return extension.name == name; });
}

backend::TargetName target_of(ze_driver_handle_t driver, ze_device_handle_t device, const std::string& name) {
    ze_float_atomic_ext_properties_t atomics{.stype = ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES};
    ze_device_module_properties_t module{.stype = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
    if (has_extension(driver, ZE_FLOAT_ATOMICS_EXT_NAME)) module.pNext = &atomics;
    ZE_CALL(zeDeviceGetModuleProperties, device, &module);
    if (module.spirvVersionSupported == 0) fail(Status::not_supported, "{} takes no SPIR-V", name);

    backend::TargetName target{.family = "spirv"};
    constexpr auto adds = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD;
    if ((atomics.fp32Flags & adds) == adds) target.features += format("{},", float_atomics_feature);
    if (!(module.flags & ZE_DEVICE_MODULE_FLAG_FP64)) target.features += format("{},", no_doubles_feature);
    return target;
}

}  // namespace

Gpu::Gpu(std::shared_ptr<Context> shared_context, ze_device_handle_t device)
    : context(std::move(shared_context)), device(device) {
    ze_device_properties_t general{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
    ZE_CALL(zeDeviceGetProperties, device, &general);
    info.backend = "ze";
    info.name.assign(general.name, strnlen(general.name, sizeof general.name));
    ze_device_compute_properties_t compute{.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    ZE_CALL(zeDeviceGetComputeProperties, device, &compute);
    if (std::count(compute.subGroupSizes, compute.subGroupSizes + compute.numSubGroupSizes, ptx::warp_size) == 0) {
        fail(Status::not_supported, "{} has no sub-groups of 32, which CUDA's warps need", info.name);
    }
    const auto groups =
        list(api().zeDeviceGetCommandQueueGroupProperties, device, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
    const auto computes = [](const auto& group) { return group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE; };
    queue_group = std::ranges::find_if(groups, computes) - groups.begin();
    if (queue_group == groups.size()) fail(Status::not_supported, "{} has no queue for kernels", info.name);

    info.target = target_of(context->driver, device, info.name);
    ze_driver_properties_t driver{.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    ZE_CALL(zeDriverGetProperties, context->driver, &driver);
    info.native_code_key = format("{:x} {:x} {:x}", general.vendorId, general.deviceId, driver.driverVersion);
    std::ranges::copy(general.uuid.id, info.uuid.begin());
    ze_pci_ext_properties_t pci{.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
    if (api().zeDevicePciGetPropertiesExt(device, &pci) == ZE_RESULT_SUCCESS) {
        info.pci_domain = pci.address.domain;
        info.pci_bus = pci.address.bus;
        info.pci_device = pci.address.device;
    }
    for (const auto& memory :
         list(api().zeDeviceGetMemoryProperties, device, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES)) {
        info.memory_bytes += memory.totalSize;
        info.memory_clock_khz = memory.maxClockRate * 1000;
        info.memory_bus_bits = memory.maxBusWidth;
    }
    for (const auto& cache :
         list(api().zeDeviceGetCacheProperties, device, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES)) {
        info.l2_bytes = std::max<uint64_t>(info.l2_bytes, std::min<uint64_t>(cache.cacheSize, INT32_MAX));
    }
    info.multiprocessors = std::max(general.numSlices * general.numSubslicesPerSlice, 1U);
    info.threads_per_multiprocessor =
        std::clamp(general.numEUsPerSubslice * general.numThreadsPerEU * ptx::warp_size, 1024U, 2048U);
    info.shared_bytes_per_block = std::min(compute.maxSharedLocalMemory - reserved_shared_bytes, ptx::max_shared_bytes);
    info.clock_khz = general.coreClockRate * 1000;
    info.integrated = general.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;

    max_group_size = std::min(compute.maxTotalGroupSize, compute.maxGroupSizeX);
    max_plain_allocation = general.maxMemAllocSize;
    // Drivers that predate the structure's version give nanoseconds for each tick, not ticks for each second.
    const auto resolution = static_cast<double>(general.timerResolution);
    nanoseconds_per_tick = resolution > 1e5 ? 1e9 / resolution : resolution;
    tick_mask = general.timestampValidBits >= 64 ? ~uint64_t{0} : (uint64_t{1} << general.timestampValidBits) - 1;
}

void* Gpu::allocate(uint64_t bytes, backend::MemoryKind kind) const {
    const ze_relaxed_allocation_limits_exp_desc_t relaxed{.stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
                                                          .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
    const void* limits = bytes > max_plain_allocation ? &relaxed : nullptr;
    const ze_device_mem_alloc_desc_t on_device{.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, .pNext = limits};
    const ze_host_mem_alloc_desc_t on_host{.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, .pNext = limits};
    void* memory = nullptr;
    bytes = std::max<uint64_t>(bytes, 1);
    switch (kind) {
    case backend::MemoryKind::device:
        ZE_CALL(zeMemAllocDevice, context->handle, &on_device, bytes, alignment, device, &memory);
        break;
    case backend::MemoryKind::pinned:
        ZE_CALL(zeMemAllocHost, context->handle, &on_host, bytes, alignment, &memory);
        break;
    case backend::MemoryKind::managed:
        ZE_CALL(zeMemAllocShared, context->handle, &on_device, &on_host, bytes, alignment, device, &memory);
        break;
    }
    return memory;
}

void Gpu::free(void* memory) const { ZE_CALL(zeMemFree, context->handle, memory); }

}  // namespace zluda::ze
