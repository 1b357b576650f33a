// Executable graphs. One holds a private copy of its graph, and a launch replays that copy's commands into the stream.
#include <algorithm>
#include <unordered_map>

#include "zluda/driver/code/nested_launches.h"
#include "zluda/driver/core/event.h"
#include "zluda/driver/graph/capture.h"
#include "zluda/driver/graph/memory.h"

namespace zluda::driver {
namespace {

struct UpdateFailure {
    CUgraphExecUpdateResult result;
    const Node* node = nullptr;
    const Node* from = nullptr;
};

/// Throws UpdateFailure, with nodes of `wanted`. Adds each pair of nodes that correspond to `pairs`.
void match(const Graph& held, const Graph& wanted, std::vector<std::pair<Node*, const Node*>>& pairs);

void match(const Node& held, const Node& wanted, std::vector<std::pair<Node*, const Node*>>& pairs) {
    const auto expect = [&](bool condition, CUgraphExecUpdateResult otherwise) {
        if (!condition) throw UpdateFailure{otherwise, &wanted};
    };
    expect(held.type() == wanted.type(), CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
    if (const auto* kernel = std::get_if<KernelCommand>(&held.command)) {
        const auto& other = std::get<KernelCommand>(wanted.command);
        expect(kernel->function->context == other.function->context,
               CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE);
        expect(kernel->shape.cooperative == other.shape.cooperative, CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED);
    }
    if (const auto* conditional = std::get_if<ConditionalCommand>(&held.command)) {
        const auto& other = std::get<ConditionalCommand>(wanted.command);
        expect(conditional->type == other.type && conditional->bodies.size() == other.bodies.size(),
               CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED);
    }
    const auto held_inner = held.inner_graphs(), wanted_inner = wanted.inner_graphs();
    for (size_t i = 0; i < held_inner.size(); ++i) match(*held_inner[i], *wanted_inner[i], pairs);
}

void match(const Graph& held, const Graph& wanted, std::vector<std::pair<Node*, const Node*>>& pairs) {
    if (held.nodes.size() != wanted.nodes.size()) throw UpdateFailure{CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    std::unordered_map<const Node*, const Node*> partners;
    for (size_t i = 0; i < held.nodes.size(); ++i) partners[wanted.nodes[i].get()] = held.nodes[i].get();
    for (size_t i = 0; i < held.nodes.size(); ++i) {
        Node& old = *held.nodes[i];
        const Node& node = *wanted.nodes[i];
        if (old.dependencies.size() != node.dependencies.size()) {
            throw UpdateFailure{CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, &node};
        }
        for (size_t edge = 0; edge < node.dependencies.size(); ++edge) {
            const Node* from = node.dependencies[edge].other;
            if (partners[from] != old.dependencies[edge].other) {
                throw UpdateFailure{CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, &node, from};
            }
        }
        match(old, node, pairs);
        pairs.emplace_back(&old, &node);
    }
}

void run_nodes(const std::vector<Node*>& order, Stream& stream) {
    for (const Node* node : order) {
        if (!node->enabled) continue;
        Context* home = stream.context.get();
        if (const auto* kernel = std::get_if<KernelCommand>(&node->command)) home = kernel->function->context.get();
        if (const auto* record = std::get_if<RecordCommand>(&node->command)) home = record->event->context.get();
        if (&home->root() == &stream.context->root()) {
            stream.execute(node->command);
            continue;
        }
        const auto side = shared(usable_context(handle_of(*home))->side_stream());
        side->wait_for(stream);
        side->execute(node->command);
        stream.wait_for(*side);
    }
}

void reset_conditions(const Graph& graph) {
    for (const auto& condition : graph.conditions) {
        if (condition->default_value) condition->value() = *condition->default_value;
    }
    for (const auto& node : graph.nodes) {
        for (const auto& inner : node->inner_graphs()) reset_conditions(*inner);
    }
}

/// A graph that is ready to run. Launches share it, so it is copied before it is changed while any still needs it.
struct Plan {
    explicit Plan(std::shared_ptr<Graph> its_graph) : graph(std::move(its_graph)), order(graph->in_order()) {
        graph->for_each_node([this](Node& node) {
            has_conditions |= node.type() == CU_GRAPH_NODE_TYPE_CONDITIONAL;
            if (node.type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC || node.type() == CU_GRAPH_NODE_TYPE_MEM_FREE) {
                memory_nodes.push_back(&node);
            }
            all_nodes.push_back(&node);
        });
    }

    const std::shared_ptr<Graph> graph;
    const std::vector<Node*> order;
    std::vector<Node*> all_nodes, memory_nodes;
    bool has_conditions = false;
};

class Executable : public Object {
public:
    using Handle = CUgraphExec;
    static constexpr const char* kind = "executable graph";

    Executable(const Graph& graph, uint64_t its_flags)
        : flags(its_flags), plan_(std::make_shared<Plan>(graph.clone())) {
        for (size_t i = 0; i < plan_->all_nodes.size(); ++i) positions_[plan_->all_nodes[i]->original_id] = i;
    }

    void launch(Stream& stream);
    void update(const Graph& wanted);
    void set(CUgraphNode original, Command command);
    /// The copy of a node of the graph that this was made from.
    Node& node(CUgraphNode original);

    /// Compiles every kernel, so that one which cannot run is reported now.
    void load_kernels(CUgraphNode* failed) const;

    const uint64_t flags;

private:
    std::shared_ptr<Plan> plan_;
    std::unordered_map<uint64_t, size_t> positions_;  ///< in `all_nodes`, by the original node's id
    std::shared_ptr<backend::Event> last_launch_;
    uint64_t last_stream_id_ = 0;
};

void Executable::launch(Stream& stream) {
    const std::shared_ptr<const Plan> plan = plan_;
    prepare_memory(plan->memory_nodes, flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    backend::Queue& queue = stream.begin_work();
    if (last_launch_ && last_stream_id_ != stream.id) queue.wait(*last_launch_);
    if (plan->has_conditions) {
        // Allocations and records are the program's to use as soon as the launch returns.
        for (const Node* node : plan->memory_nodes) stream.execute(node->command);
        std::vector<Node*> order = plan->order;
        std::erase_if(order, [](const Node* node) {
            return node->type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC || node->type() == CU_GRAPH_NODE_TYPE_MEM_FREE ||
                   node->type() == CU_GRAPH_NODE_TYPE_EVENT_RECORD;
        });
        stream.drive_from_host([plan, order](Stream& inner) {
            reset_conditions(*plan->graph);
            run_nodes(order, inner);
        });
        order = plan->order;
        std::erase_if(order, [](const Node* node) { return node->type() != CU_GRAPH_NODE_TYPE_EVENT_RECORD; });
        run_nodes(order, stream);
    } else {
        run_nodes(plan->order, stream);
    }
    last_launch_ = stream.keep(plan);
    last_stream_id_ = stream.id;
}

Node& Executable::node(CUgraphNode original) {
    const auto found = positions_.find(address_of(original));
    require(found != positions_.end(), "the executable graph was not made with this node");
    // Commands are copied when they are queued, so only a launch that the host drives still reads them.
    if (plan_->has_conditions && plan_.use_count() > 1) plan_ = std::make_shared<Plan>(plan_->graph->clone());
    return *plan_->all_nodes[found->second];
}

void Executable::set(CUgraphNode original, Command command) {
    Node& held = node(original);
    Node wanted(held.graph, std::move(command));
    if (auto* kernel = std::get_if<KernelCommand>(&wanted.command); kernel && held.type() == wanted.type()) {
        kernel->attributes = held.as<KernelCommand>().attributes;
        kernel->shape.cooperative = held.as<KernelCommand>().shape.cooperative;
    }
    std::vector<std::pair<Node*, const Node*>> pairs;
    try {
        match(held, wanted, pairs);
    } catch (const UpdateFailure&) {
        reject(CUDA_ERROR_INVALID_VALUE, "the node's type, context or structure cannot change");
    }
    pairs.emplace_back(&held, &wanted);
    for (const auto& [to, from] : pairs) {
        if (to->inner_graphs().empty()) to->command = from->command;
    }
}

void Executable::update(const Graph& wanted) {
    std::vector<std::pair<Node*, const Node*>> pairs;
    match(*plan_->graph, wanted, pairs);
    auto plan = std::make_shared<Plan>(wanted.clone());
    for (size_t i = 0; i < plan->all_nodes.size(); ++i) plan->all_nodes[i]->enabled = plan_->all_nodes[i]->enabled;
    plan_ = std::move(plan);
}

void Executable::load_kernels(CUgraphNode* failed) const {
    const auto plan = plan_;
    for (const Node* node : plan->all_nodes) {
        const auto* kernel = std::get_if<KernelCommand>(&node->command);
        if (!kernel) continue;
        *failed = reinterpret_cast<CUgraphNode>(node->original_id);
        const KernelCommand command = *kernel;
        if (command.shape.cooperative) require_room_to_cooperate(command, *command.function->context);
        if (!command.function->is_loaded()) load_grid(command, *command.function->context);
    }
    *failed = nullptr;
}

void check_structure(const Graph& graph, bool is_body, CUDA_GRAPH_INSTANTIATE_PARAMS& report) {
    const auto expect = [&](bool condition, CUgraphInstantiateResult result, const char* message) {
        if (!condition) report.result_out = result;
        require(condition, message);
    };
    expect(graph.in_order().size() == graph.nodes.size(), CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE,
           "the graph has a cycle");
    for (const auto& condition : graph.conditions) {
        expect(condition->has_node, CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED,
               "a conditional handle has no node");
    }
    for (const auto& node : graph.nodes) {
        const CUgraphNodeType type = node->type();
        const bool suits_body = type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                                type == CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_EMPTY ||
                                type == CU_GRAPH_NODE_TYPE_GRAPH || type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
        if (is_body && !suits_body) report.hErrNode_out = handle_of(*node);
        expect(!is_body || suits_body, CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED,
               "the body of a condition cannot hold such a node");
        for (const auto& inner : node->inner_graphs()) {
            check_structure(*inner, is_body || type == CU_GRAPH_NODE_TYPE_CONDITIONAL, report);
        }
    }
}

std::shared_ptr<Executable> find_executable(CUgraphExec handle) {
    return find<Executable>(handle, CUDA_ERROR_INVALID_VALUE);
}

Node& switchable_node(CUgraphExec executable, CUgraphNode original) {
    Node& node = find_executable(executable)->node(original);
    require(node.type() <= CU_GRAPH_NODE_TYPE_MEMSET, "only kernel, copy and fill nodes can be disabled");
    return node;
}

}  // namespace

void run(const ChildCommand& command, Stream& stream) { run_nodes(command.graph->in_order(), stream); }

/// The stream is one that the host drives.
void run(const ConditionalCommand& command, Stream& stream) {
    const auto value = [&] {
        stream.synchronize();
        return command.condition->value().load();
    };
    if (command.type == CU_GRAPH_COND_TYPE_WHILE) {
        const std::vector<Node*> body = command.bodies[0]->in_order();
        while (value() && !stream.context->closing) run_nodes(body, stream);
        return;
    }
    const size_t chosen = command.type == CU_GRAPH_COND_TYPE_IF ? value() == 0 : value();
    if (chosen < command.bodies.size()) run_nodes(command.bodies[chosen]->in_order(), stream);
}

void set_executable_node(CUgraphExec executable, CUgraphNode node, Command command) {
    find_executable(executable)->set(node, std::move(command));
}

void api::cuGraphInstantiateWithParams(CUgraphExec* result, CUgraph handle, CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
    CUDA_GRAPH_INSTANTIATE_PARAMS& p = required(parameters);
    p.hErrNode_out = nullptr;
    p.result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    required(result);
    const auto graph = find_graph(handle);
    if (p.flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        fail(Status::not_supported, "kernels cannot launch graphs");
    require_flags(p.flags, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD |
                               CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    if (p.flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) find_stream(p.hUploadStream);
    check_structure(*graph, false, p);
    require(graph->executable.expired() || !graph->contains<AllocateCommand, FreeCommand, ConditionalCommand>(),
            CUDA_ERROR_NOT_SUPPORTED, "a graph with memory or conditional nodes has one executable at a time");

    const auto executable = std::make_shared<Executable>(*graph, p.flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
    executable->load_kernels(&p.hErrNode_out);
    executable->publish();
    graph->executable = executable;
    *result = handle_of(*executable);
    p.result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

void api::cuGraphInstantiateWithFlags(CUgraphExec* result, CUgraph graph, unsigned long long flags) {
    require(!(flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD), "the upload flag needs cuGraphInstantiateWithParams");
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters{flags};
    api::cuGraphInstantiateWithParams(result, graph, &parameters);
}

void api::cuGraphInstantiate_v2(CUgraphExec* result, CUgraph graph, CUgraphNode* failed, char* log, size_t log_bytes) {
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters{};
    copy_text("", log, log_bytes);
    try {
        api::cuGraphInstantiateWithParams(result, graph, &parameters);
    } catch (const std::runtime_error& error) {
        set_if_wanted(failed, parameters.hErrNode_out);
        copy_text(error.what(), log, log_bytes);
        throw;
    }
}

void api::cuGraphExecDestroy(CUgraphExec executable) { find_executable(executable)->withdraw(); }
void api::cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t* flags) {
    required(flags) = find_executable(executable)->flags;
}

void api::cuGraphUpload(CUgraphExec executable, CUstream stream) {
    find_stream(stream);
    CUgraphNode failed = nullptr;
    find_executable(executable)->load_kernels(&failed);
}

void api::cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
    const auto executable = find_executable(handle);
    const auto stream = find_stream(stream_handle);
    forbid_waiting_for_capture(*stream);
    executable->launch(*stream);
    if (settings().launch_blocking) stream->synchronize();
}

void api::cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* result) {
    required(result) = {CU_GRAPH_EXEC_UPDATE_ERROR};
    try {
        find_executable(executable)->update(*find_graph(graph));
    } catch (const UpdateFailure& failure) {
        *result = {failure.result, failure.node ? handle_of(*failure.node) : nullptr,
                   failure.from ? handle_of(*failure.from) : nullptr};
        reject(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph differs in more than its parameters");
    }
    *result = {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

void api::cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode* failed,
                            CUgraphExecUpdateResult* result) {
    struct Report {
        CUgraphNode* failed;
        CUgraphExecUpdateResult* result;
        CUgraphExecUpdateResultInfo info{};
        ~Report() {
            set_if_wanted(failed, info.errorNode);
            set_if_wanted(result, info.result);
        }
    } report{failed, result};
    api::cuGraphExecUpdate_v2(executable, graph, &report.info);
}

void api::cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled) {
    switchable_node(executable, node).enabled = enabled;
}

void api::cuGraphNodeGetEnabled(CUgraphExec executable, CUgraphNode node, unsigned* enabled) {
    required(enabled) = switchable_node(executable, node).enabled;
}

}  // namespace zluda::driver
