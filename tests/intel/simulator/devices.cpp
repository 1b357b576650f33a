// The driver, its devices, contexts and memory.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <sstream>

#include "support/bits.h"
#include "tests/intel/simulator/simulator.h"

struct _ze_driver_handle_t {};
struct _ze_context_handle_t {};

namespace simulator {
namespace {

constexpr ze_result_t ok = ZE_RESULT_SUCCESS;

struct State {
    std::mutex mutex;
    std::map<std::string, int64_t> counts;
    std::map<const char*, size_t> allocations;
    std::deque<_ze_device_handle_t> devices;
    _ze_driver_handle_t driver;
};

// Never destroyed, because programs call the driver from their own exit handlers.
State& state() {
    static auto* const only = [] {
        auto* fresh = new State;
        const char* setting = std::getenv("ZLUDA_TEST_INTEL_GPUS");
        std::istringstream kinds(setting ? setting : "discrete");
        for (std::string kind; std::getline(kinds, kind, ',');)
            fresh->devices.push_back({kind, unsigned(fresh->devices.size())});
        return fresh;
    }();
    return *only;
}

[[gnu::destructor]] void report_counts() {
    if (!std::getenv("ZLUDA_TEST_INTEL_CALLS")) return;
    for (const auto& [what, number] : state().counts)
        std::fputs(zluda::format("simulator: {} {}\n", what, number).c_str(), stderr);
}

template <typename Item, typename Fill>
ze_result_t list(uint32_t* count, Item* items, uint32_t available, Fill fill) {
    *count = *count ? std::min(*count, available) : available;
    for (uint32_t index = 0; items && index < *count; ++index) fill(items[index], index);
    return ok;
}

size_t mapped_bytes(size_t bytes) { return zluda::align_up(bytes, 4096) + 4096; }

ze_result_t allocate(const void* extension, size_t bytes, size_t alignment, void** result) {
    insist(alignment <= 4096, "an alignment beyond a page");
    const auto* relaxed = static_cast<const ze_relaxed_allocation_limits_exp_desc_t*>(extension);
    const bool may_be_large = relaxed && relaxed->stype == ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC &&
                              (relaxed->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE);
    if (bytes > max_plain_allocation && !may_be_large) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if (bytes > memory_bytes) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    *result =
        mmap(nullptr, mapped_bytes(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*result == MAP_FAILED) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    // Fresh memory holds anything.
    std::memset(*result, 0xa5, std::min<size_t>(bytes, 1 << 20));
    count("live allocations", 1);
    const std::lock_guard lock(state().mutex);
    state().allocations[static_cast<char*>(*result)] = bytes;
    return ok;
}

ze_result_t get_properties(ze_device_handle_t device, ze_device_properties_t* properties) {
    const bool counts_per_second = properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    *properties = {.stype = properties->stype,
                   .pNext = properties->pNext,
                   .type = ZE_DEVICE_TYPE_GPU,
                   .vendorId = 0x8086,
                   .flags = device->kind == "integrated" ? uint32_t{ZE_DEVICE_PROPERTY_FLAG_INTEGRATED} : 0,
                   .coreClockRate = 1000,
                   .maxMemAllocSize = max_plain_allocation,
                   .numThreadsPerEU = 8,
                   .physicalEUSimdWidth = 8,
                   .numEUsPerSubslice = 8,
                   .numSubslicesPerSlice = 1,
                   .numSlices = 1,
                   .timerResolution = counts_per_second ? 100'000'000U : 10U,
                   .timestampValidBits = 36,
                   .kernelTimestampValidBits = 32,
                   .uuid = {{0x86, 0x80, uint8_t(device->index)}}};
    zluda::format("Simulated Intel GPU ({})", device->kind).copy(properties->name, sizeof properties->name - 1);
    return ok;
}

}  // namespace

void stop(const std::string& reason) {
    std::fputs(zluda::format("simulated Intel GPU: {}\n", reason).c_str(), stderr);
    _exit(70);
}

void count(const char* what, int change) {
    const std::lock_guard lock(state().mutex);
    state().counts[what] += change;
}

bool is_allocated(uint64_t address, size_t bytes) {
    const std::lock_guard lock(state().mutex);
    auto found = state().allocations.upper_bound(reinterpret_cast<const char*>(address));
    if (found == state().allocations.begin()) return false;
    --found;
    return address - reinterpret_cast<uint64_t>(found->first) + bytes <= found->second;
}

void check_range(const void* start, size_t bytes) {
    const std::lock_guard lock(state().mutex);
    const auto* first = static_cast<const char*>(start);
    auto found = state().allocations.upper_bound(first);
    if (found == state().allocations.begin()) return;
    --found;
    const size_t offset = first - found->first;
    insist(offset >= mapped_bytes(found->second) || offset + bytes <= found->second,
           "a transfer beyond its allocation");
}

}  // namespace simulator

using namespace simulator;

TABLE(Global, global) {
    table->pfnInit = [](ze_init_flags_t) { return state().devices.empty() ? ZE_RESULT_ERROR_UNINITIALIZED : ok; };
    return ok;
}

TABLE(Driver, driver) {
    table->pfnGet = [](uint32_t* count, ze_driver_handle_t* drivers) {
        return list(count, drivers, 1, [](auto& driver, uint32_t) { driver = &state().driver; });
    };
    table->pfnGetProperties = [](ze_driver_handle_t, ze_driver_properties_t* properties) {
        properties->driverVersion = 1;
        return ok;
    };
    table->pfnGetExtensionProperties = [](ze_driver_handle_t, uint32_t* count,
                                          ze_driver_extension_properties_t* extensions) {
        return list(count, extensions, 1,
                    [](auto& extension, uint32_t) { extension = {ZE_FLOAT_ATOMICS_EXT_NAME, 1 << 16}; });
    };
    table->pfnGetExtensionFunctionAddress = [](ze_driver_handle_t, const char* name, void** function) {
        // These GPUs reach all host memory.
        if (std::string_view(name) == "zexDriverImportExternalPointer") {
            *function = reinterpret_cast<void*>(
                +[](ze_driver_handle_t, void*, size_t) { return count("live imports", 1), ok; });
        } else if (std::string_view(name) == "zexDriverReleaseImportedPointer") {
            *function =
                reinterpret_cast<void*>(+[](ze_driver_handle_t, void*) { return count("live imports", -1), ok; });
        } else {
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        }
        return ok;
    };
    return ok;
}

TABLE(Device, device) {
    using Device = ze_device_handle_t;
    table->pfnGet = [](ze_driver_handle_t, uint32_t* count, Device* devices) {
        return list(count, devices, state().devices.size(),
                    [](auto& device, uint32_t index) { device = &state().devices[index]; });
    };
    table->pfnGetProperties = get_properties;
    table->pfnGetComputeProperties = [](Device device, ze_device_compute_properties_t* properties) {
        *properties = {properties->stype,
                       properties->pNext,
                       max_group_size,
                       max_group_size,
                       max_group_size,
                       max_group_size,
                       UINT32_MAX,
                       UINT32_MAX,
                       UINT32_MAX,
                       local_memory_bytes,
                       device->kind == "narrow" ? 2U : 3U,
                       {8, 16, 32}};
        return ok;
    };
    table->pfnGetModuleProperties = [](Device device, ze_device_module_properties_t* properties) {
        properties->spirvVersionSupported = ZE_MAKE_VERSION(1, 3);
        properties->flags = ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS;
        if (device->kind != "no-fp64") properties->flags |= ZE_DEVICE_MODULE_FLAG_FP64;
        properties->maxArgumentsSize = max_argument_bytes;
        auto* atomics = static_cast<ze_float_atomic_ext_properties_t*>(properties->pNext);
        if (atomics && device->kind == "discrete")
            atomics->fp32Flags = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD;
        return ok;
    };
    table->pfnGetMemoryProperties = [](Device, uint32_t* count, ze_device_memory_properties_t* memories) {
        return list(count, memories, 1, [](auto& memory, uint32_t) { memory.totalSize = memory_bytes; });
    };
    table->pfnGetCacheProperties = [](Device, uint32_t* count, ze_device_cache_properties_t* caches) {
        return list(count, caches, 1, [](auto& cache, uint32_t) { cache.cacheSize = 1 << 20; });
    };
    // Kernels go to the second group.
    table->pfnGetCommandQueueGroupProperties = [](Device, uint32_t* count,
                                                  ze_command_queue_group_properties_t* groups) {
        return list(count, groups, 2, [](auto& group, uint32_t index) {
            group.flags =
                ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY | (index ? ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE : 0);
            group.numQueues = 1;
        });
    };
    table->pfnCanAccessPeer = [](Device, Device, ze_bool_t* can) { return *can = true, ok; };
    table->pfnPciGetPropertiesExt = [](Device device, ze_pci_ext_properties_t* pci) {
        return pci->address = {0, device->index + 3, 0, 0}, ok;
    };
    return ok;
}

TABLE(Context, context) {
    table->pfnCreate = [](ze_driver_handle_t, const ze_context_desc_t*, ze_context_handle_t* context) {
        return *context = new _ze_context_handle_t, ok;
    };
    table->pfnDestroy = [](ze_context_handle_t context) {
        delete context;
        for (const auto& [what, number] : state().counts) {
            if (what.starts_with("live ") && number)
                stop(zluda::format("a context was destroyed with {} {}", number, what));
        }
        return ok;
    };
    return ok;
}

TABLE(Mem, mem) {
    using OnDevice = const ze_device_mem_alloc_desc_t*;
    using OnHost = const ze_host_mem_alloc_desc_t*;
    table->pfnAllocDevice = [](ze_context_handle_t, OnDevice limits, size_t bytes, size_t alignment, ze_device_handle_t,
                               void** result) { return allocate(limits->pNext, bytes, alignment, result); };
    table->pfnAllocHost = [](ze_context_handle_t, OnHost limits, size_t bytes, size_t alignment, void** result) {
        return allocate(limits->pNext, bytes, alignment, result);
    };
    table->pfnAllocShared = [](ze_context_handle_t, OnDevice limits, OnHost, size_t bytes, size_t alignment,
                               ze_device_handle_t,
                               void** result) { return allocate(limits->pNext, bytes, alignment, result); };
    table->pfnFree = [](ze_context_handle_t, void* memory) {
        count("live allocations", -1);
        const std::lock_guard lock(state().mutex);
        const auto entry = state().allocations.extract(static_cast<char*>(memory));
        insist(!entry.empty(), "freeing what is not an allocation");
        munmap(memory, mapped_bytes(entry.mapped()));
        return ok;
    };
    return ok;
}
