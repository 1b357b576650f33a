#include "support/os/file.h"
#include "tests/api/graph_fixture.h"

using namespace api_test;

namespace {

/// The parameters of a node that runs `add` or `scale` on the cells.
template <typename Parameters>
struct KernelNode {
    KernelNode(Session& session, CUfunction function, int its_amount = 0)
        : amount(its_amount),
          arguments{&session.cells, &amount},
          parameters{function, 1, 1, 1, Session::cell_count, 1, 1, 0, arguments} {}
    const Parameters* get() const { return &parameters; }

    int amount;
    void* arguments[2];
    Parameters parameters;
};
using Kernel = KernelNode<CUDA_KERNEL_NODE_PARAMS>;
using OldKernel = KernelNode<CUDA_KERNEL_NODE_PARAMS_v1>;

CUDA_MEMCPY3D copy_of(CUdeviceptr to, CUdeviceptr from) {
    return {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
            .srcDevice = from,
            .dstMemoryType = CU_MEMORYTYPE_DEVICE,
            .dstDevice = to,
            .WidthInBytes = Session::cell_bytes,
            .Height = 1,
            .Depth = 1};
}

uint64_t graph_memory(CUgraphMem_attribute which) {
    uint64_t bytes = 0;
    OK(cuDeviceGetGraphMemAttribute(0, which, &bytes));
    return bytes;
}

}  // namespace

TEST_CASE("edges decide the order, and can be read and changed") {
    Session session;
    CUgraph graph = new_graph();
    CUgraphNode scale = nullptr, add = nullptr, empty = nullptr, from[3] = {}, to[3] = {};
    OK(cuGraphAddKernelNode_v2(&scale, graph, nullptr, 0, Kernel(session, session.scale).get()));
    OK(cuGraphAddKernelNode(&add, graph, nullptr, 0, OldKernel(session, session.add, 2).get()));
    OK(cuGraphAddEmptyNode(&empty, graph, &scale, 1));
    OK(cuGraphAddDependencies(graph, &add, &scale, 1));
    INVALID(cuGraphAddDependencies(graph, &add, &scale, 1));
    INVALID(cuGraphAddEmptyNode(from, new_graph(), &add, 1));
    CHECK(result_of(session, instantiate(graph)) == 6);

    size_t count = 3;
    OK(cuGraphGetEdges(graph, from, to, &count));
    CHECK((count == 2 && Nodes(from, from + 3) == Nodes{add, scale, nullptr} &&
           Nodes(to, to + 2) == Nodes{scale, empty}));
    OK(cuGraphGetRootNodes(graph, from, &count));
    CHECK((count == 1 && from[0] == add));
    OK(cuGraphNodeGetDependencies(empty, from, &count));
    OK(cuGraphNodeGetDependentNodes(add, to, &count));
    CHECK((from[0] == scale && to[0] == scale));

    OK(cuGraphAddDependencies(graph, &empty, &add, 1));
    CUgraphExec executable = nullptr;
    CUDA_GRAPH_INSTANTIATE_PARAMS report{};
    INVALID(cuGraphInstantiateWithParams(&executable, graph, &report));
    CHECK(report.result_out == CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE);
    char log[40];
    INVALID(cuGraphInstantiate_v2(&executable, graph, nullptr, log, sizeof log));
    CHECK(log == std::string("the graph has a cycle"));
    OK(cuGraphDestroyNode(empty));
    OK(cuGraphRemoveDependencies(graph, &add, &scale, 1));

    CUgraphEdgeData data{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC},
        seen[3] = {};
    OK(cuGraphAddDependencies_v2(graph, &scale, &add, &data, 1));
    FAILS(CUDA_ERROR_LOSSY_QUERY, cuGraphGetEdges(graph, from, to, &count));
    OK(cuGraphGetEdges_v2(graph, from, to, seen, &count));
    OK(cuGraphNodeGetDependencies_v2(add, from, seen + 1, &count));
    OK(cuGraphNodeGetDependentNodes_v2(scale, to, seen + 2, &count));
    CHECK((seen[0].type && seen[1].type && seen[2].type));
    OK(cuGraphInstantiateWithParams(&executable, graph, &report));
    OK(cuGraphUpload(executable, session.stream));
    INVALID(cuGraphRemoveDependencies(graph, &scale, &add, 1));
    OK(cuGraphRemoveDependencies_v2(graph, &scale, &add, &data, 1));
    OK(cuGraphDestroy(graph));
    INVALID(cuGraphDestroyNode(add));
    CHECK(result_of(session, executable) == 2);
    OK(cuGraphExecDestroy(executable));
    INVALID(cuGraphLaunch(executable, session.stream));
}

TEST_CASE("a kernel node changes apart in a graph, its clone and its executable") {
    Session session(Session::Forms::legacy);
    CUgraph graph = capture(session.stream, [&] { OK(session.add_to_cells(1, session.stream)); }), clone = nullptr;
    CUgraphNode node = nodes_of(graph)[0], cloned = nullptr;
    CUgraphExec executable = nullptr, other = nullptr;
    OK(cuGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphNodeFindInClone(&cloned, node, clone));
    OK(cuGraphKernelNodeSetParams_v2(node, Kernel(session, session.add, 2).get()));
    OK(cuGraphKernelNodeSetParams(cloned, OldKernel(session, session.add, 3).get()));
    CUDA_KERNEL_NODE_PARAMS seen{};
    CUDA_KERNEL_NODE_PARAMS_v1 old_seen{};
    OK(cuGraphKernelNodeGetParams_v2(node, &seen));
    OK(cuGraphKernelNodeGetParams(cloned, &old_seen));
    CHECK((seen.func == session.add && *static_cast<int*>(seen.kernelParams[1]) == 2 &&
           *static_cast<int*>(old_seen.kernelParams[1]) == 3));
    OK(cuGraphInstantiate_v2(&other, clone, nullptr, nullptr, 0));
    CHECK(Ints{result_of(session, executable), result_of(session, other)} == Ints{1, 3});

    OK(cuGraphExecKernelNodeSetParams(executable, node, OldKernel(session, session.add, 4).get()));
    {
        const Gate gate(session.stream);
        OK(cuGraphLaunch(executable, session.stream));
        OK(cuGraphExecKernelNodeSetParams_v2(executable, node, Kernel(session, session.scale).get()));
        // A second launch waits for the first, even in another stream.
        OK(cuGraphLaunch(executable, new_stream()));
    }
    CHECK(session.cell_value() == 21);
    INVALID(cuGraphExecKernelNodeSetParams_v2(executable, cloned, Kernel(session, session.scale).get()));

    unsigned enabled = 1;
    CUgraphExecUpdateResultInfo update{};
    OK(cuGraphNodeSetEnabled(executable, node, 0));
    OK(cuGraphExecUpdate_v2(executable, clone, &update));
    OK(cuGraphNodeGetEnabled(executable, node, &enabled));
    CHECK((!enabled && result_of(session, executable) == 0));
    OK(cuGraphNodeSetEnabled(executable, node, 1));
    CHECK(result_of(session, executable) == 3);
    OK(cuGraphExecUpdate(executable, graph, &update.errorNode, &update.result));
    CHECK(result_of(session, executable) == 2);

    CUgraph fill = capture(session.stream, [&] { OK(cuMemsetD8Async(session.cells, 0, 1, session.stream)); });
    FAILS(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate_v2(executable, fill, &update));
    CHECK((update.result == CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED && update.errorNode == nodes_of(fill)[0]));
    FAILS(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate(executable, new_graph(), nullptr, &update.result));
    CHECK((update.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED && result_of(session, executable) == 2));

    CUkernelNodeAttrValue value{.priority = -2};
    OK(cuGraphKernelNodeSetAttribute(node, CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, &value));
    OK(cuGraphKernelNodeCopyAttributes(cloned, node));
    OK(cuGraphKernelNodeGetAttribute(cloned, CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, &(value = {})));
    CHECK(value.priority == -2);
    OK(cuModuleUnload(session.module));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuGraphLaunch(executable, session.stream));
}

TEST_CASE("fills, copies, values, host functions and children are nodes that can be changed") {
    Session session(Session::Forms::legacy);
    const CUdeviceptr staging = upload(Ints(8)), sevens = upload(Ints(8, 7)), flag = upload({0});
    const auto adding = [&](int amount) {
        return capture(session.stream, [&] { OK(session.add_to_cells(amount, session.stream)); });
    };
    int calls[2] = {};
    CUDA_MEMSET_NODE_PARAMS fill{staging, 0, 1, 4, 8, 1};
    CUDA_MEMCPY3D copy = copy_of(session.cells, sevens);
    CUDA_HOST_NODE_PARAMS host{[](void* count) { ++*static_cast<int*>(count); }, nullptr};
    CUstreamBatchMemOpParams write{};
    write.writeValue = {.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32, .address = flag, .value = 1};
    CUDA_BATCH_MEM_OP_NODE_PARAMS values{session.context, 1, &write, 0};

    CUgraph graph = new_graph(), child = nullptr;
    CUgraphNode n[5] = {};
    OK(cuGraphAddMemsetNode(n, graph, nullptr, 0, &fill, session.context));
    OK(cuGraphAddMemcpyNode(n + 1, graph, n, 1, &copy, session.context));
    OK(cuGraphAddChildGraphNode(n + 2, graph, n + 1, 1, adding(100)));
    OK(cuGraphAddHostNode(n + 3, graph, n + 2, 1, &host));
    OK(cuGraphAddBatchMemOpNode(n + 4, graph, n + 2, 2, &values));
    fill.value = write.writeValue.value = 2;
    copy.srcDevice = staging;
    host.userData = calls;
    OK(cuGraphMemsetNodeSetParams(n[0], &fill));
    OK(cuGraphMemcpyNodeSetParams(n[1], &copy));
    OK(cuGraphHostNodeSetParams(n[3], &host));
    OK(cuGraphBatchMemOpNodeSetParams(n[4], &values));
    INVALID(cuGraphHostNodeSetParams(n[0], &host));
    CUgraphExec executable = instantiate(graph);
    CHECK(result_of(session, executable) == 102);
    CHECK((calls[0] == 1 && download(flag, 1) == Ints{2}));

    fill.value = write.writeValue.value = 3;
    copy.srcDevice = sevens;
    host.userData = calls + 1;
    OK(cuGraphExecMemsetNodeSetParams(executable, n[0], &fill, session.context));
    OK(cuGraphExecMemcpyNodeSetParams(executable, n[1], &copy, session.context));
    OK(cuGraphExecChildGraphNodeSetParams(executable, n[2], adding(200)));
    INVALID(cuGraphExecChildGraphNodeSetParams(executable, n[2], new_graph()));
    OK(cuGraphExecHostNodeSetParams(executable, n[3], &host));
    OK(cuGraphExecBatchMemOpNodeSetParams(executable, n[4], &values));
    CHECK(result_of(session, executable) == 207);
    CHECK((calls[0] == 1 && calls[1] == 1 && download(flag, 1) == Ints{3} && download(staging, 1) == Ints{3}));

    OK(cuGraphMemsetNodeGetParams(n[0], &fill));
    OK(cuGraphMemcpyNodeGetParams(n[1], &copy));
    OK(cuGraphHostNodeGetParams(n[3], &host));
    OK(cuGraphBatchMemOpNodeGetParams(n[4], &values));
    CHECK((fill.value == 2 && copy.srcDevice == staging && host.userData == calls &&
           values.paramArray->writeValue.value == 2));
    OK(cuGraphChildGraphNodeGetGraph(n[2], &child));
    CUgraphNodeType type{};
    OK(cuGraphNodeGetType(nodes_of(child)[0], &type));
    CHECK(type == CU_GRAPH_NODE_TYPE_KERNEL);
    INVALID(cuGraphDestroy(child));

    CUgraphNodeParams general{.type = CU_GRAPH_NODE_TYPE_GRAPH, .graph = {adding(300)}};
    OK(cuGraphNodeSetParams(n[2], &general));
    OK(cuGraphExecNodeSetParams(executable, n[2], &general));
    CHECK(Ints{result_of(session, executable), result_of(session, instantiate(graph))} == Ints{307, 302});

    OK(cuGraphDebugDotPrint(graph, scratch_path("graph.dot").c_str(), CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE));
    CHECK_THAT(zluda::os::read_file(scratch_path("graph.dot")),
               Catch::Contains("graph_node_2 -> graph_node_4;") &&
                   Catch::Contains(R"(KERNEL\nadd\n<<<(1, 1, 1), (8, 1, 1), 0>>>)"));
    FAILS(CUDA_ERROR_OPERATING_SYSTEM, cuGraphDebugDotPrint(graph, scratch_path("absent/graph.dot").c_str(), 0));
}

TEST_CASE("event nodes tie a graph to other streams") {
    Session session(Session::Forms::legacy);
    CUevent spare = new_event(), before = new_event(), after = new_event(), seen[2] = {};
    CUgraph graph = new_graph();
    CUgraphNode wait = nullptr, record = nullptr;
    OK(cuGraphAddEventWaitNode(&wait, graph, nullptr, 0, before));
    OK(cuGraphAddEventRecordNode(&record, graph, &wait, 1, after));
    OK(cuGraphEventWaitNodeSetEvent(wait, spare));
    OK(cuGraphEventRecordNodeSetEvent(record, spare));
    OK(cuGraphEventWaitNodeGetEvent(wait, seen));
    OK(cuGraphEventRecordNodeGetEvent(record, seen + 1));
    CHECK((seen[0] == spare && seen[1] == spare));
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphExecEventWaitNodeSetEvent(executable, wait, before));
    OK(cuGraphExecEventRecordNodeSetEvent(executable, record, after));

    Gate gate(session.stream);
    OK(cuEventRecord(before, session.stream));
    OK(cuGraphLaunch(executable, new_stream()));
    FAILS(CUDA_ERROR_NOT_READY, cuEventQuery(after));
    gate.open();
    OK(cuEventSynchronize(after));
}

TEST_CASE("a graph's memory is the program's from a launch until it is freed") {
    Session session(Session::Forms::legacy);
    const uint64_t before = graph_memory(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT);
    CUgraph graph = new_graph(), freeing = new_graph(), clone = nullptr;
    CUDA_MEM_ALLOC_NODE_PARAMS first{
        {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}}, nullptr, 0, 4096};
    CUDA_MEM_ALLOC_NODE_PARAMS second = first, seen{};
    CUgraphNode n[5] = {};
    OK(cuGraphAddMemAllocNode(n, graph, nullptr, 0, &first));
    OK(cuGraphAddMemFreeNode(n + 1, graph, n, 1, first.dptr));
    INVALID(cuGraphAddMemFreeNode(n + 4, freeing, nullptr, 0, first.dptr));
    INVALID(cuGraphAddMemFreeNode(n + 4, freeing, nullptr, 0, session.cells));
    OK(cuGraphAddMemAllocNode(n + 2, graph, n + 1, 1, &second));
    CUgraphNodeParams fill{.type = CU_GRAPH_NODE_TYPE_MEMSET, .memset = {second.dptr, 0, 5, 4, 1, 1, session.context}};
    OK(cuGraphAddNode(n + 3, graph, n + 2, 1, &fill));
    OK(cuGraphAddMemFreeNode(n + 4, freeing, nullptr, 0, second.dptr));
    CUdeviceptr freed = 0;
    OK(cuGraphMemAllocNodeGetParams(n[2], &seen));
    OK(cuGraphMemFreeNodeGetParams(n[4], &freed));
    CHECK((second.dptr == first.dptr && seen.dptr == second.dptr && freed == second.dptr));
    CHECK(graph_memory(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT) == before + 4096);
    FAILS(CUDA_ERROR_NOT_SUPPORTED, cuGraphClone(&clone, graph));

    CUgraphExec allocate = instantiate(graph), free = instantiate(freeing);
    INVALID(cuGraphLaunch(free, session.stream));
    OK(cuGraphLaunch(allocate, session.stream));
    CHECK(download(second.dptr, 1) == Ints{5});
    INVALID(cuGraphLaunch(allocate, session.stream));
    OK(cuGraphLaunch(free, session.stream));
    OK(cuGraphLaunch(allocate, session.stream));
    OK(cuMemFreeAsync(second.dptr, session.stream));
    INVALID(cuMemFree_v2(second.dptr));
    OK(cuGraphExecDestroy(allocate));

    allocate = instantiate(graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    cuuint64_t flags = 0;
    OK(cuGraphExecGetFlags(allocate, &flags));
    CHECK(flags == CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    for (int i = 0; i < 2; ++i) OK(cuGraphLaunch(allocate, session.stream));
    for (CUgraphExec executable : {allocate, free}) OK(cuGraphExecDestroy(executable));
    for (CUgraph made : {graph, freeing}) OK(cuGraphDestroy(made));
    CHECK(download(second.dptr, 1) == Ints{5});
    OK(cuMemFree_v2(second.dptr));
    OK(cuDeviceGraphMemTrim(0));
    OK(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &(flags = 0)));
    CHECK(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH) == before);
}

TEST_CASE("kernels steer conditional nodes") {
    Session session(Session::Forms::legacy);
    // Sets the condition to what the first cell lacks of `limit`.
    const std::string text =
        module_text(R"(.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
        .entry steer(.param .u64 cells, .param .u64 condition, .param .u32 limit) {
            .reg .b32 %r<2>; .reg .b64 %d<2>; .param .b64 handle; .param .b32 value;
            ld.param.u64 %d0, [cells]; ld.param.u64 %d1, [condition]; ld.param.u32 %r0, [limit];
            ld.global.u32 %r1, [%d0]; sub.u32 %r0, %r0, %r1;
            st.param.b64 [handle], %d1; st.param.b32 [value], %r0;
            call cudaGraphSetConditional, (handle, value);
        })");
    CUmodule module = nullptr;
    CUfunction steer = nullptr;
    OK(cuModuleLoadData(&module, text.c_str()));
    OK(cuModuleGetFunction(&steer, module, "steer"));

    // Body i adds i + 1.
    const auto run = [&](CUgraphConditionalNodeType type, unsigned bodies, int limit) {
        CUgraph graph = new_graph();
        CUgraphConditionalHandle handle = 0;
        OK(cuGraphConditionalHandleCreate(&handle, graph, session.context, 1, CU_GRAPH_COND_ASSIGN_DEFAULT));
        CUgraphExec executable = nullptr;
        INVALID(cuGraphInstantiateWithFlags(&executable, graph, 0));
        const auto fill = [&](CUgraph target, int amount, bool steers) {
            OK(cuStreamBeginCaptureToGraph(session.stream, target, nullptr, nullptr, 0,
                                           CU_STREAM_CAPTURE_MODE_RELAXED));
            if (amount) OK(session.add_to_cells(amount, session.stream));
            if (steers) OK(launch(steer, 1, session.stream, {&session.cells, &handle, &limit}));
            OK(cuStreamEndCapture(session.stream, nullptr));
        };
        const bool loops = type == CU_GRAPH_COND_TYPE_WHILE;
        fill(graph, 0, !loops);
        const Nodes before = nodes_of(graph);
        CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                     .conditional = {handle, type, bodies, nullptr, session.context}};
        CUgraphNode node = nullptr;
        OK(cuGraphAddNode_v2(&node, graph, before.data(), nullptr, before.size(), &parameters));
        for (unsigned i = 0; i < bodies; ++i) fill(parameters.conditional.phGraph_out[i], i + 1, loops);
        executable = instantiate(graph);
        {
            const Gate launch_must_not_wait(session.stream);
            OK(cuMemsetD32Async(session.cells, 0, Session::cell_count, session.stream));
            OK(cuGraphLaunch(executable, session.stream));
        }
        return result_of(session, executable);
    };
    CHECK(Ints{run(CU_GRAPH_COND_TYPE_IF, 1, 0), run(CU_GRAPH_COND_TYPE_IF, 2, 9), run(CU_GRAPH_COND_TYPE_IF, 2, 0)} ==
          Ints{0, 1, 2});
    CHECK(Ints{run(CU_GRAPH_COND_TYPE_SWITCH, 4, 2), run(CU_GRAPH_COND_TYPE_SWITCH, 4, 4)} == Ints{3, 0});
    CHECK(run(CU_GRAPH_COND_TYPE_WHILE, 1, 17) == 17);
}

TEST_CASE("a user object lives while the program, a graph or a launch holds it") {
    Session session(Session::Forms::legacy);
    static std::promise<void> destroyed;
    CUuserObject object = nullptr;
    OK(cuUserObjectCreate(
        &object, nullptr, [](void*) { destroyed.set_value(); }, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuUserObjectRetain(object, 2));
    CUgraph graph = new_graph();
    OK(cuGraphRetainUserObject(graph, object, 2, CU_GRAPH_USER_OBJECT_MOVE));
    INVALID(cuUserObjectRelease(object, 2));
    OK(cuUserObjectRelease(object, 1));
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphReleaseUserObject(graph, object, 2));
    Gate gate(session.stream);
    OK(cuGraphLaunch(executable, session.stream));
    OK(cuGraphExecDestroy(executable));
    OK(cuUserObjectRetain(object, 1));
    OK(cuUserObjectRelease(object, 1));
    gate.open();
    OK(cuCtxSynchronize());
    INVALID(cuUserObjectRetain(object, 1));
    destroyed.get_future().wait();
}
