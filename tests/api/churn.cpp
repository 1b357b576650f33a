// Many threads that create, launch, wait and destroy at random. ZLUDA_TEST_CHURN_SECONDS sets a longer run.
#include <malloc.h>

#include <random>
#include <thread>

#include "tests/api/fixture.h"

using namespace api_test;

namespace {

/// Catch's own checks are not for threads.
void must(CUresult result, int line = __builtin_LINE()) {
    if (result != CUDA_SUCCESS)
        throw std::runtime_error("error " + std::to_string(result) + " at line " + std::to_string(line));
}

/// Adds to a cell in one of many ways, and checks the sum.
void one_round(std::mt19937& random, CUcontext shared_context, CUlibrary library) {
    const auto chance = [&](unsigned one_in) { return random() % one_in == 0; };
    const bool own_context = chance(8), own_module = chance(4), own_stream = !chance(3), pooled = chance(2);
    CUcontext context = shared_context;
    must(own_context ? cuCtxCreate_v2(&context, 0, 0) : cuCtxPushCurrent_v2(context));

    CUmodule module = nullptr;
    CUfunction add = nullptr;
    must(own_module ? cuModuleLoadData(&module, kernels_ptx) : cuLibraryGetModule(&module, library));
    must(cuModuleGetFunction(&add, module, "add"));
    CUstream stream = chance(2) ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
    if (own_stream) must(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CUdeviceptr cell = 0;
    const size_t bytes = 4 + random() % 100000;
    must(pooled ? cuMemAllocAsync(&cell, bytes, stream) : cuMemAlloc_v2(&cell, bytes));

    int expected = static_cast<int>(random() % 1000), result = 0;
    must(cuMemcpyHtoDAsync_v2(cell, &expected, 4, stream));
    for (int amount = static_cast<int>(random() % 5); amount > 0; --amount) {
        const bool captured = own_stream && chance(4);
        if (captured) must(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        must(launch(add, 1, stream, {&cell, &amount}));
        expected += amount;
        if (captured) {
            CUgraph graph = nullptr;
            CUgraphExec executable = nullptr;
            must(cuStreamEndCapture(stream, &graph));
            must(cuGraphInstantiateWithFlags(&executable, graph, 0));
            must(cuGraphDestroy(graph));
            must(cuGraphLaunch(executable, stream));
            must(cuGraphExecDestroy(executable));
        } else if (chance(3)) {
            CUevent event = nullptr;
            must(cuEventCreate(&event, 0));
            must(cuEventRecord(event, stream));
            must(chance(2) ? cuEventSynchronize(event) : cuStreamWaitEvent(CU_STREAM_PER_THREAD, event, 0));
            must(cuEventDestroy_v2(event));
        }
    }
    must(cuMemcpyDtoHAsync_v2(&result, cell, 4, stream));
    must(own_context ? cuCtxSynchronize() : cuStreamSynchronize(stream));
    if (result != expected) throw std::runtime_error("a wrong sum");

    must(pooled ? cuMemFreeAsync(cell, stream) : cuMemFree_v2(cell));
    if (own_context) return must(cuCtxDestroy_v2(context));
    if (own_stream) must(cuStreamDestroy_v2(stream));
    if (own_module) must(cuModuleUnload(module));
    must(cuCtxPopCurrent_v2(nullptr));
}

/// Returns the number of rounds.
size_t churn(unsigned seed, size_t least_rounds, std::chrono::seconds least_time) {
    CUcontext context = nullptr;
    CUlibrary library = nullptr;
    OK(cuCtxCreate_v2(&context, 0, 0));
    OK(cuLibraryLoadData(&library, kernels_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    const auto end = std::chrono::steady_clock::now() + least_time;
    std::vector<std::future<size_t>> threads(16);
    for (std::future<size_t>& thread : threads) {
        thread = std::async(std::launch::async, [=, random = std::mt19937(seed++)]() mutable {
            size_t rounds = 0;
            for (; rounds < least_rounds || std::chrono::steady_clock::now() < end; ++rounds)
                one_round(random, context, library);
            return rounds;
        });
    }
    size_t rounds = 0;
    for (std::future<size_t>& thread : threads) rounds += thread.get();
    OK(cuLibraryUnload(library));
    OK(cuCtxDestroy_v2(context));
    return rounds;
}

size_t heap_bytes_in_use() {
#ifdef _WIN32
    size_t bytes = 0;
    for (_HEAPINFO entry{}; _heapwalk(&entry) == _HEAPOK;) bytes += entry._useflag == _USEDENTRY ? entry._size : 0;
    return bytes;
#else
    return mallinfo2().uordblks;
#endif
}

size_t free_device_memory() {
    size_t free = 0;
    OK(cuCtxSynchronize());
    OK(cuMemGetInfo_v2(&free, nullptr));
    return free;
}

}  // namespace

TEST_CASE("sixteen threads get right answers and leave nothing behind", "[churn]") {
    Session session(Session::Forms::legacy);
    OK(session.add_to_cells(1, nullptr));
    churn(0, 10, {});
    const size_t device_memory = free_device_memory(), host_memory = heap_bytes_in_use();

    const char* seconds = std::getenv("ZLUDA_TEST_CHURN_SECONDS");
    const size_t rounds = churn(100, 100, std::chrono::seconds(seconds ? std::stoi(seconds) : 0));
    CHECK(free_device_memory() == device_memory);
    // Tables and the allocator's own caches grow a little, whatever the number of rounds.
    const auto growth = static_cast<int64_t>(heap_bytes_in_use() - host_memory);
    CHECK(growth < 1 << 20);
    if (seconds) WARN(rounds << " rounds; the heap grew by " << growth << " bytes");
}
