#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "tests/amd/stand_in/machine.h"

namespace stand_in {

Machine& machine() {
    // Never destroyed: programs call HIP from their own destructors.
    static Machine& instance = *[] {
        auto* made = new Machine;
        const char* setting = std::getenv("ZLUDA_TEST_GFX");
        std::istringstream names(setting ? setting : "");
        for (std::string name; std::getline(names, name, ',');) {
            Device& device = made->devices.emplace_back();
            device.integrated = name.ends_with('*');
            device.processor.name = name.substr(0, name.size() - device.integrated);
        }
        return made;
    }();
    return instance;
}

int& current_device() {
    thread_local int device = 0;
    return device;
}

void stop(const std::string& reason) {
    std::fprintf(stderr, "stand-in HIP: %s\n", reason.c_str());
    std::abort();
}

void require_live(const std::set<const void*>& handles, const void* handle, const char* function) {
    const std::lock_guard lock(machine().mutex);
    require(handles.contains(handle), "a stale or foreign handle", function);
}

}  // namespace stand_in

using namespace stand_in;

namespace {

constexpr size_t memory_bytes = size_t{8} << 30;

bool exists(int device) { return static_cast<size_t>(device) < machine().devices.size(); }

}  // namespace

Result hipInit(unsigned flags) {
    require(flags == 0, "flags");
    return exists(0) ? Result::success : Result::no_device;
}

Result hipRuntimeGetVersion(int* version) {
    const char* setting = std::getenv("ZLUDA_TEST_HIP_VERSION");
    *version = setting ? std::stoi(setting) : 70000000;
    return Result::success;
}

Result hipGetDeviceCount(int* count) {
    *count = static_cast<int>(machine().devices.size());
    return hipInit(0);
}

Result hipGetDevice(int* device) {
    *device = current_device();
    return Result::success;
}

Result hipSetDevice(int device) {
    require(exists(device), "no such device");
    current_device() = device;
    return Result::success;
}

Result hipGetDevicePropertiesR0600(hip::DeviceProperties* properties, int device) {
    require(exists(device), "no such device");
    const amdgpu::Processor& processor = machine().devices[device].processor;
    *properties = {.memory_bytes = memory_bytes,
                   .shared_bytes_per_block = amdgpu::max_lds_bytes,
                   .wave_size = static_cast<int>(processor.wave_size()),
                   .clock_khz = 1'000'000,
                   .multiprocessors = amdgpu::compute_units,
                   .integrated = machine().devices[device].integrated,
                   .pci_bus = 3 + device,
                   .l2_bytes = 1 << 20,
                   .threads_per_multiprocessor = 2048};
    properties->uuid[0] = 1 + device;
    std::snprintf(properties->name, sizeof properties->name, "Interpreted %s", processor.name.c_str());
    std::snprintf(properties->architecture, sizeof properties->architecture, "%s%s", processor.name.c_str(),
                  processor.generation() == 9 ? ":sramecc+:xnack-" : "");
    return Result::success;
}

Result hipDeviceSetLimit(int limit, size_t value) {
    require(limit == hip::limit_stack_size, "an unknown limit");
    if (value > 128 * 1024 - 16) return Result::invalid_value;
    machine().devices[current_device()].stack_bytes = value;
    return Result::success;
}

Result hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
    *least = 1;
    *greatest = -1;
    return Result::success;
}

Result hipDeviceCanAccessPeer(int* can, int device, int peer) {
    require(exists(device) && exists(peer), "no such device");
    *can = device != peer;
    return Result::success;
}

Result hipDeviceEnablePeerAccess(int peer, unsigned flags) {
    require(exists(peer) && peer != current_device() && flags == 0, "not a peer");
    return Result::success;
}

Result hipMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
    const std::lock_guard lock(machine().memory);
    *free_bytes = memory_bytes - std::min(memory_bytes, machine().memory.used_bytes());
    *total_bytes = memory_bytes;
    return Result::success;
}
