#include <thread>

#include "tests/api/fixture.h"

using namespace api_test;

namespace {

CUcontext current() {
    CUcontext context = nullptr;
    OK(cuCtxGetCurrent(&context));
    return context;
}

bool primary_is_active(unsigned expected_flags) {
    unsigned flags = 0;
    int active = 0;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    CHECK(flags == expected_flags);
    return active;
}

}  // namespace

TEST_CASE("each thread has a stack of contexts") {
    Session session(Session::Forms::legacy);
    CUcontext second = nullptr, third = nullptr, popped = nullptr;
    OK(cuCtxCreate(&second, CU_CTX_SCHED_YIELD, 0));
    OK(cuCtxCreate_v3(&third, nullptr, 0, 0, 0));
    OK(cuCtxPopCurrent(&popped));
    CHECK((popped == third && current() == second));
    unsigned flags = 0, version = 0;
    OK(cuCtxGetFlags(&flags));
    CHECK(flags == CU_CTX_SCHED_YIELD);
    OK(cuCtxSetFlags(CU_CTX_SCHED_SPIN));
    INVALID(cuCtxSetFlags(CU_CTX_SCHED_SPIN | CU_CTX_SCHED_YIELD));
    OK(cuCtxGetApiVersion(third, &version));
    unsigned long long id = 0, other_id = 0;
    OK(cuCtxGetId(nullptr, &id));
    OK(cuCtxGetId(third, &other_id));
    CHECK((id != other_id && version == 3020));

    CUresult elsewhere = CUDA_SUCCESS;
    std::thread([&] { elsewhere = cuCtxSynchronize(); }).join();
    CHECK(elsewhere == CUDA_ERROR_INVALID_CONTEXT);

    OK(cuCtxPushCurrent(third));
    OK(cuCtxPushCurrent_v2(second));
    OK(cuCtxDestroy(third));
    OK(cuCtxPopCurrent_v2(nullptr));
    FAILS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuCtxSynchronize());
    FAILS(CUDA_ERROR_INVALID_CONTEXT, cuCtxSetCurrent(third));
    OK(cuCtxSetCurrent(nullptr));

    OK(cuCtxAttach(&popped, 0));
    OK(cuCtxDetach(second));
    OK(cuCtxSynchronize_v2(second));
    OK(cuCtxDetach(second));
    CHECK(current() == session.context);
    CUdevice device = -1;
    OK(cuCtxGetDevice(&device));
    CHECK(device == 0);
    FAILS(CUDA_ERROR_INVALID_CONTEXT, cuCtxGetDevice_v2(&device, second));
}

TEST_CASE("the primary context is counted, and a reset ends what it holds") {
    Session session(Session::Forms::legacy);
    CUcontext primary = nullptr, again = nullptr;
    OK(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_SPIN));
    CHECK(!primary_is_active(CU_CTX_SCHED_SPIN));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    CHECK((primary == again && primary_is_active(CU_CTX_SCHED_SPIN)));
    FAILS(CUDA_ERROR_INVALID_CONTEXT, cuCtxDestroy_v2(primary));

    OK(cuCtxPushCurrent_v2(primary));
    const CUdeviceptr memory = upload({1});
    CUstream stream = new_stream();
    CUevent event = new_event();
    FAILS(CUDA_ERROR_INVALID_HANDLE, session.add_to_cells(1, stream));
    OK(cuDevicePrimaryCtxReset(0));
    CHECK(!primary_is_active(0));
    INVALID(cuMemFree_v2(memory));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuStreamQuery(stream));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuEventQuery(event));
    OK(cuDevicePrimaryCtxReset_v2(0));
    OK(cuDevicePrimaryCtxSetFlags_v2(0, 0));

    const CUdeviceptr later = upload({2});
    OK(cuDevicePrimaryCtxRelease(0));
    CHECK(download(later, 1) == Ints{2});
    OK(cuDevicePrimaryCtxRelease_v2(0));
    FAILS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuCtxSynchronize());
    FAILS(CUDA_ERROR_INVALID_CONTEXT, cuDevicePrimaryCtxRelease_v2(0));
    OK(cuCtxPopCurrent_v2(nullptr));
    CHECK(session.cell_value() == 0);
}

TEST_CASE("a handle of another kind, or of none, is an error") {
    Session session(Session::Forms::legacy);
    int local = 0;
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuEventQuery(reinterpret_cast<CUevent>(session.stream)));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuStreamSynchronize(reinterpret_cast<CUstream>(&local)));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuModuleUnload(nullptr));
    FAILS(CUDA_ERROR_INVALID_HANDLE, launch(reinterpret_cast<CUfunction>(session.module), 1, nullptr, {}));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuStreamDestroy_v2(CU_STREAM_LEGACY));
    INVALID(cuGraphDestroy(reinterpret_cast<CUgraph>(session.context)));
}

TEST_CASE("a context keeps its limits and preferences") {
    Session session(Session::Forms::legacy);
    size_t value = 0;
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4001));
    OK(cuCtxGetLimit(&value, CU_LIMIT_STACK_SIZE));
    CHECK(value == 4016);
    INVALID(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, SIZE_MAX));
    FAILS(CUDA_ERROR_UNSUPPORTED_LIMIT, cuCtxGetLimit(&value, CU_LIMIT_MAX));

    CUfunc_cache cache{};
    OK(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
    OK(cuCtxGetCacheConfig(&cache));
    CHECK(cache == CU_FUNC_CACHE_PREFER_L1);
    CUsharedconfig banks{};
    OK(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
    OK(cuCtxGetSharedMemConfig(&banks));
    CHECK(banks == CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
    CUexecAffinityParam affinity{};
    OK(cuCtxGetExecAffinity(&affinity, CU_EXEC_AFFINITY_TYPE_SM_COUNT));
    CHECK(static_cast<int>(affinity.param.smCount.val) == attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    OK(cuCtxResetPersistingL2Cache());
    OK(cuProfilerStart());
    OK(cuProfilerStop());
}

TEST_CASE("a green context shares the primary one's memory, and has events for all its streams") {
    OK(cuInit(0));
    CUdevResource whole{}, part{}, rest{}, seen{};
    OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    unsigned groups = 0;
    OK(cuDevSmResourceSplitByCount(nullptr, &groups, &whole, nullptr, 0, 1));
    CHECK(groups == whole.sm.smCount);
    groups = 1;
    OK(cuDevSmResourceSplitByCount(&part, &groups, &whole, &rest, 0, 1));
    CHECK(part.sm.smCount + rest.sm.smCount == whole.sm.smCount);
    CUdevResourceDesc description = nullptr;
    OK(cuDevResourceGenerateDesc(&description, &part, 1));
    CUgreenCtx green = nullptr, owner = nullptr;
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuGreenCtxGetDevResource(green, &seen, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(seen.sm.smCount == 1);

    CUcontext context = nullptr, primary = nullptr, reported = nullptr;
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxFromGreenCtx(&context, green));
    OK(cuCtxPushCurrent_v2(context));
    unsigned long long id = 0, same_id = 1;
    OK(cuGreenCtxGetId(nullptr, &id));
    OK(cuCtxGetId(context, &same_id));
    CHECK(id == same_id);
    const CUdeviceptr memory = upload({0});
    CUstream stream = nullptr;
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    OK(cuStreamGetGreenCtx(stream, &owner));
    OK(cuStreamGetCtx_v2(stream, &reported, nullptr));
    OK(cuStreamGetCtx_v2_ptsz(stream, &reported, &owner));
    CHECK((owner == green && reported == primary));
    {
        Gate gate(stream);
        OK(cuMemsetD32Async(memory, 9, 1, stream));
        CUevent event = new_event();
        OK(cuGreenCtxRecordEvent(green, event));
        FAILS(CUDA_ERROR_NOT_READY, cuEventQuery(event));
        OK(cuGreenCtxWaitEvent(green, event));
        FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(new_stream()));
    }
    OK(cuGreenCtxDestroy(green));

    OK(cuCtxPushCurrent_v2(primary));
    OK(cuCtxGetDevResource(primary, &seen, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(seen.sm.smCount == whole.sm.smCount);
    CHECK(download(memory, 1) == Ints{9});
    OK(cuCtxPopCurrent_v2(nullptr));
    OK(cuDevicePrimaryCtxRelease_v2(0));
}

TEST_CASE("one context can wait for all of another") {
    Session session;
    Gate gate(session.stream);
    OK(session.add_to_cells(4, session.stream));
    CUevent event = new_event();
    OK(cuCtxRecordEvent(session.context, event));
    CUcontext other = nullptr;
    OK(cuCtxCreate_v2(&other, 0, 0));
    OK(cuCtxWaitEvent(other, event));
    CUstream stream = new_stream();
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
    gate.open();
    CHECK(download(session.cells, 1) == Ints{4});
    OK(cuCtxDestroy_v2(other));
}

TEST_CASE("two devices are peers") {
    Session session;
    if (device_count() < 2) return;
    int can = 0, supported = 0;
    OK(cuDeviceCanAccessPeer(&can, 0, 0));
    CHECK(!can);
    OK(cuDeviceCanAccessPeer(&can, 1, 0));
    OK(cuDeviceGetP2PAttribute(&supported, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 1, 0));
    CHECK(can == supported);
    const CUatomicOperation operation = CU_ATOMIC_OPERATION_FLOAT_MAX;
    unsigned capabilities = 1;
    OK(cuDeviceGetP2PAtomicCapabilities(&capabilities, &operation, 1, 1, 0));
    CHECK(capabilities == 0);

    OK(session.add_to_cells(6, CU_STREAM_LEGACY));
    CUcontext peer = nullptr;
    OK(cuCtxCreate_v2(&peer, 0, 1));
    CUdevice device = 0;
    OK(cuCtxGetDevice_v2(&device, peer));
    CHECK(device == 1);
    if (can) {
        OK(cuCtxEnablePeerAccess(session.context, 0));
        FAILS(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, cuCtxEnablePeerAccess(session.context, 0));
        OK(cuCtxDisablePeerAccess(session.context));
    }
    FAILS(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, cuCtxDisablePeerAccess(session.context));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuEventRecord(new_event(), session.stream));

    const CUdeviceptr memory = upload(Ints(5));
    OK(cuMemcpyPeer(memory, peer, session.cells, session.context, 4));
    OK(cuMemcpyPeerAsync(memory + 4, peer, session.cells, session.context, 4, nullptr));
    CUDA_MEMCPY3D_PEER copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                            .srcDevice = session.cells,
                            .srcContext = session.context,
                            .dstXInBytes = 8,
                            .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                            .dstDevice = memory,
                            .dstContext = peer,
                            .WidthInBytes = 4,
                            .Height = 1,
                            .Depth = 1};
    OK(cuMemcpy3DPeer(&copy));
    copy.dstXInBytes = 12;
    OK(cuMemcpy3DPeerAsync(&copy, nullptr));
    CHECK(download(memory, 5) == Ints{6, 6, 6, 6, 0});
    OK(cuCtxDestroy_v2(peer));
}

TEST_CASE("a thread reads back in one context what it has launched in another") {
    Session session(Session::Forms::legacy);
    CUcontext other = nullptr;
    OK(cuLaunchHostFunc(nullptr, [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); }, nullptr));
    OK(session.add_to_cells(4, nullptr));
    OK(cuCtxCreate_v2(&other, 0, 0));
    int seen = 0;
    OK(cuMemcpyDtoH_v2(&seen, session.cells, sizeof seen));
    OK(cuCtxDestroy_v2(other));
    CHECK(seen == 4);
}

TEST_CASE("a reset gives managed variables their first values, unless another context uses them") {
    CUlibrary library = nullptr;
    CUcontext primary = nullptr;
    CUdeviceptr address = 0;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxPushCurrent_v2(primary));
    OK(cuLibraryLoadData(&library, kernels_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    OK(cuLibraryGetManaged(&address, nullptr, library, "shared_count"));
    int& value = *reinterpret_cast<int*>(address);
    value = 8;
    {
        const Session session(Session::Forms::legacy);
        OK(cuDevicePrimaryCtxReset_v2(0));
        CHECK(value == 8);
    }
    OK(cuCtxSynchronize());
    OK(cuDevicePrimaryCtxReset_v2(0));
    CHECK(value == 7);
    OK(cuLibraryUnload(library));
    OK(cuDevicePrimaryCtxRelease_v2(0));
    OK(cuCtxPopCurrent_v2(nullptr));
}
