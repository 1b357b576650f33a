#include "zluda/driver/graph/memory.h"

#include <algorithm>

#include "zluda/driver/core/stream.h"
#include "zluda/driver/graph/capture.h"
#include "zluda/driver/memory/pool.h"

namespace zluda::driver {
namespace {

struct Usage {
    uint64_t bytes = 0, most_used = 0, most_reserved = 0;
};

Usage& usage_of(const Device& device) {
    static auto& usages = *new std::map<const Device*, Usage>;
    return usages[&device];
}

}  // namespace

/// It is always in the table of allocations, since later nodes are checked against that when they are made.
class GraphBlock : public std::enable_shared_from_this<GraphBlock> {
public:
    GraphBlock(const MemorySource& its_source, uint64_t its_bytes)
        : source(its_source), bytes(its_bytes), buffer(allocate_or_reclaim(source.device, bytes, source.kind)) {
        const std::shared_ptr<void> unowned(std::shared_ptr<void>(), this);
        add_allocation(
            {Allocation::Origin::graph, source.kind, buffer->address, bytes, &source.device, nullptr, unowned});
        Usage& usage = usage_of(source.device);
        usage.bytes += bytes;
        usage.most_used = std::max(usage.most_used, usage.bytes);
        usage.most_reserved = std::max(usage.most_reserved, usage.bytes);
    }
    GraphBlock(const GraphBlock&) = delete;
    ~GraphBlock() {
        remove_allocation(buffer->address);
        usage_of(source.device).bytes -= bytes;
    }

    static GraphBlock& at(Address address) {
        const Allocation& allocation = allocation_holding(address, 1);
        require(allocation.origin == Allocation::Origin::graph && allocation.base == address,
                "no allocation node gave the address");
        return *static_cast<GraphBlock*>(allocation.backing.get());
    }

    const MemorySource source;
    const uint64_t bytes;
    const std::shared_ptr<Buffer> buffer;
    std::weak_ptr<GraphMemory> latest;    ///< of the nodes that were given this block
    std::shared_ptr<GraphMemory> holder;  ///< while it is allocated, which keeps this alive
    std::shared_ptr<backend::Event> freed;
};

Address GraphMemory::address() const { return block->buffer->address; }

AllocateCommand allocate_command(const CUmemPoolProps& properties, uint64_t bytes,
                                 std::span<const CUmemAccessDesc> grants) {
    require(bytes > 0 && !properties.handleTypes, "the size is zero, or the memory is to be shared");
    require(bytes < uint64_t{1} << 56, CUDA_ERROR_OUT_OF_MEMORY, "the size exceeds the address space");
    grant_access(source_for(properties).device, grants);
    return {std::make_shared<GraphMemory>(properties, std::vector(grants.begin(), grants.end()), bytes)};
}

FreeCommand free_command(Address address) {
    FreeCommand command{GraphBlock::at(address).latest.lock()};
    require(command.memory != nullptr, "the allocation's node has been destroyed");
    return command;
}

void place_in_graph(AllocateCommand& command, const Node& node) {
    GraphMemory& memory = *command.memory;
    memory.graph_id = node.graph.id;
    const MemorySource source = source_for(memory.properties);

    // The search is bounded, so that making a long graph stays linear.
    constexpr size_t max_searched = 256;
    std::vector<const Node*> searched{&node};
    for (size_t next = 0; next < searched.size() && !memory.block; ++next) {
        const auto* free = std::get_if<FreeCommand>(&searched[next]->command);
        if (free && free->memory->graph_id == memory.graph_id) {
            const GraphBlock& block = *free->memory->block;
            if (block.latest.lock() == free->memory && block.bytes >= memory.bytes && block.bytes / 2 <= memory.bytes &&
                &block.source.device == &source.device && block.source.kind == source.kind) {
                memory.block = free->memory->block;
            }
        }
        for (const Node::Edge& edge : searched[next]->dependencies) {
            const bool is_new = std::ranges::find(searched, edge.other) == searched.end();
            if (is_new && searched.size() < max_searched) searched.push_back(edge.other);
        }
    }
    if (!memory.block) memory.block = std::make_shared<GraphBlock>(source, memory.bytes);
    memory.block->latest = command.memory;
}

void claim_free(GraphMemory& memory, const Graph& graph) {
    const bool is_own = memory.graph_id == graph.id;
    require(!memory.is_freed_in_own_graph && !(is_own && memory.is_freed_in_other_graph),
            "another node already frees the allocation");
    (is_own ? memory.is_freed_in_own_graph : memory.is_freed_in_other_graph) = true;
}

void prepare_memory(const std::vector<Node*>& memory_nodes, bool free_first) {
    std::set<const GraphMemory*> allocated_here;
    for (Node* node : memory_nodes) {
        if (const auto* allocate = std::get_if<AllocateCommand>(&node->command)) {
            require(free_first || !allocate->memory->block->holder,
                    "an allocation of the graph's last run is not freed");
            allocated_here.insert(allocate->memory.get());
        }
    }
    for (Node* node : memory_nodes) {
        if (const auto* free = std::get_if<FreeCommand>(&node->command)) {
            require(allocated_here.contains(free->memory.get()) || free->memory->block->holder,
                    "the graph frees memory that is not allocated");
        }
    }
}

void run(const AllocateCommand& command, Stream& stream) {
    GraphBlock& block = *command.memory->block;
    if (block.freed) stream.begin_work().wait(*std::exchange(block.freed, nullptr));
    block.holder = command.memory;
}

void run(const FreeCommand& command, Stream& stream) {
    GraphBlock& block = *command.memory->block;
    if (!command.memory->is_freed_in_own_graph) block.freed = stream.mark();
    block.holder = nullptr;
}

Address capture_allocation(Stream& stream, const CUmemPoolProps& properties, uint64_t bytes) {
    const AllocateCommand command = allocate_command(properties, bytes, {});
    stream.submit(command);
    return command.memory->address();
}

void free_graph_memory(Address base, Stream* stream) {
    const auto block = GraphBlock::at(base).shared_from_this();
    require(block->holder != nullptr, "the graph's memory is not allocated");
    if (stream) {
        stream->begin_work();
        block->freed = stream->mark();
        stream->keep(block);
    }
    block->holder = nullptr;
}

void api::cuDeviceGraphMemTrim(CUdevice device) { find_device(device); }

void api::cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute which, void* value) {
    const Usage& usage = usage_of(find_device(device));
    require(which <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, "the attribute is unknown");
    required(static_cast<uint64_t*>(value)) = which == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH       ? usage.most_used
                                              : which == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH ? usage.most_reserved
                                                                                             : usage.bytes;
}

void api::cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute which, void* value) {
    Usage& usage = usage_of(find_device(device));
    const bool is_used = which == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH;
    require(required(static_cast<uint64_t*>(value)) == 0 && (is_used || which == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH),
            "only the high-water marks can be reset, and only with 0");
    (is_used ? usage.most_used : usage.most_reserved) = usage.bytes;
}

}  // namespace zluda::driver
