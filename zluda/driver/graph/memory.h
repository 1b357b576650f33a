// The memory of allocation nodes. It has its address from the node's making, and is the program's from each run of the
// node until it is freed.
#pragma once

#include "zluda/driver/graph/graph.h"

namespace zluda::driver {

/// Real memory, which the nodes of one graph may use one after another.
class GraphBlock;

struct GraphMemory {
    Address address() const;

    CUmemPoolProps properties;
    std::vector<CUmemAccessDesc> grants;
    uint64_t bytes;
    std::shared_ptr<GraphBlock> block;

    uint64_t graph_id = 0;
    bool is_freed_in_own_graph = false, is_freed_in_other_graph = false;
};

AllocateCommand allocate_command(const CUmemPoolProps& properties, uint64_t bytes,
                                 std::span<const CUmemAccessDesc> grants);
FreeCommand free_command(Address address);

/// Gives memory to a node that has its dependencies: that which one of them has freed, or else new memory.
void place_in_graph(AllocateCommand& command, const Node& node);
/// Throws if the graph may not have a node that frees this.
void claim_free(GraphMemory& memory, const Graph& graph);

/// Throws unless all that the graph allocates is free, and all else that it frees is allocated.
void prepare_memory(const std::vector<Node*>& memory_nodes, bool free_first);

Address capture_allocation(Stream& stream, const CUmemPoolProps& properties, uint64_t bytes);
/// Without a stream, the memory is idle.
void free_graph_memory(Address base, Stream* stream);

}  // namespace zluda::driver
