#include <thread>

#include "tests/api/graph_fixture.h"

using namespace api_test;

namespace {

CUstreamCaptureStatus status_of(CUstream stream) {
    CUstreamCaptureStatus status{};
    OK(cuStreamIsCapturing(stream, &status));
    return status;
}

}  // namespace

TEST_CASE("a capture records forks, joins and allocations, and runs nothing") {
    Session session;
    CUstream first = session.stream, second = new_stream();
    CUevent event = new_event();
    CUgraph graph = capture(first, [&] {
        CUdeviceptr temporary = 0;
        OK(cuMemAllocAsync(&temporary, Session::cell_bytes, first));
        OK(cuEventRecord(event, first));
        OK(cuStreamWaitEvent(second, event, 0));
        CHECK(status_of(second) == CU_STREAM_CAPTURE_STATUS_ACTIVE);
        OK(cuMemsetD32Async(temporary, 5, Session::cell_count, second));
        OK(session.add_to_cells(1, first));
        OK(cuEventRecord(event, second));
        OK(cuStreamWaitEvent(first, event, 0));

        CUstreamCaptureStatus status{};
        cuuint64_t id = 0, same_id = 1;
        const CUgraphNode* ends = nullptr;
        size_t count = 0;
        OK(cuStreamGetCaptureInfo(second, &status, &id));
        OK(cuStreamGetCaptureInfo_v2(first, &status, &same_id, nullptr, &ends, &count));
        CHECK((id == same_id && count == 2));
        OK(cuMemcpyDtoDAsync_v2(session.cells, temporary, Session::cell_bytes, first));
        OK(cuMemFreeAsync(temporary, first));
        OK(launch(session.scale, Session::cell_count, first, {&session.cells}));
    });
    size_t edges = 0;
    OK(cuGraphGetEdges(graph, nullptr, nullptr, &edges));
    CHECK((nodes_of(graph).size() == 6 && edges == 6 && status_of(second) == CU_STREAM_CAPTURE_STATUS_NONE));
    CHECK(session.cell_value() == 0);
    FAILS(CUDA_ERROR_CAPTURED_EVENT, cuEventQuery(event));
    CUgraphExec executable = instantiate(graph);
    CHECK(Ints{result_of(session, executable), result_of(session, executable)} == Ints{15, 15});
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

TEST_CASE("a program adds nodes of its own to a capture") {
    Session session;
    CUgraph graph = new_graph(), captured = nullptr;
    CUgraphNode root = nullptr, extra = nullptr;
    OK(cuGraphAddEmptyNode(&root, graph, nullptr, 0));
    OK(cuStreamBeginCaptureToGraph(session.stream, graph, &root, nullptr, 1, CU_STREAM_CAPTURE_MODE_GLOBAL));
    FAILS(CUDA_ERROR_ILLEGAL_STATE, cuGraphDestroy(graph));
    OK(cuGraphAddEmptyNode(&extra, graph, nullptr, 0));
    CUstreamCaptureStatus status{};
    const CUgraphNode* ends = nullptr;
    const CUgraphEdgeData* data = nullptr;
    size_t count = 0;
    OK(cuStreamUpdateCaptureDependencies(session.stream, &extra, 1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
    OK(cuStreamGetCaptureInfo_v3(session.stream, &status, nullptr, &captured, &ends, &data, &count));
    CHECK((captured == graph && Nodes(ends, ends + count) == Nodes{root, extra}));
    OK(cuStreamUpdateCaptureDependencies_v2(session.stream, &extra, nullptr, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    OK(cuEventRecordWithFlags(new_event(), session.stream, CU_EVENT_RECORD_EXTERNAL));
    OK(cuStreamEndCapture(session.stream, &captured));
    CUgraphNode dependency = nullptr;
    OK(cuGraphNodeGetDependencies(nodes_of(graph).at(2), &dependency, &count));
    CHECK((count == 1 && dependency == extra));
}

TEST_CASE("a forbidden call spoils the capture") {
    Session session;
    CUstream stream = new_stream(CU_STREAM_DEFAULT), other = session.stream;
    CUevent outside = new_event(), inside = new_event();
    OK(cuEventRecord(outside, other));
    CUgraph graph = nullptr;
    FAILS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamBeginCapture(CU_STREAM_LEGACY));
    FAILS(CUDA_ERROR_ILLEGAL_STATE, cuStreamEndCapture(stream, &graph));

    const auto spoilt_by = [&](CUresult code, const std::function<CUresult()>& call) {
        OK(cuStreamBeginCapture(stream));
        OK(cuEventRecord(inside, stream));
        FAILS(code, call());
        CHECK(status_of(stream) == CU_STREAM_CAPTURE_STATUS_INVALIDATED);
        FAILS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, session.add_to_cells(1, stream));
        FAILS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
        CHECK(!graph);
    };
    spoilt_by(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [&] { return cuStreamSynchronize(stream); });
    spoilt_by(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [&] { return cuCtxSynchronize(); });
    spoilt_by(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, [&] { return session.add_to_cells(1, CU_STREAM_LEGACY); });
    spoilt_by(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, [&] { return cuStreamWaitEvent(stream, outside, 0); });
    spoilt_by(CUDA_ERROR_CAPTURED_EVENT, [&] { return cuEventSynchronize(inside); });
    spoilt_by(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, [&] {
        OK(cuStreamWaitEvent(other, inside, 0));
        return cuStreamEndCapture(other, &graph);
    });
    OK(cuStreamBeginCapture(other));
    spoilt_by(CUDA_ERROR_STREAM_CAPTURE_MERGE, [&] { return cuStreamWaitEvent(other, inside, 0); });
    FAILS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(other, &graph));

    OK(cuStreamBeginCapture(stream));
    OK(cuEventRecord(inside, stream));
    OK(cuStreamWaitEvent(other, inside, 0));
    OK(session.add_to_cells(1, other));
    FAILS(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, cuStreamEndCapture(stream, &graph));
    CHECK(session.cell_value() == 0);
}

TEST_CASE("the modes of a capture and of a thread decide who may allocate") {
    Session session(Session::Forms::legacy);
    const auto allowed = [&](CUstreamCaptureMode capture_mode, bool in_other_thread, CUstreamCaptureMode thread_mode) {
        OK(cuStreamBeginCapture_v2(session.stream, capture_mode));
        CUresult result = CUDA_ERROR_UNKNOWN;
        const auto allocate = [&] {
            CUdeviceptr memory = 0;
            cuCtxSetCurrent(session.context);
            cuThreadExchangeStreamCaptureMode(&thread_mode);
            result = cuMemAlloc_v2(&memory, 4);
            cuThreadExchangeStreamCaptureMode(&thread_mode);
        };
        in_other_thread ? std::thread(allocate).join() : allocate();
        FAILS(result ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS,
              cuStreamEndCapture(session.stream, nullptr));
        return result == CUDA_SUCCESS;
    };
    constexpr auto global = CU_STREAM_CAPTURE_MODE_GLOBAL, local = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                   relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
    CHECK(!allowed(global, false, global));
    CHECK(!allowed(global, true, global));
    CHECK(!allowed(local, false, local));
    CHECK(allowed(global, true, local));
    CHECK(allowed(local, true, global));
    CHECK(allowed(global, false, relaxed));
    CHECK(allowed(relaxed, false, global));

    OK(cuStreamBeginCapture_v2(session.stream, local));
    CUresult ended = CUDA_SUCCESS;
    std::thread([&] { ended = cuStreamEndCapture(session.stream, nullptr); }).join();
    CHECK(ended == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
}

TEST_CASE("one graph runs kernels on two devices") {
    Session session(Session::Forms::legacy);
    if (device_count() < 2) return;
    OK(cuMemAllocManaged(&session.cells, Session::cell_bytes, CU_MEM_ATTACH_GLOBAL));
    CUevent fork = new_event();
    CUcontext peer = nullptr;
    CUmodule module = nullptr;
    CUfunction scale = nullptr;
    OK(cuCtxCreate_v2(&peer, 0, 1));
    OK(cuModuleLoadData(&module, kernels_ptx));
    OK(cuModuleGetFunction(&scale, module, "scale"));
    CUstream far = new_stream();
    CUevent join = new_event();
    OK(cuCtxPopCurrent_v2(nullptr));

    CUgraph graph = capture(session.stream, [&] {
        OK(session.add_to_cells(2, session.stream));
        OK(cuEventRecord(fork, session.stream));
        OK(cuStreamWaitEvent(far, fork, 0));
        OK(launch(scale, Session::cell_count, far, {&session.cells}));
        OK(cuEventRecord(join, far));
        OK(cuStreamWaitEvent(session.stream, join, 0));
        OK(session.add_to_cells(1, session.stream));
    });
    CHECK(result_of(session, instantiate(graph)) == 7);
    OK(cuCtxDestroy_v2(peer));
}
