#include "tests/api/fixture.h"

using namespace api_test;

namespace {

template <typename T>
T pointer_attribute(CUpointer_attribute which, CUdeviceptr address) {
    T value{};
    OK(cuPointerGetAttribute(&value, which, address));
    return value;
}

int range_attribute(CUmem_range_attribute which, CUdeviceptr address, size_t bytes) {
    int value = 0;
    OK(cuMemRangeGetAttribute(&value, sizeof value, which, address, bytes));
    return value;
}

}  // namespace

TEST_CASE("device memory is known by any address in it, until it is freed") {
    Session session(Session::Forms::legacy);
    CUdeviceptr memory = 0, base = 0;
    size_t pitch = 0, bytes = 0;
    OK(cuMemAllocPitch_v2(&memory, &pitch, 100, 3, 4));
    OK(cuMemGetAddressRange_v2(&base, &bytes, memory + 700));
    CHECK((pitch == 512 && base == memory && bytes == 1536));
    CHECK(pointer_attribute<CUcontext>(CU_POINTER_ATTRIBUTE_CONTEXT, memory + 1) == session.context);
    CHECK(pointer_attribute<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, memory) == CU_MEMORYTYPE_DEVICE);
    CHECK(pointer_attribute<size_t>(CU_POINTER_ATTRIBUTE_RANGE_SIZE, memory + 9) == 1536);
    const int on = 1;
    OK(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory));
    CHECK(pointer_attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory) == 1);

    INVALID(cuMemFree_v2(memory + 4));
    INVALID(cuMemFreeHost(reinterpret_cast<void*>(memory)));
    OK(cuMemFree_v2(memory));
    INVALID(cuMemFree_v2(memory));
    INVALID(cuPointerGetAttribute(&base, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, memory));
    unsigned type = 9;
    CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    void* data = &type;
    OK(cuPointerGetAttributes(1, &which, &data, memory));
    CHECK(type == 0);

    INVALID(cuMemAlloc_v2(&memory, 0));
    for (const size_t too_much : {size_t{1} << 50, SIZE_MAX})
        FAILS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&memory, too_much));
    FAILS(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocPitch_v2(&memory, &pitch, size_t{1} << 40, size_t{1} << 40, 4));
}

TEST_CASE("kernels reach pinned and registered host memory") {
    Session session(Session::Forms::legacy);
    void* pinned = nullptr;
    OK(cuMemHostAlloc(&pinned, 4096, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    unsigned flags = 0;
    OK(cuMemHostGetFlags(&flags, pinned));
    CHECK(flags == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    Ints own(1024);
    OK(cuMemHostRegister_v2(own.data(), 4096, CU_MEMHOSTREGISTER_DEVICEMAP));
    FAILS(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, cuMemHostRegister_v2(&own[5], 8, 0));
    INVALID(cuMemHostRegister_v2(reinterpret_cast<void*>(64), 8, 0));

    for (int* host : {static_cast<int*>(pinned) + 2, &own[2]}) {
        *host = 40;
        CUdeviceptr address = 0;
        int amount = 2;
        OK(cuMemHostGetDevicePointer_v2(&address, host, 0));
        CHECK(pointer_attribute<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == CU_MEMORYTYPE_HOST);
        CHECK(pointer_attribute<void*>(CU_POINTER_ATTRIBUTE_HOST_POINTER, address) == host);
        OK(launch(session.add, 1, nullptr, {&address, &amount}));
        OK(cuCtxSynchronize());
        CHECK(*host == 42);
    }
    OK(cuMemHostUnregister(own.data()));
    FAILS(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(own.data()));
    OK(cuMemHostRegister(own.data(), 4096, 0));
    OK(cuMemHostUnregister(own.data()));
    OK(cuMemFreeHost(pinned));
}

TEST_CASE("managed memory works from both sides, and remembers advice by the page") {
    Session session;
    constexpr size_t page = 4096;
    CUdeviceptr memory = 0;
    OK(cuMemAllocManaged(&memory, 4 * page, CU_MEM_ATTACH_GLOBAL));
    CHECK(pointer_attribute<unsigned>(CU_POINTER_ATTRIBUTE_IS_MANAGED, memory) == 1);
    int& cell = *reinterpret_cast<int*>(memory) = 5;
    OK(cuStreamAttachMemAsync(session.stream, memory, 0, CU_MEM_ATTACH_SINGLE));
    OK(launch(session.scale, 1, session.stream, {&memory}));
    OK(cuStreamSynchronize(session.stream));
    CHECK(cell == 15);

    CUmemLocation device{CU_MEM_LOCATION_TYPE_DEVICE, 0}, host{CU_MEM_LOCATION_TYPE_HOST, 0};
    OK(cuMemAdvise(memory, page, CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
    OK(cuMemAdvise_v2(memory, 4 * page, CU_MEM_ADVISE_SET_ACCESSED_BY, host));
    CHECK(range_attribute(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, memory, page) == 1);
    CHECK(range_attribute(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, memory, 4 * page) == 0);
    Ints users(2);
    void* data = users.data();
    size_t bytes = 8;
    CUmem_range_attribute which = CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
    OK(cuMemRangeGetAttributes(&data, &bytes, &which, 1, memory, 2 * page));
    CHECK(users == Ints{CU_DEVICE_CPU, CU_DEVICE_INVALID});
    INVALID(cuMemAdvise_v2(session.cells, 4, CU_MEM_ADVISE_SET_READ_MOSTLY, host));

    const auto last_prefetch = [&] {
        return range_attribute(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, memory, 8);
    };
    size_t first = 0;
    CHECK(last_prefetch() == CU_DEVICE_INVALID);
    OK(cuMemPrefetchAsync(memory, page, CU_DEVICE_CPU, session.stream));
    CHECK(last_prefetch() == CU_DEVICE_CPU);
    OK(cuMemPrefetchAsync_v2(memory, page, device, 0, session.stream));
    CHECK(last_prefetch() == 0);
    OK(cuMemPrefetchBatchAsync(&memory, &bytes, 1, &host, &first, 1, 0, session.stream));
    CHECK(last_prefetch() == CU_DEVICE_CPU);
    OK(cuMemDiscardBatchAsync(&memory, &bytes, 1, 0, session.stream));
    OK(cuMemDiscardAndPrefetchBatchAsync(&memory, &bytes, 1, &device, &first, 1, 0, session.stream));
    CHECK(last_prefetch() == 0);
}

TEST_CASE("linear copies go every way, within their allocations") {
    Session session;
    const Ints source = counting(8);
    const CUdeviceptr a = upload(Ints(8)), b = upload(Ints(8));
    Ints seen(8);
    OK(cuMemcpy(a, address_of(source.data()), 32));
    OK(cuMemcpyDtoD_v2(b, a + 16, 16));
    OK(cuMemcpyDtoDAsync_v2(b + 16, a, 8, nullptr));
    OK(cuMemcpyAsync(b + 24, a + 8, 8, nullptr));
    OK(cuMemcpyDtoHAsync_v2(seen.data(), b, 32, nullptr));
    CHECK(seen == Ints{4, 5, 6, 7, 0, 1, 2, 3});
    OK(cuMemcpyHtoD_v2(0, nullptr, 0));
    INVALID(cuMemcpyHtoD_v2(a + 4, source.data(), 32));
    INVALID(cuMemcpyDtoH_v2(seen.data(), address_of(source.data()), 4));
    INVALID(cuMemcpyHtoD_v2(a, nullptr, 4));

    // Pageable memory is the program's again as soon as the call returns.
    Gate gate(session.stream);
    OK(cuMemcpyHtoDAsync_v2(a, seen.data(), 8, session.stream));
    seen[0] = seen[1] = -1;
    gate.open();
    CHECK(download(a, 2) == Ints{4, 5});
}

TEST_CASE("a box is copied between pitched volumes") {
    Session session;
    const Ints volume = counting(4 * 3 * 3);
    const CUdeviceptr memory = upload(Ints(12));
    CUDA_MEMCPY3D box{.srcXInBytes = 4,
                      .srcY = 1,
                      .srcZ = 1,
                      .srcMemoryType = CU_MEMORYTYPE_HOST,
                      .srcHost = volume.data(),
                      .srcPitch = 16,
                      .srcHeight = 3,
                      .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                      .dstDevice = memory,
                      .dstPitch = 12,
                      .dstHeight = 2,
                      .WidthInBytes = 8,
                      .Height = 2,
                      .Depth = 2};
    OK(GENERATE(true, false) ? cuMemcpy3D_v2(&box) : cuMemcpy3DAsync_v2(&box, session.stream));
    CHECK(download(memory, 12) == Ints{17, 18, 0, 21, 22, 0, 29, 30, 0, 33, 34, 0});
    box.Depth = 3;
    INVALID(cuMemcpy3D_v2(&box));
    box.Depth = SIZE_MAX;
    INVALID(cuMemcpy3D_v2(&box));

    Ints column(6);
    CUDA_MEMCPY2D plane{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                        .srcDevice = memory,
                        .srcPitch = 12,
                        .dstMemoryType = CU_MEMORYTYPE_HOST,
                        .dstHost = column.data(),
                        .dstPitch = 4,
                        .WidthInBytes = 4,
                        .Height = 2};
    OK(cuMemcpy2D_v2(&plane));
    plane.srcY = plane.dstY = 2;
    OK(cuMemcpy2DUnaligned_v2(&plane));
    plane.srcXInBytes = plane.dstY = 4;
    OK(cuMemcpy2DAsync_v2(&plane, session.stream));
    CHECK(column == Ints{17, 21, 29, 33, 30, 34});
    plane.WidthInBytes = 8;
    INVALID(cuMemcpy2D_v2(&plane));
}

TEST_CASE("a batch of copies is done whole, or not at all") {
    Session session;
    const CUdeviceptr source = upload(counting(8));
    CUdeviceptr to[] = {session.cells, session.cells + 4}, from[] = {source + 28, source + 8};
    size_t sizes[] = {4, 400}, first = 0, failed = 0;
    CUmemcpyAttributes attributes{CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    INVALID(cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, &failed, session.stream));
    CHECK((failed == 1 && session.cell_value() == 0));
    sizes[1] = 4;
    OK(cuMemcpyBatchAsync(to, from, sizes, 1, &attributes, &first, 1, &failed, session.stream));
    OK(cuMemcpyBatchAsync_v2(to + 1, from + 1, sizes, 1, &attributes, &first, 1, session.stream));

    CUDA_MEMCPY3D_BATCH_OP operation{{CU_MEMCPY_OPERAND_TYPE_POINTER, {{source + 4, 16}}},
                                     {CU_MEMCPY_OPERAND_TYPE_POINTER, {{session.cells + 8}}},
                                     {4, 2, 1},
                                     CU_MEMCPY_SRC_ACCESS_ORDER_ANY};
    OK(cuMemcpy3DBatchAsync(1, &operation, &failed, 0, session.stream));
    operation.dst.op.ptr.ptr += 12;
    OK(cuMemcpy3DBatchAsync_v2(1, &operation, 0, session.stream));
    CHECK(download(session.cells, 8) == Ints{7, 2, 1, 5, 0, 1, 5, 0});
}

TEST_CASE("fills of each width touch only their elements") {
    Session session;
    const CUdeviceptr memory = upload(Ints(12)), rows = memory + 16;
    if (GENERATE(true, false)) {
        OK(cuMemsetD8_v2(memory, 1, 3));
        OK(cuMemsetD16_v2(memory + 4, 0x203, 3));
        OK(cuMemsetD32_v2(memory + 12, 0x4050607, 1));
        OK(cuMemsetD2D8_v2(rows, 16, 8, 2, 2));
        OK(cuMemsetD2D16_v2(rows + 4, 16, 9, 2, 2));
        OK(cuMemsetD2D32_v2(rows + 8, 16, 10, 1, 2));
    } else {
        OK(cuMemsetD8Async(memory, 1, 3, session.stream));
        OK(cuMemsetD16Async(memory + 4, 0x203, 3, session.stream));
        OK(cuMemsetD32Async(memory + 12, 0x4050607, 1, session.stream));
        OK(cuMemsetD2D8Async(rows, 16, 8, 2, 2, session.stream));
        OK(cuMemsetD2D16Async(rows + 4, 16, 9, 2, 2, session.stream));
        OK(cuMemsetD2D32Async(rows + 8, 16, 10, 1, 2, session.stream));
    }
    CHECK(download(memory, 12) ==
          Ints{0x10101, 0x2030203, 0x203, 0x4050607, 0x808, 0x90009, 10, 0, 0x808, 0x90009, 10, 0});
    INVALID(cuMemsetD32_v2(memory + 2, 0, 1));
    INVALID(cuMemsetD32_v2(memory, 0, 13));
    INVALID(cuMemsetD32_v2(memory, 0, size_t{1} << 62));
}

TEST_CASE("the revisions with 32-bit addresses work") {
    Session session(Session::Forms::legacy);
    CUdeviceptr_v1 memory = 0, pitched = 0, base = 0, mapped = 0;
    unsigned pitch = 0, bytes = 0;
    const CUresult allocated = cuMemAlloc(&memory, 64);
    // A device may give registered memory another address.
    if (!attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) &&
        allocated == CUDA_ERROR_NOT_SUPPORTED)
        return;
    OK(allocated);
    OK(cuMemAllocPitch(&pitched, &pitch, 16, 2, 4));
    OK(cuMemGetAddressRange(&base, &bytes, memory + 8));
    CHECK((base == memory && bytes == 64));
    void* host = nullptr;
    OK(cuMemAllocHost(&host, 64));
    OK(cuMemHostGetDevicePointer(&mapped, host, 0));
    CHECK(mapped == address_of(host));

    const Ints source = counting(16);
    Ints seen(16);
    OK(cuMemcpyHtoD(memory, source.data(), 32));
    OK(cuMemcpyHtoDAsync(memory + 32, &source[8], 32, nullptr));
    OK(cuMemsetD8(memory, 1, 1));
    OK(cuMemsetD16(memory + 4, 20, 1));
    OK(cuMemsetD32(memory + 8, 30, 1));
    OK(cuMemsetD2D8(memory + 12, 4, 40, 1, 1));
    OK(cuMemsetD2D16(memory + 16, 4, 50, 1, 1));
    OK(cuMemsetD2D32(memory + 20, 4, 60, 1, 1));
    OK(cuMemcpyDtoD(memory + 24, memory + 4, 4));
    OK(cuMemcpyDtoDAsync(memory + 28, memory + 8, 4, nullptr));
    CUDA_MEMCPY2D_v1 plane{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = memory,
                           .dstXInBytes = 32,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = memory,
                           .WidthInBytes = 4,
                           .Height = 1};
    OK(cuMemcpy2D(&plane));
    plane.dstXInBytes += 4;
    OK(cuMemcpy2DUnaligned(&plane));
    plane.dstXInBytes += 4;
    OK(cuMemcpy2DAsync(&plane, nullptr));
    CUDA_MEMCPY3D_v1 box{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = memory + 4,
                         .dstXInBytes = 44,
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = memory,
                         .WidthInBytes = 4,
                         .Height = 1,
                         .Depth = 1};
    OK(cuMemcpy3D(&box));
    box.dstXInBytes += 4;
    OK(cuMemcpy3DAsync(&box, nullptr));

    CUarray array = nullptr;
    CUDA_ARRAY_DESCRIPTOR_v1 descriptor{8, 0, CU_AD_FORMAT_SIGNED_INT32, 1};
    OK(cuArrayCreate(&array, &descriptor));
    OK(cuMemcpyHtoA(array, 0, &source[3], 4));
    OK(cuMemcpyHtoAAsync(array, 4, &source[4], 4, nullptr));
    OK(cuMemcpyDtoA(array, 8, memory + 20, 4));
    OK(cuMemcpyAtoA(array, 12, array, 0, 4));
    OK(cuMemcpyAtoD(memory + 52, array, 4, 12));
    OK(cuMemcpyDtoH(seen.data(), memory, 32));
    OK(cuMemcpyDtoHAsync(&seen[8], memory + 32, 32, nullptr));
    CHECK(seen == Ints{1, 20, 30, 40, 50, 60, 20, 30, 1, 1, 1, 20, 20, 4, 60, 3});
    seen.resize(2);
    OK(cuMemcpyAtoH(seen.data(), array, 8, 4));
    OK(cuMemcpyAtoHAsync(&seen[1], array, 4, 4, nullptr));
    CHECK(seen == Ints{60, 4});

    CUDA_ARRAY3D_DESCRIPTOR_v1 volume{};
    OK(cuArrayGetDescriptor(&descriptor, array));
    OK(cuArray3DGetDescriptor(&volume, array));
    CHECK((descriptor.Width == 8 && volume.Width == 8));
    OK(cuArray3DCreate(&array, &volume));

    CUtexref reference = nullptr;
    OK(cuTexRefCreate(&reference));
    OK(cuTexRefSetAddress(&bytes, reference, memory, 64));
    OK(cuTexRefSetAddress2D(reference, &(descriptor = {4, 2, CU_AD_FORMAT_FLOAT, 1}), pitched, pitch));
    OK(cuTexRefGetAddress(&base, reference));
    CHECK(base == pitched);
    OK(cuTexRefDestroy(reference));
    OK(cuMemFree(memory));
}

TEST_CASE("add to the memory of another process", "[.child]") {
    Session session(Session::Forms::legacy);
    CUipcMemHandle handle{};
    from_parent("HANDLE", &handle, sizeof handle);
    OK(cuIpcOpenMemHandle_v2(&session.cells, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(session.add_to_cells(10, nullptr));
    OK(cuIpcCloseMemHandle(session.cells));
}

TEST_CASE("device memory is shared between processes") {
    Session session(Session::Forms::legacy);
    if (!pointer_attribute<bool>(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, session.cells)) return;
    OK(session.add_to_cells(1, nullptr));
    CUipcMemHandle handle{};
    CUdeviceptr opened = 0, again = 0;
    CHECK(cuIpcOpenMemHandle_v2(&opened, handle, 0) != CUDA_SUCCESS);
    OK(cuIpcGetMemHandle(&handle, session.cells));
    run_child("add to the memory of another process", {"HANDLE=" + to_hex(&handle, sizeof handle)});
    CHECK(session.cell_value() == 11);

    // HIP cannot open a handle in the process that made it.
    if (!attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)) return;
    OK(cuIpcOpenMemHandle(&opened, handle, 0));
    OK(cuIpcOpenMemHandle_v2(&again, handle, 0));
    OK(cuIpcCloseMemHandle(again));
    CHECK((opened == again && download(opened, 1) == Ints{11}));
    OK(cuIpcCloseMemHandle(opened));
    INVALID(cuIpcCloseMemHandle(opened));
}
