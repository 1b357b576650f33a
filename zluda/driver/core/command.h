// Stream work as copyable records. A record is checked when it is made; a stream runs it at once, and a graph keeps it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "backend/device.h"
#include "zluda/api/cuda_types.h"

namespace zluda {
struct NativeWork;
}

namespace zluda::driver {

struct Condition;
class Context;
class Event;
class Function;
class Graph;
struct GraphMemory;
class Stream;

/// Those that change no result, and are only kept to be read back.
class LaunchAttributes {
public:
    CUlaunchAttributeValue get(CUlaunchAttributeID which) const;
    void set(CUlaunchAttributeID which, const CUlaunchAttributeValue& value);

private:
    std::map<CUlaunchAttributeID, CUlaunchAttributeValue> values_;
};

struct EmptyCommand {};

struct KernelCommand {
    std::shared_ptr<Function> function;
    backend::LaunchShape shape;
    std::vector<std::byte> parameters;
    LaunchAttributes attributes;
};

struct CopyCommand {
    CUDA_MEMCPY3D description;
    backend::Copy slice;  ///< the first of `description.Depth`
    uint64_t destination_slice_pitch = 0, source_slice_pitch = 0;
    bool to_pageable = false, from_pageable = false;
    bool involves_host = false;
};

struct FillCommand {
    backend::Fill fill;
};

struct HostCommand {
    CUhostFn function;
    void* argument;
    std::shared_ptr<const NativeWork> native;  ///< a tuned library's work, in place of the function
};

struct RecordCommand {
    std::shared_ptr<Event> event;
};

struct WaitCommand {
    std::shared_ptr<Event> event;
};

/// Writes of values, and waits for them.
struct ValueCommand {
    CUcontext context;
    std::vector<CUstreamBatchMemOpParams> operations;
};

// The rest only occur in graphs.

struct AllocateCommand {
    std::shared_ptr<GraphMemory> memory;
};

struct FreeCommand {
    std::shared_ptr<GraphMemory> memory;
};

struct ChildCommand {
    std::shared_ptr<Graph> graph;
};

struct ConditionalCommand {
    std::shared_ptr<Condition> condition;
    CUgraphConditionalNodeType type;
    std::vector<std::shared_ptr<Graph>> bodies;
};

using Command = std::variant<EmptyCommand, KernelCommand, CopyCommand, FillCommand, HostCommand, RecordCommand,
                             WaitCommand, ValueCommand, AllocateCommand, FreeCommand, ChildCommand, ConditionalCommand>;

/// `function` may be a CUkernel, which is then taken in `context`.
KernelCommand kernel_command(Context& context, CUfunction function, const backend::LaunchShape& shape, void** arguments,
                             void** extra);
void require_room_to_cooperate(const KernelCommand& command, const Context& context);
CopyCommand copy_command(const CUDA_MEMCPY3D& description);
FillCommand fill_command(const backend::Fill& fill);
HostCommand host_command(CUhostFn function, void* argument);
ValueCommand value_command(const Context& context, std::span<const CUstreamBatchMemOpParams> operations);

void run(const EmptyCommand& command, Stream& stream);
void run(const KernelCommand& command, Stream& stream);
void run(const CopyCommand& command, Stream& stream);
void run(const FillCommand& command, Stream& stream);
void run(const HostCommand& command, Stream& stream);
void run_native(const std::shared_ptr<const NativeWork>& work, Stream& stream);
void run(const RecordCommand& command, Stream& stream);
void run(const WaitCommand& command, Stream& stream);
void run(const ValueCommand& command, Stream& stream);
void run(const AllocateCommand& command, Stream& stream);
void run(const FreeCommand& command, Stream& stream);
void run(const ChildCommand& command, Stream& stream);
void run(const ConditionalCommand& command, Stream& stream);

/// Nodes that another waits for, in the two arrays that CUDA hands out.
struct Dependencies {
    std::vector<CUgraphNode> nodes;
    std::vector<CUgraphEdgeData> edges;

    static Dependencies from(const CUgraphNode* nodes, const CUgraphEdgeData* edges, size_t count);
    /// Adds those that are new.
    void merge(const Dependencies& other);
};

}  // namespace zluda::driver
