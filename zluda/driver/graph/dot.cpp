// A graph in Graphviz's language.
#include "support/os/file.h"
#include "zluda/driver/code/module.h"
#include "zluda/driver/core/event.h"
#include "zluda/driver/graph/memory.h"

namespace zluda::driver {
namespace {

struct Label {
    std::string title, details;
    unsigned details_flag = 0;
};

std::string text_of(const backend::Extent& extent) { return format("({}, {}, {})", extent.x, extent.y, extent.z); }

Label label_of(const EmptyCommand&) { return {"EMPTY"}; }
Label label_of(const ChildCommand&) { return {"GRAPH"}; }

Label label_of(const KernelCommand& c) {
    return {"KERNEL\n" + *c.function->name,
            format("<<<{}, {}, {}>>>", text_of(c.shape.grid), text_of(c.shape.block), c.shape.dynamic_shared_bytes),
            CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS};
}

Label label_of(const CopyCommand& c) {
    return {"MEMCPY",
            format("{:#x} to {:#x}\n{} bytes x {} x {}", c.slice.source, c.slice.destination,
                   c.description.WidthInBytes, c.description.Height, c.description.Depth),
            CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS};
}

Label label_of(const FillCommand& c) {
    return {"MEMSET",
            format("{:#x} at {:#x}\n{} bytes x {} x {}", c.fill.value, c.fill.destination, c.fill.element_bytes,
                   c.fill.row_elements, c.fill.rows),
            CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS};
}

Label label_of(const HostCommand& c) {
    return {"HOST", format("{:#x}({:#x})", reinterpret_cast<Address>(c.function), address_of(c.argument)),
            CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS};
}

Label label_of(const RecordCommand& c) {
    return {"EVENT_RECORD", format("event {:#x}", c.event->id), CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS};
}

Label label_of(const WaitCommand& c) {
    return {"EVENT_WAIT", format("event {:#x}", c.event->id), CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS};
}

Label label_of(const ValueCommand& c) {
    return {"BATCH_MEM_OP", format("{} operations", c.operations.size()),
            CU_GRAPH_DEBUG_DOT_FLAGS_BATCH_MEM_OP_NODE_PARAMS};
}

Label label_of(const AllocateCommand& c) {
    return {"MEM_ALLOC", format("{} bytes at {:#x}", c.memory->bytes, c.memory->address()),
            CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS};
}

Label label_of(const FreeCommand& c) {
    return {"MEM_FREE", format("{:#x}", c.memory->address()), CU_GRAPH_DEBUG_DOT_FLAGS_MEM_FREE_NODE_PARAMS};
}

Label label_of(const ConditionalCommand& c) {
    constexpr const char* types[] = {"IF", "WHILE", "SWITCH"};
    return {format("CONDITIONAL\n{}", types[c.type]), format("handle {:#x}", c.condition->memory.address),
            CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS};
}

std::string in_quotes(std::string_view text) {
    std::string result = "\"";
    for (const char letter : printable(text)) {
        if (letter == '"' || letter == '\\' || letter == '\n') result += '\\';
        result += letter == '\n' ? 'n' : letter;
    }
    return result + '"';
}

void write_graph(const Graph& graph, unsigned flags, const std::string& name, std::string& out) {
    out += format("subgraph cluster_{0} {{\nlabel=\"{0}\";\n", name);
    std::map<const Node*, std::string> names;
    for (const auto& node : graph.nodes) {
        const std::string node_name = format("{}_node_{}", name, names.size());
        names[node.get()] = node_name;
        Label label = std::visit([](const auto& command) { return label_of(command); }, node->command);
        if (flags & label.details_flag) label.title += "\n" + label.details;
        if (flags & CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES) label.title += format("\nnode {:#x}", node->id);
        out += format("{} [shape=box, label={}];\n", node_name, in_quotes(label.title));
        size_t index = 0;
        for (const auto& inner : node->inner_graphs())
            write_graph(*inner, flags, format("{}_graph_{}", node_name, index++), out);
    }
    for (const auto& node : graph.nodes) {
        for (const Node::Edge& edge : node->dependencies)
            out += format("{} -> {};\n", names[edge.other], names[node.get()]);
    }
    out += "}\n";
}

}  // namespace

void api::cuGraphDebugDotPrint(CUgraph graph, const char* path, unsigned flags) {
    std::string text = "digraph dot {\n";
    write_graph(*find_graph(graph), flags & CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE ? ~0U : flags, "graph", text);
    try {
        os::write_file(&required(path), text + "}\n");
    } catch (const Error& error) {
        reject(CUDA_ERROR_OPERATING_SYSTEM, error.what());
    }
}

}  // namespace zluda::driver
