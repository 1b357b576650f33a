// Stream-ordered allocation, and virtual memory.
#include <unistd.h>

#include "tests/api/fixture.h"

using namespace api_test;

namespace {

constexpr CUmemLocation first_device{CU_MEM_LOCATION_TYPE_DEVICE, 0};
constexpr auto descriptor_type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
constexpr size_t megabyte = 1 << 20;

CUmemoryPool new_pool(size_t max_bytes = 0, CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_NONE) {
    const CUmemPoolProps properties{CU_MEM_ALLOCATION_TYPE_PINNED, type, first_device, nullptr, max_bytes};
    CUmemoryPool pool = nullptr;
    OK(cuMemPoolCreate(&pool, &properties));
    return pool;
}

uint64_t figure(CUmemoryPool pool, CUmemPool_attribute which) {
    uint64_t value = 0;
    OK(cuMemPoolGetAttribute(pool, which, &value));
    return value;
}

}  // namespace

TEST_CASE("freed memory is reused at once by its own stream, and by others only when it is idle") {
    Session session;
    CUmemoryPool pool = new_pool();
    CUstream other = new_stream();
    CUdeviceptr first = 0, second = 0, third = 0;
    Gate gate(session.stream);
    OK(cuMemAllocFromPoolAsync(&first, megabyte, pool, session.stream));
    OK(cuMemFreeAsync(first, session.stream));
    INVALID(cuMemFreeAsync(first, session.stream));
    OK(cuMemAllocFromPoolAsync(&second, megabyte, pool, other));
    OK(cuMemAllocFromPoolAsync(&third, megabyte, pool, session.stream));
    CHECK((second != first && third == first));
    CUmemoryPool owner = nullptr;
    OK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, third));
    CHECK(owner == pool);
    gate.open();

    uint64_t threshold = megabyte, zero = 0;
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    OK(cuMemFreeAsync(second, other));
    OK(cuMemFree_v2(third));
    OK(cuCtxSynchronize());
    CHECK(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == 0);
    CHECK(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH) == 2 * megabyte);
    CHECK(figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == megabyte);
    OK(cuMemPoolTrimTo(pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &zero));
    CHECK(figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) == 0);
    OK(cuMemPoolDestroy(pool));
}

TEST_CASE("a full pool makes one stream wait for another's free") {
    Session session;
    CUmemoryPool pool = new_pool(megabyte);
    CUstream other = new_stream();
    CUdeviceptr first = 0, second = 0;
    Gate gate(session.stream);
    OK(cuMemAllocFromPoolAsync(&first, megabyte, pool, session.stream));
    FAILS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocFromPoolAsync(&second, megabyte, pool, other));
    OK(cuMemsetD32Async(first, 1, 1, session.stream));
    OK(cuMemFreeAsync(first, session.stream));
    OK(cuMemAllocFromPoolAsync(&second, megabyte, pool, other));
    OK(cuMemsetD32Async(second, 2, 1, other));
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(other));
    gate.open();
    OK(cuMemPoolDestroy(pool));
    CHECK(download(second, 1) == Ints{2});
    OK(cuMemFreeAsync(second, other));
}

TEST_CASE("each location has a default pool and a current one") {
    Session session;
    CUmemLocation location = first_device, host{CU_MEM_LOCATION_TYPE_HOST, 0};
    CUmemoryPool initial = nullptr, seen = nullptr, pool = new_pool();
    OK(cuDeviceGetDefaultMemPool(&initial, 0));
    INVALID(cuMemPoolDestroy(initial));
    OK(cuDeviceSetMemPool(0, pool));
    OK(cuMemGetMemPool(&seen, &location, CU_MEM_ALLOCATION_TYPE_PINNED));
    CUdeviceptr memory = 0;
    OK(cuMemAllocAsync(&memory, 512, nullptr));
    CHECK((seen == pool && figure(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == 512));
    OK(cuMemFreeAsync(memory, nullptr));
    OK(cuMemSetMemPool(&location, CU_MEM_ALLOCATION_TYPE_PINNED, pool));
    INVALID(cuMemSetMemPool(&host, CU_MEM_ALLOCATION_TYPE_PINNED, pool));
    OK(cuMemPoolDestroy(pool));
    OK(cuDeviceGetMemPool(&seen, 0));
    CHECK(seen == initial);

    OK(cuMemGetDefaultMemPool(&pool, &host, CU_MEM_ALLOCATION_TYPE_PINNED));
    const CUmemAccessDesc grant{first_device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemPoolSetAccess(pool, &grant, 1));
    CUmemAccess_flags access{};
    OK(cuMemPoolGetAccess(&access, pool, &location));
    CHECK(access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    OK(cuMemAllocFromPoolAsync(&memory, 4, pool, nullptr));
    OK(cuMemsetD32_v2(memory, 8, 1));
    CHECK(*reinterpret_cast<int*>(memory) == 8);
    OK(cuMemFreeAsync(memory, nullptr));
    OK(cuMemFreeAsync(session.cells, nullptr));
}

TEST_CASE("a pool's memory is exported and imported") {
    Session session(Session::Forms::legacy);
    if (!attribute(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES)) return;
    CUmemoryPool pool = new_pool(0, descriptor_type), imported = nullptr;
    int descriptor = -1;
    OK(cuMemPoolExportToShareableHandle(&descriptor, pool, descriptor_type, 0));
    INVALID(cuMemPoolImportFromShareableHandle(&imported, reinterpret_cast<void*>(-1), descriptor_type, 0));
    OK(cuMemPoolImportFromShareableHandle(&imported, reinterpret_cast<void*>(intptr_t{descriptor}), descriptor_type,
                                          0));
    close(descriptor);

    CUdeviceptr memory = 0, view = 0;
    INVALID(cuMemAllocFromPoolAsync(&memory, 4, imported, nullptr));
    OK(cuMemAllocFromPoolAsync(&memory, 4, pool, nullptr));
    CUmemPoolPtrExportData data{};
    OK(cuMemPoolExportPointer(&data, memory));
    // HIP cannot open a handle in the process that made it.
    if (attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)) {
        OK(cuMemPoolImportPointer(&view, imported, &data));
        OK(cuMemsetD32_v2(memory, 21, 1));
        CHECK(download(view, 1) == Ints{21});
        OK(cuMemFreeAsync(view, nullptr));
    }
    OK(cuMemFreeAsync(memory, nullptr));
    OK(cuMemPoolDestroy(imported));
    OK(cuMemPoolDestroy(pool));
}

TEST_CASE("one piece of memory is mapped twice, through a descriptor") {
    Session session(Session::Forms::legacy);
    if (!attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) return;
    CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, descriptor_type, first_device}, seen{};
    size_t size = 0;
    OK(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CUmemGenericAllocationHandle handle = 0, imported = 0, retained = 0;
    INVALID(cuMemCreate(&handle, size + 1, &properties, 0));
    OK(cuMemCreate(&handle, size, &properties, 0));
    int descriptor = -1;
    OK(cuMemExportToShareableHandle(&descriptor, handle, descriptor_type, 0));
    OK(cuMemImportFromShareableHandle(&imported, reinterpret_cast<void*>(intptr_t{descriptor}), descriptor_type));
    close(descriptor);

    CUdeviceptr base = 0;
    OK(cuMemAddressReserve(&base, 2 * size, 0, 0, 0));
    INVALID(cuMemMap(base, 2 * size, 0, handle, 0));
    OK(cuMemMap(base, size, 0, handle, 0));
    INVALID(cuMemMap(base, size, 0, imported, 0));
    OK(cuMemMap(base + size, size, 0, imported, 0));
    OK(cuMemRelease(handle));
    OK(cuMemRelease(imported));
    INVALID(cuMemRelease(handle));
    unsigned long long access = 1;
    OK(cuMemGetAccess(&access, &first_device, base));
    CHECK(access == CU_MEM_ACCESS_FLAGS_PROT_NONE);
    const CUmemAccessDesc grant{first_device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemSetAccess(base, 2 * size, &grant, 1));

    const Ints across{1, 2};
    OK(cuMemcpyHtoD_v2(base + size - 4, across.data(), 8));
    CHECK(download(base, 1) == Ints{2});
    OK(cuMemRetainAllocationHandle(&retained, reinterpret_cast<void*>(base + 8)));
    OK(cuMemGetAllocationPropertiesFromHandle(&seen, retained));
    CHECK((retained == handle && seen.requestedHandleTypes == descriptor_type));
    OK(cuMemRelease(retained));
    INVALID(cuMemAddressFree(base, 2 * size));
    OK(cuMemUnmap(base, 2 * size));
    OK(cuMemAddressFree(base, 2 * size));
}

TEST_CASE("an array gets its memory later") {
    Session session;
    if (!attribute(CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED)) return;
    const CUDA_ARRAY3D_DESCRIPTOR descriptor{16, 0, 0, CU_AD_FORMAT_SIGNED_INT32, 1, CUDA_ARRAY3D_DEFERRED_MAPPING};
    CUarray array = nullptr;
    CUmipmappedArray levels = nullptr;
    OK(cuArray3DCreate_v2(&array, &descriptor));
    OK(cuMipmappedArrayCreate(&levels, &descriptor, 2));
    CUDA_ARRAY_MEMORY_REQUIREMENTS needs{};
    OK(cuMipmappedArrayGetMemoryRequirements(&needs, levels, 0));
    OK(cuArrayGetMemoryRequirements(&needs, array, 0));
    int value = 31, seen = 0;
    INVALID(cuMemcpyHtoA_v2(array, 0, &value, 4));

    const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, first_device};
    CUarrayMapInfo mapping{.resourceType = CU_RESOURCE_TYPE_ARRAY,
                           .resource = {.array = array},
                           .memOperationType = CU_MEM_OPERATION_TYPE_MAP,
                           .deviceBitMask = 1};
    OK(cuMemCreate(&mapping.memHandle.memHandle, needs.size, &properties, 0));
    OK(cuMemMapArrayAsync(&mapping, 1, session.stream));
    OK(cuMemRelease(mapping.memHandle.memHandle));
    OK(cuMemcpyHtoA_v2(array, 8, &value, 4));
    OK(cuMemcpyAtoH_v2(&seen, array, 8, 4));
    CHECK(seen == value);
}

TEST_CASE("another device's stream copies to and from a pool only with access to it") {
    Session session;
    if (device_count() < 2) return;
    const CUmemPoolProps properties{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, first_device};
    CUmemoryPool pool = nullptr;
    CUdeviceptr memory = 0;
    CUcontext other = nullptr;
    OK(cuMemPoolCreate(&pool, &properties));
    OK(cuMemAllocFromPoolAsync(&memory, 4, pool, session.stream));
    OK(cuStreamSynchronize(session.stream));
    OK(cuCtxCreate_v2(&other, 0, 1));
    CUstream stream = new_stream();
    int value = 5, seen = 0;
    INVALID(cuMemcpyHtoDAsync_v2(memory, &value, 4, stream));
    INVALID(cuMemcpyDtoHAsync_v2(&seen, memory, 4, stream));
    const CUmemAccessDesc grant{{CU_MEM_LOCATION_TYPE_DEVICE, 1}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemPoolSetAccess(pool, &grant, 1));
    OK(cuMemcpyHtoDAsync_v2(memory, &value, 4, stream));
    OK(cuMemcpyDtoHAsync_v2(&seen, memory, 4, stream));
    OK(cuCtxDestroy_v2(other));
    CHECK(seen == value);
    OK(cuMemFree_v2(memory));
    OK(cuMemPoolDestroy(pool));
}

TEST_CASE("small pinned allocations lie side by side, and their room is used again") {
    Session session(Session::Forms::legacy);
    constexpr size_t bytes = 200000, padded = 200192;
    char *parts[3] = {}, *joined = nullptr;
    for (char*& part : parts) OK(cuMemAllocHost_v2(reinterpret_cast<void**>(&part), bytes));
    REQUIRE((parts[1] == parts[0] + padded && parts[2] == parts[1] + padded));
    std::fill(parts[0], parts[2] + bytes, 1);
    INVALID(cuMemsetD8_v2(address_of(parts[0]), 0, bytes + 1));
    OK(cuMemFreeHost(parts[1]));
    OK(cuMemFreeHost(parts[0]));
    OK(cuMemAllocHost_v2(reinterpret_cast<void**>(&joined), 2 * padded));
    CHECK((joined == parts[0] && parts[2][0] == 1));
}
