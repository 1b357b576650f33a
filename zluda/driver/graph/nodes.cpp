// The parameters of nodes. Each type's own calls are written in terms of those that take any type.
#include <algorithm>

#include "zluda/driver/code/module.h"
#include "zluda/driver/core/event.h"
#include "zluda/driver/graph/graph.h"
#include "zluda/driver/graph/memory.h"

namespace zluda::driver {
namespace {

using Parameters = CUgraphNodeParams;

Parameters general(const CUDA_KERNEL_NODE_PARAMS_v1* given) {
    const auto& p = required(given);
    return {.type = CU_GRAPH_NODE_TYPE_KERNEL,
            .kernel = {p.func, p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, p.blockDimY, p.blockDimZ,
                       p.sharedMemBytes, p.kernelParams, p.extra}};
}

Parameters general(const CUDA_KERNEL_NODE_PARAMS* given) {
    const auto& p = required(given);
    return {.type = CU_GRAPH_NODE_TYPE_KERNEL,
            .kernel = {p.func, p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, p.blockDimY, p.blockDimZ,
                       p.sharedMemBytes, p.kernelParams, p.extra, p.kern, p.ctx}};
}

Parameters general(const CUDA_MEMCPY3D* copy, CUcontext context = nullptr) {
    return {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .memcpy = {.copyCtx = context, .copyParams = required(copy)}};
}

Parameters general(const CUDA_MEMSET_NODE_PARAMS* given, CUcontext context = nullptr) {
    const auto& p = required(given);
    return {.type = CU_GRAPH_NODE_TYPE_MEMSET,
            .memset = {p.dst, p.pitch, p.value, p.elementSize, p.width, p.height, context}};
}

Parameters general(const CUDA_HOST_NODE_PARAMS* given) {
    return {.type = CU_GRAPH_NODE_TYPE_HOST, .host = {required(given).fn, given->userData}};
}

Parameters general(const CUDA_BATCH_MEM_OP_NODE_PARAMS* given) {
    const auto& p = required(given);
    return {.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, .memOp = {p.ctx, p.count, p.paramArray, p.flags}};
}

Parameters general(CUgraph child) { return {.type = CU_GRAPH_NODE_TYPE_GRAPH, .graph = {child}}; }
Parameters recording(CUevent event) { return {.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .eventRecord = {event}}; }
Parameters waiting(CUevent event) { return {.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .eventWait = {event}}; }

KernelCommand kernel_from(const CUDA_KERNEL_NODE_PARAMS_v3& p) {
    const auto function = try_find<Function>(p.func);
    const auto context = function ? function->context : usable_context(p.func ? nullptr : p.ctx);
    return kernel_command(
        *context, p.func ? p.func : reinterpret_cast<CUfunction>(p.kern),
        {{p.gridDimX, p.gridDimY, p.gridDimZ}, {p.blockDimX, p.blockDimY, p.blockDimZ}, p.sharedMemBytes},
        p.kernelParams, p.extra);
}

ChildCommand child_from(const CUDA_CHILD_GRAPH_NODE_PARAMS& p) {
    const auto child = find_graph(p.graph);
    require(!child->contains<ConditionalCommand>(), CUDA_ERROR_NOT_SUPPORTED, "a child graph has conditional nodes");
    if (p.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE) {
        require(!child->is_inner && !child->is_captured_into, "the graph already has an owner");
        return {child};
    }
    require(p.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE, "the kind of ownership is unknown");
    require(!child->contains<AllocateCommand, FreeCommand>(), CUDA_ERROR_NOT_SUPPORTED,
            "a child graph with memory nodes must be moved, not cloned");
    return {child->clone()};
}

/// A handle may be made for the graph that holds the node, or for one around it.
std::map<CUgraphConditionalHandle, std::weak_ptr<Condition>>& conditions() {
    static auto& by_handle = *new std::map<CUgraphConditionalHandle, std::weak_ptr<Condition>>;
    return by_handle;
}

ConditionalCommand conditional_from(const CUDA_CONDITIONAL_NODE_PARAMS& p) {
    const auto found = conditions().find(p.handle);
    ConditionalCommand command{found == conditions().end() ? nullptr : found->second.lock(), p.type};
    require(command.condition && !command.condition->has_node,
            "the conditional handle is invalid, or already has a node");
    require(p.type <= CU_GRAPH_COND_TYPE_SWITCH, "the type of condition is unknown");
    const unsigned most = p.type == CU_GRAPH_COND_TYPE_IF ? 2 : p.type == CU_GRAPH_COND_TYPE_WHILE ? 1 : 65536;
    require(p.size >= 1 && p.size <= most, "the condition cannot have this number of bodies");
    while (command.bodies.size() < p.size) command.bodies.push_back(std::make_shared<Graph>());
    return command;
}

void add(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count, Parameters parameters) {
    api::cuGraphAddNode_v2(result, graph, dependencies, nullptr, count, &parameters);
}

void set(CUgraphNode node, Parameters parameters) { api::cuGraphNodeSetParams(node, &parameters); }

void set(CUgraphExec executable, CUgraphNode node, Parameters parameters) {
    api::cuGraphExecNodeSetParams(executable, node, &parameters);
}

void require_node_attribute(CUkernelNodeAttrID which) {
    require(which > CU_LAUNCH_ATTRIBUTE_IGNORE && which < CU_LAUNCH_ATTRIBUTE_MAX &&
                which != CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY &&
                which != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT && which != CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT,
            "kernel nodes have no such attribute");
}

}  // namespace

Condition::Condition(Device& device, std::optional<unsigned> its_default)
    : memory(device, sizeof(unsigned), backend::MemoryKind::pinned), default_value(its_default) {
    value() = 0;
}

Command command_from(const Parameters& p) {
    switch (p.type) {
    case CU_GRAPH_NODE_TYPE_EMPTY: return EmptyCommand{};
    case CU_GRAPH_NODE_TYPE_KERNEL: return kernel_from(p.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY: return copy_command(p.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return fill_command(
            {p.memset.dst, p.memset.value, p.memset.elementSize, p.memset.width, p.memset.height, p.memset.pitch});
    case CU_GRAPH_NODE_TYPE_HOST: return host_command(p.host.fn, p.host.userData);
    case CU_GRAPH_NODE_TYPE_GRAPH: return child_from(p.graph);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return RecordCommand{find<Event>(p.eventRecord.event, CUDA_ERROR_INVALID_VALUE)};
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return WaitCommand{find<Event>(p.eventWait.event, CUDA_ERROR_INVALID_VALUE)};
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        require_flags(p.memOp.flags, 0);
        return value_command(*usable_context(p.memOp.ctx), required(p.memOp.paramArray, p.memOp.count));
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT: fail(Status::not_supported, "external semaphores are not supported");
    default: reject(CUDA_ERROR_INVALID_VALUE, "the type of node is unknown, or cannot be changed");
    }
}

void api::cuGraphAddNode_v2(CUgraphNode* result, CUgraph handle, const CUgraphNode* nodes, const CUgraphEdgeData* data,
                            size_t count, Parameters* parameters) {
    required(result);
    Parameters& p = required(parameters);
    const auto graph = find_graph(handle);
    const Dependencies dependencies = Dependencies::from(nodes, data, count);
    Command command = p.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC
                          ? allocate_command(p.alloc.poolProps, p.alloc.bytesize,
                                             required(p.alloc.accessDescs, p.alloc.accessDescCount))
                      : p.type == CU_GRAPH_NODE_TYPE_MEM_FREE    ? free_command(p.free.dptr)
                      : p.type == CU_GRAPH_NODE_TYPE_CONDITIONAL ? conditional_from(p.conditional)
                                                                 : command_from(p);
    if (const auto* child = std::get_if<ChildCommand>(&command)) {
        bool encloses = child->graph == graph;
        child->graph->for_each_node(
            [&](Node& node) { encloses |= std::ranges::count(node.inner_graphs(), graph) > 0; });
        require(!encloses, "a graph cannot be moved into itself");
    }
    Node& node = graph->add(std::move(command), dependencies);
    if (const auto* allocate = std::get_if<AllocateCommand>(&node.command)) p.alloc.dptr = allocate->memory->address();
    if (const auto* conditional = std::get_if<ConditionalCommand>(&node.command)) {
        conditional->condition->has_node = true;
        for (const auto& body : conditional->bodies) node.body_handles.push_back(handle_of(*body));
        p.conditional.phGraph_out = node.body_handles.data();
    }
    *result = handle_of(node);
}

void api::cuGraphAddNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* nodes, size_t count,
                         Parameters* parameters) {
    api::cuGraphAddNode_v2(result, graph, nodes, nullptr, count, parameters);
}

void api::cuGraphNodeSetParams(CUgraphNode handle, Parameters* parameters) {
    const auto node = find_node(handle);
    require(required(parameters).type == node->type(), "the node is of another type");
    require(node->type() != CU_GRAPH_NODE_TYPE_GRAPH || !parameters->graph.ownership, "the graph cannot be moved here");
    Command command = command_from(*parameters);
    if (auto* kernel = std::get_if<KernelCommand>(&command)) {
        kernel->attributes = node->as<KernelCommand>().attributes;
        kernel->shape.cooperative = node->as<KernelCommand>().shape.cooperative;
    }
    for (const auto& inner : node->inner_graphs()) inner->set_published(false);
    node->command = std::move(command);
    for (const auto& inner : node->inner_graphs()) {
        inner->is_inner = true;
        inner->set_published(true);
    }
}

void api::cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node, Parameters* parameters) {
    set_executable_node(executable, node, command_from(required(parameters)));
}

void api::cuGraphConditionalHandleCreate(CUgraphConditionalHandle* result, CUgraph handle, CUcontext context,
                                         unsigned default_value, unsigned flags) {
    require_flags(flags, CU_GRAPH_COND_ASSIGN_DEFAULT);
    required(result);
    const auto graph = find_graph(handle);
    const auto condition = std::make_shared<Condition>(usable_context(context)->device,
                                                       flags ? std::optional(default_value) : std::nullopt);
    std::erase_if(conditions(), [](const auto& entry) { return entry.second.expired(); });
    graph->conditions.push_back(condition);
    *result = condition->memory.address;
    conditions()[*result] = condition;
}

void api::cuGraphKernelNodeGetParams_v2(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS* result) {
    const auto node = find_node(handle);
    KernelCommand& command = node->as<KernelCommand>();
    const Function& function = *command.function;
    node->argument_pointers.clear();
    for (const ptx::Parameter& parameter : function.info.parameters) {
        node->argument_pointers.push_back(command.parameters.data() + parameter.offset);
    }
    const auto& [grid, block, shared_bytes, cooperative, stack_bytes] = command.shape;
    required(result) = {handle_of(function),
                        grid.x,
                        grid.y,
                        grid.z,
                        block.x,
                        block.y,
                        block.z,
                        shared_bytes,
                        node->argument_pointers.data(),
                        nullptr,
                        function.library_kernel,
                        handle_of(*function.context)};
}

void api::cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* result) {
    CUDA_KERNEL_NODE_PARAMS p;
    api::cuGraphKernelNodeGetParams_v2(node, &p);
    required(result) = {p.func,      p.gridDimX,  p.gridDimY,       p.gridDimZ,     p.blockDimX,
                        p.blockDimY, p.blockDimZ, p.sharedMemBytes, p.kernelParams, p.extra};
}

void api::cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID which, CUkernelNodeAttrValue* value) {
    require_node_attribute(which);
    const KernelCommand& command = find_node(node)->as<KernelCommand>();
    required(value) = command.attributes.get(which);
    if (which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) value->cooperative = command.shape.cooperative;
}

void api::cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID which,
                                        const CUkernelNodeAttrValue* value) {
    require_node_attribute(which);
    KernelCommand& command = find_node(node)->as<KernelCommand>();
    command.attributes.set(which, required(value));
    if (which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) command.shape.cooperative = value->cooperative;
}

void api::cuGraphKernelNodeCopyAttributes(CUgraphNode destination, CUgraphNode source) {
    KernelCommand &to = find_node(destination)->as<KernelCommand>(), &from = find_node(source)->as<KernelCommand>();
    to.attributes = from.attributes;
    to.shape.cooperative = from.shape.cooperative;
}

void api::cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* result) {
    required(result) = find_node(node)->as<CopyCommand>().description;
}

void api::cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* result) {
    const backend::Fill& fill = find_node(node)->as<FillCommand>().fill;
    required(result) = {fill.destination, fill.pitch, fill.value, fill.element_bytes, fill.row_elements, fill.rows};
}

void api::cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* result) {
    const HostCommand& command = find_node(node)->as<HostCommand>();
    required(result) = {command.function, command.argument};
}

void api::cuGraphBatchMemOpNodeGetParams(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS* result) {
    ValueCommand& command = find_node(node)->as<ValueCommand>();
    required(result) = {command.context, static_cast<unsigned>(command.operations.size()), command.operations.data(),
                        0};
}

void api::cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* result) {
    required(result) = handle_of(*find_node(node)->as<ChildCommand>().graph);
}

void api::cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent* result) {
    required(result) = handle_of(*find_node(node)->as<RecordCommand>().event);
}

void api::cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent* result) {
    required(result) = handle_of(*find_node(node)->as<WaitCommand>().event);
}

void api::cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* result) {
    const GraphMemory& memory = *find_node(node)->as<AllocateCommand>().memory;
    required(result) = {memory.properties, memory.grants.data(), memory.grants.size(), memory.bytes, memory.address()};
}

void api::cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* result) {
    required(result) = find_node(node)->as<FreeCommand>().memory->address();
}

void api::cuGraphAddMemAllocNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                                 CUDA_MEM_ALLOC_NODE_PARAMS* given) {
    CUDA_MEM_ALLOC_NODE_PARAMS& p = required(given);
    Parameters parameters{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                          .alloc = {p.poolProps, p.accessDescs, p.accessDescCount, p.bytesize}};
    api::cuGraphAddNode(result, graph, dependencies, count, &parameters);
    p.dptr = parameters.alloc.dptr;
}

void api::cuGraphAddMemFreeNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                                CUdeviceptr address) {
    add(result, graph, dependencies, count, {.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {address}});
}

void api::cuGraphAddEmptyNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count) {
    add(result, graph, dependencies, count, {.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

void api::cuGraphAddKernelNode_v2(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                                  const CUDA_KERNEL_NODE_PARAMS* given) {
    add(result, graph, dependencies, count, general(given));
}

void api::cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* given) {
    set(node, general(given));
}

void api::cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                            const CUDA_KERNEL_NODE_PARAMS* given) {
    set(executable, node, general(given));
}

void api::cuGraphAddKernelNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                               const CUDA_KERNEL_NODE_PARAMS_v1* given) {
    add(result, graph, dependencies, count, general(given));
}

void api::cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* given) {
    set(node, general(given));
}

void api::cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                         const CUDA_KERNEL_NODE_PARAMS_v1* given) {
    set(executable, node, general(given));
}

void api::cuGraphAddMemcpyNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                               const CUDA_MEMCPY3D* given, CUcontext context) {
    add(result, graph, dependencies, count, general(given, context));
}

void api::cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* given) { set(node, general(given)); }

void api::cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D* given,
                                         CUcontext context) {
    set(executable, node, general(given, context));
}

void api::cuGraphAddMemsetNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                               const CUDA_MEMSET_NODE_PARAMS* given, CUcontext context) {
    add(result, graph, dependencies, count, general(given, context));
}

void api::cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* given) {
    set(node, general(given));
}

void api::cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* given,
                                         CUcontext context) {
    set(executable, node, general(given, context));
}

void api::cuGraphAddHostNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                             const CUDA_HOST_NODE_PARAMS* given) {
    add(result, graph, dependencies, count, general(given));
}

void api::cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS* given) { set(node, general(given)); }

void api::cuGraphExecHostNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_HOST_NODE_PARAMS* given) {
    set(executable, node, general(given));
}

void api::cuGraphAddBatchMemOpNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                                   const CUDA_BATCH_MEM_OP_NODE_PARAMS* given) {
    add(result, graph, dependencies, count, general(given));
}

void api::cuGraphBatchMemOpNodeSetParams(CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS* given) {
    set(node, general(given));
}

void api::cuGraphExecBatchMemOpNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                             const CUDA_BATCH_MEM_OP_NODE_PARAMS* given) {
    set(executable, node, general(given));
}

void api::cuGraphAddChildGraphNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                                   CUgraph child) {
    add(result, graph, dependencies, count, general(child));
}

void api::cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child) {
    set(executable, node, general(child));
}

void api::cuGraphAddEventRecordNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                                    CUevent event) {
    add(result, graph, dependencies, count, recording(event));
}

void api::cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) { set(node, recording(event)); }

void api::cuGraphExecEventRecordNodeSetEvent(CUgraphExec executable, CUgraphNode node, CUevent event) {
    set(executable, node, recording(event));
}

void api::cuGraphAddEventWaitNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                                  CUevent event) {
    add(result, graph, dependencies, count, waiting(event));
}

void api::cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) { set(node, waiting(event)); }

void api::cuGraphExecEventWaitNodeSetEvent(CUgraphExec executable, CUgraphNode node, CUevent event) {
    set(executable, node, waiting(event));
}

}  // namespace zluda::driver
