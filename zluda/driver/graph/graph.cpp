// The structure of graphs: nodes, edges and clones.
#include "zluda/driver/graph/graph.h"

#include <algorithm>
#include <cstring>
#include <queue>
#include <unordered_map>

#include "zluda/driver/graph/memory.h"

namespace zluda::driver {
namespace {

bool is_default(const CUgraphEdgeData& data) { return !data.from_port && !data.to_port && !data.type; }

bool has_edge(const Node& from, const Node& to) {
    return std::ranges::find(to.dependencies, &from, &Node::Edge::other) != to.dependencies.end();
}

void check_edge(const Node& from, CUgraphNodeType to_type, const CUgraphEdgeData& data) {
    require(data.to_port == 0 && data.from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER &&
                data.type <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
            "the data of an edge is invalid");
    require(is_default(data) || from.type() == CU_GRAPH_NODE_TYPE_KERNEL, "only a kernel node has ports");
    require(!data.type || to_type == CU_GRAPH_NODE_TYPE_KERNEL, "a programmatic edge joins two kernel nodes");
}

void connect(Node& from, Node& to, const CUgraphEdgeData& data) {
    to.dependencies.push_back({&from, data});
    from.dependents.push_back({&to, data});
}

void disconnect(Node& from, Node& to) {
    std::erase_if(to.dependencies, [&](const Node::Edge& edge) { return edge.other == &from; });
    std::erase_if(from.dependents, [&](const Node::Edge& edge) { return edge.other == &to; });
}

/// CUDA's way to hand out a list: without an array, only the count; else as many as fit, and nulls after them.
void report(const std::vector<Node::Edge>& found, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
    const size_t capacity = nodes ? required(count) : 0;
    require(nodes || !data, "the edges' data is asked for without their nodes");
    for (size_t i = 0; i < capacity; ++i) {
        const bool exists = i < found.size();
        require(data || !exists || is_default(found[i].data), CUDA_ERROR_LOSSY_QUERY, "an edge has data");
        nodes[i] = exists ? handle_of(*found[i].other) : nullptr;
        if (data) data[i] = exists ? found[i].data : CUgraphEdgeData{};
    }
    required(count) = nodes ? std::min(capacity, found.size()) : found.size();
}

void report_nodes(CUgraph graph, bool only_roots, CUgraphNode* nodes, size_t* count) {
    std::vector<Node::Edge> found;
    for (const auto& node : find_graph(graph)->nodes) {
        if (!only_roots || node->dependencies.empty()) found.push_back({node.get(), {}});
    }
    report(found, nodes, nullptr, count);
}

void require_no_memory_nodes(const Graph& graph) {
    require(!graph.contains<AllocateCommand, FreeCommand>(), CUDA_ERROR_NOT_SUPPORTED,
            "a graph with memory nodes cannot be cloned, or lose nodes or edges");
}

}  // namespace

Dependencies Dependencies::from(const CUgraphNode* nodes, const CUgraphEdgeData* edges, size_t count) {
    Dependencies result{{required(nodes, count).data(), nodes + count}, std::vector<CUgraphEdgeData>(count)};
    if (edges) std::copy_n(edges, count, result.edges.begin());
    return result;
}

void Dependencies::merge(const Dependencies& other) {
    for (size_t i = 0; i < other.nodes.size(); ++i) {
        if (std::ranges::find(nodes, other.nodes[i]) != nodes.end()) continue;
        nodes.push_back(other.nodes[i]);
        edges.push_back(other.edges[i]);
    }
}

CUgraphNodeType Node::type() const {
    // In the order of Command's alternatives.
    constexpr CUgraphNodeType types[] = {
        CU_GRAPH_NODE_TYPE_EMPTY,      CU_GRAPH_NODE_TYPE_KERNEL,       CU_GRAPH_NODE_TYPE_MEMCPY,
        CU_GRAPH_NODE_TYPE_MEMSET,     CU_GRAPH_NODE_TYPE_HOST,         CU_GRAPH_NODE_TYPE_EVENT_RECORD,
        CU_GRAPH_NODE_TYPE_WAIT_EVENT, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, CU_GRAPH_NODE_TYPE_MEM_ALLOC,
        CU_GRAPH_NODE_TYPE_MEM_FREE,   CU_GRAPH_NODE_TYPE_GRAPH,        CU_GRAPH_NODE_TYPE_CONDITIONAL,
    };
    static_assert(std::size(types) == std::variant_size_v<Command>);
    return types[command.index()];
}

std::vector<std::shared_ptr<Graph>> Node::inner_graphs() const {
    if (const auto* child = std::get_if<ChildCommand>(&command)) return {child->graph};
    if (const auto* conditional = std::get_if<ConditionalCommand>(&command)) return conditional->bodies;
    return {};
}

Node& Graph::own_node(CUgraphNode handle) const {
    Node& node = *find_node(handle);
    require(&node.graph == this, "the node is of another graph");
    return node;
}

Node& Graph::add(Command command, const Dependencies& dependencies) {
    const auto node = std::make_shared<Node>(*this, std::move(command));
    std::set<CUgraphNode> seen;
    for (size_t i = 0; i < dependencies.nodes.size(); ++i) {
        require(seen.insert(dependencies.nodes[i]).second, "a dependency is given twice");
        Node& earlier = own_node(dependencies.nodes[i]);
        check_edge(earlier, node->type(), dependencies.edges[i]);
        node->dependencies.push_back({&earlier, dependencies.edges[i]});
    }
    if (const auto* free = std::get_if<FreeCommand>(&node->command)) claim_free(*free->memory, *this);
    if (auto* allocate = std::get_if<AllocateCommand>(&node->command)) place_in_graph(*allocate, *node);

    for (const Node::Edge& edge : node->dependencies) edge.other->dependents.push_back({node.get(), edge.data});
    node->publish();
    for (const auto& inner : node->inner_graphs()) {
        inner->is_inner = true;
        inner->set_published(true);
    }
    nodes.push_back(node);
    return *node;
}

void Graph::remove(Node& node) {
    while (!node.dependencies.empty()) disconnect(*node.dependencies.back().other, node);
    while (!node.dependents.empty()) disconnect(node, *node.dependents.back().other);
    for (const auto& inner : node.inner_graphs()) inner->set_published(false);
    node.withdraw();
    std::erase(nodes, shared(node));
}

std::shared_ptr<Graph> Graph::clone() const {
    auto copy = std::make_shared<Graph>();
    copy->conditions = conditions;
    copy->user_objects = user_objects;
    std::unordered_map<const Node*, Node*> copies;
    for (const auto& node : nodes) {
        Node& added = *copy->nodes.emplace_back(std::make_shared<Node>(*copy, node->command));
        added.original_id = node->id;
        added.enabled = node->enabled;
        copies[node.get()] = &added;
        const auto replace = [](std::shared_ptr<Graph>& inner) { (inner = inner->clone())->is_inner = true; };
        if (auto* child = std::get_if<ChildCommand>(&added.command)) replace(child->graph);
        if (auto* conditional = std::get_if<ConditionalCommand>(&added.command)) {
            std::ranges::for_each(conditional->bodies, replace);
        }
    }
    for (const auto& node : nodes) {
        for (const Node::Edge& edge : node->dependencies) connect(*copies[edge.other], *copies[node.get()], edge.data);
    }
    return copy;
}

void Graph::set_published(bool published) {
    const auto self = shared(*this);
    const auto set = [&](Object& object) { published ? object.publish() : object.withdraw(); };
    set(*this);
    for (const auto& node : nodes) {
        set(*node);
        for (const auto& inner : node->inner_graphs()) inner->set_published(published);
    }
}

std::vector<Node*> Graph::in_order() const {
    const auto is_newer = [](const Node* a, const Node* b) { return a->id > b->id; };
    std::priority_queue<Node*, std::vector<Node*>, decltype(is_newer)> ready;
    std::unordered_map<const Node*, size_t> finished_dependencies;
    for (const auto& node : nodes) {
        if (node->dependencies.empty()) ready.push(node.get());
    }
    std::vector<Node*> order;
    while (!ready.empty()) {
        order.push_back(ready.top());
        ready.pop();
        for (const Node::Edge& edge : order.back()->dependents) {
            if (++finished_dependencies[edge.other] == edge.other->dependencies.size()) ready.push(edge.other);
        }
    }
    return order;
}

void Graph::for_each_node(const std::function<void(Node&)>& visit) const {
    for (const auto& node : nodes) {
        visit(*node);
        for (const auto& inner : node->inner_graphs()) inner->for_each_node(visit);
    }
}

void api::cuGraphCreate(CUgraph* result, unsigned flags) {
    require_flags(flags, 0);
    required(result);
    *result = handle_of(*create<Graph>());
}

void api::cuGraphDestroy(CUgraph handle) {
    const auto graph = find_graph(handle);
    require(!graph->is_inner, "the graph belongs to a node of another");
    require(!graph->is_captured_into, CUDA_ERROR_ILLEGAL_STATE, "the graph is being captured");
    graph->set_published(false);
}

void api::cuGraphClone(CUgraph* result, CUgraph handle) {
    const auto original = find_graph(handle);
    required(result);
    require_no_memory_nodes(*original);
    require(!original->contains<ConditionalCommand>(), CUDA_ERROR_NOT_SUPPORTED,
            "a graph with conditional nodes cannot be cloned");
    const auto copy = original->clone();
    copy->set_published(true);
    *result = handle_of(*copy);
}

void api::cuGraphNodeFindInClone(CUgraphNode* result, CUgraphNode original, CUgraph clone) {
    const uint64_t id = find_node(original)->id;
    const auto& nodes = find_graph(clone)->nodes;
    const auto found = std::ranges::find(nodes, id, &Node::original_id);
    require(found != nodes.end(), "the graph has no clone of the node");
    required(result) = handle_of(**found);
}

void api::cuGraphDestroyNode(CUgraphNode handle) {
    const auto node = find_node(handle);
    require_no_memory_nodes(node->graph);
    node->graph.remove(*node);
}

void api::cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) { required(type) = find_node(node)->type(); }
void api::cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
    report_nodes(graph, false, nodes, count);
}
void api::cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
    report_nodes(graph, true, nodes, count);
}

void api::cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data, size_t* count) {
    require(!from == !to, "only one end of the edges is asked for");
    std::vector<Node::Edge> starts, ends;
    for (const auto& node : find_graph(graph)->nodes) {
        for (const Node::Edge& edge : node->dependencies) {
            starts.push_back(edge);
            ends.push_back({node.get(), {}});
        }
    }
    size_t capacity = required(count);
    report(starts, from, data, count);
    report(ends, to, nullptr, &capacity);
}

void api::cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
    report(find_node(node)->dependencies, nodes, data, count);
}

void api::cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
    report(find_node(node)->dependents, nodes, data, count);
}

void api::cuGraphAddDependencies_v2(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
                                    const CUgraphEdgeData* data, size_t count) {
    const auto graph = find_graph(handle);
    const Dependencies starts = Dependencies::from(from, data, count);
    std::set<std::pair<CUgraphNode, CUgraphNode>> seen;
    for (size_t i = 0; i < required(to, count).size(); ++i) {
        const Node &start = graph->own_node(from[i]), &end = graph->own_node(to[i]);
        require(&start != &end && !has_edge(start, end) && seen.emplace(from[i], to[i]).second,
                "an edge exists already, or joins a node to itself");
        check_edge(start, end.type(), starts.edges[i]);
    }
    for (size_t i = 0; i < count; ++i) connect(graph->own_node(from[i]), graph->own_node(to[i]), starts.edges[i]);
}

void api::cuGraphRemoveDependencies_v2(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
                                       const CUgraphEdgeData* data, size_t count) {
    const auto graph = find_graph(handle);
    if (count > 0) require_no_memory_nodes(*graph);
    const Dependencies starts = Dependencies::from(from, data, count);
    for (size_t i = 0; i < required(to, count).size(); ++i) {
        const auto& edges = graph->own_node(to[i]).dependencies;
        const auto edge = std::ranges::find(edges, &graph->own_node(from[i]), &Node::Edge::other);
        require(edge != edges.end() && std::memcmp(&edge->data, &starts.edges[i], sizeof edge->data) == 0,
                "the graph has no such edge");
    }
    for (size_t i = 0; i < count; ++i) disconnect(graph->own_node(from[i]), graph->own_node(to[i]));
}

void api::cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
    api::cuGraphGetEdges_v2(graph, from, to, nullptr, count);
}

void api::cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
    api::cuGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}

void api::cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
    api::cuGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}

void api::cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
    api::cuGraphAddDependencies_v2(graph, from, to, nullptr, count);
}

void api::cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
    api::cuGraphRemoveDependencies_v2(graph, from, to, nullptr, count);
}

}  // namespace zluda::driver
