// Allocation, copies and fills.
#include <cstring>

#include "tests/amd/stand_in/machine.h"

using namespace stand_in;

namespace {

using Kind = amdgpu::Region::Kind;

Result allocate(void** memory, size_t bytes, Kind kind) {
    require(bytes > 0, "no bytes");
    size_t free_bytes = 0, total_bytes = 0;
    hipMemGetInfo(&free_bytes, &total_bytes);
    if (bytes > free_bytes) return Result::out_of_memory;
    const std::lock_guard lock(machine().memory);
    *memory = reinterpret_cast<void*>(machine().memory.allocate(bytes, kind).address);
    return Result::success;
}

Result release(void* memory, Kind kind, Kind other_kind, const char* function = __builtin_FUNCTION()) {
    require(memory, "a null pointer", function);
    synchronize_all();
    const std::lock_guard lock(machine().memory);
    const auto address = reinterpret_cast<uint64_t>(memory);
    const amdgpu::Region* region = machine().memory.find(address);
    require(region && region->address == address && (region->kind == kind || region->kind == other_kind),
            "not an allocation of this kind", function);
    machine().memory.release(address);
    return Result::success;
}

/// Where the bytes really are. Call it with the memory locked.
std::byte* contents_of(const void* memory, size_t bytes, bool may_be_pageable) {
    const auto address = reinterpret_cast<uint64_t>(memory);
    const amdgpu::Region* region = machine().memory.find(address);
    if (!region && (may_be_pageable || machine().memory.find_registered(memory)))
        return reinterpret_cast<std::byte*>(address);
    if (!region || !region->holds(address, bytes)) {
        stop(amdgpu::format("a copy or fill of {} bytes at {:#x} is out of bounds", bytes, address));
    }
    return region->contents + (address - region->address);
}

Result fill(void* to, uint32_t value, size_t element_bytes, size_t count, size_t rows, size_t pitch,
            hip::Stream* stream) {
    require(reinterpret_cast<uint64_t>(to) % element_bytes == 0 && count && rows, "a misaligned or empty fill");
    stream_for_work(stream).push([=] {
        const std::lock_guard lock(machine().memory);
        std::byte* start = contents_of(to, (rows - 1) * pitch + count * element_bytes, false);
        for (size_t row = 0; row < rows; ++row) {
            if (element_bytes == 1) {
                std::memset(start + row * pitch, static_cast<int>(value), count);
                continue;
            }
            for (size_t i = 0; i < count; ++i)
                std::memcpy(start + row * pitch + i * element_bytes, &value, element_bytes);
        }
    });
    return Result::success;
}

}  // namespace

Result hipMalloc(void** memory, size_t bytes) { return allocate(memory, bytes, Kind::device); }

Result hipMallocManaged(void** memory, size_t bytes, unsigned flags) {
    require(flags == hip::attach_global, "flags");
    return allocate(memory, bytes, Kind::managed);
}

Result hipHostMalloc(void** memory, size_t bytes, unsigned flags) {
    require((flags & ~(hip::host_portable | hip::host_mapped | hip::host_coherent)) == 0, "flags");
    return allocate(memory, bytes, Kind::pinned);
}

Result hipFree(void* memory) { return release(memory, Kind::device, Kind::managed); }
Result hipHostFree(void* memory) { return release(memory, Kind::pinned, Kind::pinned); }

Result hipHostRegister(void* memory, size_t bytes, unsigned flags) {
    require(memory && bytes && (flags & ~(hip::host_portable | hip::host_mapped)) == 0, "no memory, or flags");
    const std::lock_guard lock(machine().memory);
    if (machine().memory.find_registered(memory)) return Result::host_memory_already_registered;
    machine().memory.register_host(memory, bytes);
    return Result::success;
}

Result hipHostGetDevicePointer(void** address, void* memory, unsigned flags) {
    const std::lock_guard lock(machine().memory);
    const amdgpu::Region* region = machine().memory.find_registered(memory);
    require(region && flags == 0, "not registered");
    *address = reinterpret_cast<void*>(region->address + (static_cast<std::byte*>(memory) - region->contents));
    return Result::success;
}

Result hipHostUnregister(void* memory) {
    void* address = nullptr;
    hipHostGetDevicePointer(&address, memory, 0);
    return release(address, Kind::registered, Kind::registered);
}

Result hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t row_bytes, size_t rows,
                        int kind, hip::Stream* stream) {
    require(kind == hip::copy_by_address && row_bytes && rows, "a direction, or an empty copy");
    require(to_pitch >= row_bytes && from_pitch >= row_bytes, "a pitch below the width");
    stream_for_work(stream).push([=] {
        const std::lock_guard lock(machine().memory);
        std::byte* target = contents_of(to, (rows - 1) * to_pitch + row_bytes, true);
        const std::byte* source = contents_of(from, (rows - 1) * from_pitch + row_bytes, true);
        for (size_t row = 0; row < rows; ++row)
            std::memmove(target + row * to_pitch, source + row * from_pitch, row_bytes);
    });
    return Result::success;
}

Result hipMemcpyAsync(void* to, const void* from, size_t bytes, int kind, hip::Stream* stream) {
    return hipMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

Result hipMemsetD8Async(void* to, unsigned char value, size_t count, hip::Stream* stream) {
    return fill(to, value, 1, count, 1, 0, stream);
}

Result hipMemsetD16Async(void* to, unsigned short value, size_t count, hip::Stream* stream) {
    return fill(to, value, 2, count, 1, 0, stream);
}

Result hipMemsetD32Async(void* to, int value, size_t count, hip::Stream* stream) {
    return fill(to, value, 4, count, 1, 0, stream);
}

Result hipMemset2DAsync(void* to, size_t pitch, int value, size_t row_bytes, size_t rows, hip::Stream* stream) {
    require(pitch >= row_bytes, "a pitch below the width");
    return fill(to, value, 1, row_bytes, rows, pitch, stream);
}
