#pragma once

#include <functional>

#include "zluda/driver/core/command.h"
#include "zluda/driver/core/context.h"

namespace zluda::driver {

class Node : public Object {
public:
    using Handle = CUgraphNode;
    static constexpr const char* kind = "graph node";

    struct Edge {
        Node* other;
        CUgraphEdgeData data;
    };

    Node(Graph& owner, Command its_command) : graph(owner), command(std::move(its_command)) {}

    CUgraphNodeType type() const;
    /// Of a child or a conditional node.
    std::vector<std::shared_ptr<Graph>> inner_graphs() const;

    template <typename Specific>
    Specific& as() {
        require(std::holds_alternative<Specific>(command), "the node is of another type");
        return std::get<Specific>(command);
    }

    Graph& graph;
    Command command;
    std::vector<Edge> dependencies, dependents;
    uint64_t original_id = 0;  ///< of the node that this is a clone of
    bool enabled = true;

    // What the program was given pointers to.
    std::vector<void*> argument_pointers;
    std::vector<CUgraph> body_handles;
};

/// The variable that steers a conditional node. Its address is its handle, through which kernels set it.
struct Condition {
    Condition(Device& device, std::optional<unsigned> its_default);

    std::atomic_ref<unsigned> value() const {
        return std::atomic_ref(*static_cast<unsigned*>(pointer_to(memory.address)));
    }

    const Buffer memory;
    const std::optional<unsigned> default_value;
    bool has_node = false;
};

class Graph : public Object {
public:
    using Handle = CUgraph;
    static constexpr const char* kind = "graph";

    Node& add(Command command, const Dependencies& dependencies);
    void remove(Node& node);
    /// Throws unless the node is one of this graph's.
    Node& own_node(CUgraphNode handle) const;

    /// A deep copy, without handles.
    std::shared_ptr<Graph> clone() const;
    /// Gives handles to this, to its nodes and to their graphs, or takes them away.
    void set_published(bool published);

    /// In an order that respects the edges, and otherwise that of their making. Shorter than `nodes` if there is a
    /// cycle.
    std::vector<Node*> in_order() const;
    /// Those of inner graphs too.
    void for_each_node(const std::function<void(Node&)>& visit) const;
    template <typename... Specific>
    bool contains() const {
        bool found = false;
        for_each_node([&](Node& node) { found |= (std::holds_alternative<Specific>(node.command) || ...); });
        return found;
    }

    std::vector<std::shared_ptr<Node>> nodes;
    std::vector<std::shared_ptr<Condition>> conditions;
    struct UserReferences {
        std::shared_ptr<void> life;
        uint64_t count = 0;
    };
    std::map<CUuserObject, UserReferences> user_objects;
    bool is_inner = false;  ///< it ends with its node
    bool is_captured_into = false;
    std::weak_ptr<Object> executable;  ///< a graph with memory or conditional nodes has at most one
};

// CUDA calls a bad handle of these an invalid value.
inline std::shared_ptr<Graph> find_graph(CUgraph handle) { return find<Graph>(handle, CUDA_ERROR_INVALID_VALUE); }
inline std::shared_ptr<Node> find_node(CUgraphNode handle) { return find<Node>(handle, CUDA_ERROR_INVALID_VALUE); }

/// Checks the description of a node that can be changed after its making.
Command command_from(const CUgraphNodeParams& parameters);

/// Gives the command to a node of an executable graph.
void set_executable_node(CUgraphExec executable, CUgraphNode node, Command command);

}  // namespace zluda::driver
