#include <thread>

#include "tests/api/fixture.h"

using namespace api_test;

TEST_CASE("a stream describes itself") {
    Session session;
    int lowest = 1, highest = 1, priority = 0;
    OK(cuCtxGetStreamPriorityRange(&lowest, &highest));
    CUstream stream = nullptr;
    OK(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, -100));
    OK(cuStreamGetPriority(stream, &priority));
    CHECK((lowest == 0 && highest < 0 && priority == highest));
    unsigned flags = 0;
    CUcontext context = nullptr;
    CUdevice device = -1;
    OK(cuStreamGetFlags(stream, &flags));
    OK(cuStreamGetCtx(stream, &context));
    OK(cuStreamGetDevice(stream, &device));
    CHECK((flags == CU_STREAM_NON_BLOCKING && context == session.context && device == 0));

    unsigned long long null_id = 0, named_id = 1, other_thread_id = 0;
    OK(cuStreamGetId(nullptr, &null_id));
    OK(cuStreamGetId(use_per_thread_forms ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY, &named_id));
    std::thread([&] {
        cuCtxSetCurrent(context);
        cuStreamGetId(nullptr, &other_thread_id);
    }).join();
    CHECK(null_id == named_id);
    CHECK((other_thread_id != null_id) == use_per_thread_forms);

    CUstreamAttrValue value{.syncPolicy = CU_SYNC_POLICY_YIELD};
    OK(cuStreamSetAttribute(stream, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    OK(cuStreamCopyAttributes(session.stream, stream));
    value = {};
    OK(cuStreamGetAttribute(session.stream, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    CHECK(value.syncPolicy == CU_SYNC_POLICY_YIELD);
    OK(cuStreamDestroy(stream));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuStreamQuery(stream));
}

TEST_CASE("the legacy stream and the blocking ones wait for each other, and the others do not") {
    Session session;
    CUstream blocking = GENERATE(true, false) ? new_stream(CU_STREAM_DEFAULT) : CU_STREAM_PER_THREAD;
    const bool legacy_first = GENERATE(true, false);
    CUstream first = legacy_first ? CU_STREAM_LEGACY : blocking, second = legacy_first ? blocking : CU_STREAM_LEGACY;
    Gate gate(first);
    OK(session.add_to_cells(2, first));
    OK(launch(session.scale, Session::cell_count, second, {&session.cells}));
    OK(session.add_to_cells(1, session.stream));
    OK(cuStreamSynchronize(session.stream));
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(second));
    gate.open();
    OK(cuStreamSynchronize(second));
    OK(cuStreamQuery(second));
    CHECK(session.cell_value() == 9);
}

TEST_CASE("a wait is for the record that came before it") {
    Session session;
    CUevent start = new_event(), event = new_event(), untimed = new_event(CU_EVENT_DISABLE_TIMING);
    CUstream other = new_stream();
    OK(cuEventQuery(event));
    OK(cuStreamWaitEvent(other, event, 0));
    float time = -1;
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuEventElapsedTime_v2(&time, start, event));

    OK(cuEventRecord(start, session.stream));
    Gate gate(session.stream);
    OK(session.add_to_cells(2, session.stream));
    OK(cuEventRecordWithFlags(event, session.stream, 0));
    FAILS(CUDA_ERROR_NOT_READY, cuEventQuery(event));
    FAILS(CUDA_ERROR_NOT_READY, cuEventElapsedTime_v2(&time, start, event));
    OK(cuStreamWaitEvent(other, event, 0));
    OK(launch(session.scale, Session::cell_count, other, {&session.cells}));
    OK(cuEventRecord(event, new_stream()));
    OK(cuEventSynchronize(event));
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(other));
    OK(cuEventDestroy(event));
    gate.open();
    CHECK(session.cell_value() == 6);

    CUevent end = new_event();
    OK(cuEventRecord(end, session.stream));
    OK(cuEventRecord(untimed, session.stream));
    OK(cuEventSynchronize(untimed));
    OK(cuEventElapsedTime(&time, start, end));
    OK(cuEventElapsedTime_v2(&time, start, end));
    CHECK(time >= 0);
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuEventElapsedTime_v2(&time, start, untimed));
    OK(cuEventDestroy_v2(end));
}

TEST_CASE("the time of a first launch leaves out its compilation") {
    Session session(Session::Forms::legacy);
    CUevent before = new_event(), start = new_event(), end = new_event();
    OK(cuEventRecord(before, session.stream));
    OK(cuEventRecord(start, session.stream));
    OK(cuEventSynchronize(start));
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    OK(session.add_to_cells(1, session.stream));
    OK(cuEventRecord(end, session.stream));
    OK(cuEventSynchronize(end));
    // The pause stands in for a slow compilation. However slow the machine is, it is in one interval and not the other.
    float whole = 0, launch_only = 0;
    OK(cuEventElapsedTime_v2(&whole, before, end));
    OK(cuEventElapsedTime_v2(&launch_only, start, end));
    CHECK((launch_only >= 0 && whole - launch_only > 40));
}

TEST_CASE("a destroyed stream finishes its work") {
    Session session;
    Gate gate(session.stream);
    OK(session.add_to_cells(3, session.stream));
    OK(cuStreamDestroy_v2(session.stream));
    gate.open();
    CHECK(session.cell_value() == 3);
}

TEST_CASE("host functions run in order, and cannot call the driver") {
    Session session;
    Ints seen;
    OK(cuLaunchHostFunc(
        session.stream, [](void* to) { static_cast<Ints*>(to)->push_back(cuCtxSynchronize()); }, &seen));
    OK(cuStreamAddCallback(
        session.stream, [](CUstream, CUresult status, void* to) { static_cast<Ints*>(to)->push_back(status); }, &seen,
        0));
    OK(cuStreamSynchronize(session.stream));
    CHECK(seen == Ints{CUDA_ERROR_NOT_PERMITTED, CUDA_SUCCESS});
}

TEST_CASE("a host function may ask about an event") {
    Session session(Session::Forms::legacy);
    // HIP forbids it.
    if (!attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)) return;
    std::pair question(new_event(), CUDA_ERROR_UNKNOWN);
    const auto ask = [](void* argument) {
        auto& [event, answer] = *static_cast<decltype(question)*>(argument);
        answer = cuEventQuery(event);
    };
    OK(cuEventRecord(question.first, session.stream));
    OK(cuLaunchHostFunc(session.stream, ask, &question));
    OK(cuStreamSynchronize(session.stream));
    CHECK(question.second == CUDA_SUCCESS);
}

TEST_CASE("a stream waits for a value that another writes later") {
    Session session;
    CUdeviceptr flag = upload(Ints(2));
    if (GENERATE(true, false)) {
        void* pinned = nullptr;
        OK(cuMemAllocHost_v2(&pinned, 8));
        flag = address_of(std::memset(pinned, 0, 8));
    }
    CUstream writer = new_stream(), waiter = session.stream;
    CUstreamBatchMemOpParams wait{}, write{};
    wait.waitValue = {
        .operation = CU_STREAM_MEM_OP_WAIT_VALUE_32, .address = flag, .value = 77, .flags = CU_STREAM_WAIT_VALUE_EQ};
    write.writeValue = {.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32, .address = flag, .value = 77};
    const auto released_by = [&](CUresult waiting, const std::function<CUresult()>& writing) {
        OK(waiting);
        FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(waiter));
        OK(writing());
        OK(cuStreamSynchronize(waiter));
    };
    released_by(cuStreamWaitValue32(waiter, flag, 3, CU_STREAM_WAIT_VALUE_GEQ),
                [&] { return cuStreamWriteValue32(writer, flag, 4, 0); });
    released_by(cuStreamWaitValue32_v2(waiter, flag, 2, CU_STREAM_WAIT_VALUE_AND),
                [&] { return cuStreamWriteValue32_v2(writer, flag, 6, 0); });
    released_by(cuStreamBatchMemOp(waiter, 1, &wait, 0), [&] { return cuStreamBatchMemOp_v2(writer, 1, &write, 0); });
    released_by(cuStreamWaitValue64(waiter, flag, UINT64_MAX, CU_STREAM_WAIT_VALUE_EQ),
                [&] { return cuStreamWriteValue64(writer, flag, UINT64_MAX, 0); });
    released_by(cuStreamWaitValue64_v2(waiter, flag, 0, CU_STREAM_WAIT_VALUE_NOR),
                [&] { return cuStreamWriteValue64_v2(writer, flag, 1, 0); });
    CHECK(download(flag, 2) == Ints{1, 0});
    INVALID(cuStreamWaitValue64_v2(waiter, flag + 4, 0, 0));

    // The end of the context must not hang on a value that never comes.
    OK(cuStreamWaitValue32_v2(waiter, flag, 5, CU_STREAM_WAIT_VALUE_EQ));
}

TEST_CASE("see an event of another process", "[.child]") {
    Session session(Session::Forms::legacy);
    CUipcEventHandle handle{};
    from_parent("HANDLE", &handle, sizeof handle);
    CUevent event = nullptr;
    OK(cuIpcOpenEventHandle(&event, handle));
    std::printf("query %d\n", cuEventQuery(event));
}

TEST_CASE("an event is shared between processes") {
    Session session(Session::Forms::legacy);
    CUevent event = new_event(CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING), opened = nullptr;
    CUipcEventHandle handle{};
    INVALID(cuIpcOpenEventHandle(&opened, handle));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuIpcGetEventHandle(&handle, new_event()));
    OK(cuIpcGetEventHandle(&handle, event));
    OK(cuIpcOpenEventHandle(&opened, handle));

    Gate gate(session.stream);
    OK(cuEventRecord(event, session.stream));
    CUstream other = new_stream();
    OK(cuStreamWaitEvent(other, opened, 0));
    const std::vector<std::string> settings{"HANDLE=" + to_hex(&handle, sizeof handle)};
    CHECK_THAT(run_child("see an event of another process", settings), Catch::Contains("query 600"));
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(other));
    gate.open();
    OK(cuStreamSynchronize(other));
    OK(cuEventSynchronize(opened));
    CHECK_THAT(run_child("see an event of another process", settings), Catch::Contains("query 0"));
}
