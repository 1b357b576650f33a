#include "zluda/driver/code/nested_launches.h"

#include <algorithm>

#include "zluda/device_runtime/abi.h"

namespace zluda::driver {

using device_runtime::Queue;
using device_runtime::Request;

/// A module's queue of requests, which one family of grids uses at a time.
class LaunchQueue {
public:
    LaunchQueue(Module& module, uint32_t capacity);

    void run_family(const KernelCommand& first, Stream& stream);

    const uint32_t capacity;
    std::shared_ptr<backend::Event> last_use;

private:
    Queue& queue() const { return *static_cast<Queue*>(pointer_to(memory_.address)); }
    Command command_for(const Request& request, Module& module) const;
    /// The last comes first.
    std::vector<Command> take_requests(Module& module);

    const Buffer memory_;
    std::map<uint64_t, size_t> kernels_;  ///< by function id
};

LaunchQueue::LaunchQueue(Module& module, uint32_t its_capacity)
    : capacity(its_capacity),
      memory_(module.context->device, sizeof(Queue) + uint64_t{capacity} * sizeof(Request),
              backend::MemoryKind::pinned) {
    const Device& device = module.context->device;
    queue() = {.capacity = capacity, .device = device.ordinal, .device_count = static_cast<int>(devices().size())};
    static_assert(Queue::attribute_count >= CU_DEVICE_ATTRIBUTE_MAX);
    for (int i = 1; i < CU_DEVICE_ATTRIBUTE_MAX; ++i)
        queue().attributes[i] = device.attribute(static_cast<CUdevice_attribute>(i));
    const auto kernels = module.image->program().whole().kernels();
    for (size_t index = 0; index < kernels.size(); ++index) kernels_.emplace(kernels[index].function_id, index);
}

Command LaunchQueue::command_for(const Request& r, Module& module) const {
    // These may name the heap, which is in no table, so they go unchecked as a kernel's own accesses do.
    if (r.kind == Request::Kind::fill) {
        return FillCommand{
            {r.destination, static_cast<uint32_t>(r.source), 1, r.row_bytes, r.rows, r.destination_pitch}};
    }
    if (r.kind == Request::Kind::copy) {
        return CopyCommand{{.WidthInBytes = r.row_bytes, .Height = r.rows, .Depth = 1},
                           {r.destination, r.source, r.row_bytes, r.rows, r.destination_pitch, r.source_pitch}};
    }
    const auto kernel = kernels_.find(r.function);
    require(kernel != kernels_.end(), CUDA_ERROR_LAUNCH_FAILED, "a kernel launched something that is not a kernel");
    KernelCommand command{module.function(kernel->second),
                          {{r.grid[0], r.grid[1], r.grid[2]}, {r.block[0], r.block[1], r.block[2]}, r.shared_bytes}};
    const uint32_t bytes = command.function->info.parameter_bytes;
    require(bytes <= sizeof r.parameters, CUDA_ERROR_LAUNCH_FAILED,
            "a launch from a kernel has over 4096 bytes of parameters");
    command.function->check_shape(command.shape);
    const auto parameters = std::as_bytes(std::span(r.parameters, bytes));
    command.parameters.assign(parameters.begin(), parameters.end());
    return command;
}

std::vector<Command> LaunchQueue::take_requests(Module& module) {
    Queue& header = queue();
    std::vector<const Request*> requests;
    for (const Request& request :
         std::span(reinterpret_cast<Request*>(&header + 1), std::min(header.allocated, capacity))) {
        if (request.order) requests.push_back(&request);
    }
    if (header.allocated > capacity) {
        tell_user_once(
            format("some launches from a kernel were lost: a grid may start {}, which "
                   "cudaLimitDevRuntimePendingLaunchCount sets",
                   capacity));
    }
    header.allocated = header.submitted = 0;
    if (std::exchange(header.has_errors, 0)) std::ranges::fill(header.errors, 0);

    std::ranges::sort(requests, std::greater(), [](const Request* r) { return std::pair(r->is_tail, r->order); });
    std::vector<Command> commands;
    commands.reserve(requests.size());
    for (const Request* request : requests) commands.push_back(command_for(*request, module));
    return commands;
}

void LaunchQueue::run_family(const KernelCommand& first, Stream& stream) {
    const auto module = first.function->module();
    Context& context = *module->context;
    std::copy_n(context.limits.begin(), Queue::limit_count, queue().limits);
    const Address variable = module->variable(device_runtime::queue_variable).first;
    context.device.write(variable, {reinterpret_cast<const char*>(&memory_.address), sizeof(Address)});

    for (std::vector<Command> pending{first}; !pending.empty();) {
        const Command next = std::move(pending.back());
        pending.pop_back();
        const auto* kernel = std::get_if<KernelCommand>(&next);
        if (!kernel) {
            stream.execute(next);
            continue;
        }
        const auto loaded = load_grid(*kernel, context);
        launch_grid(*kernel, *loaded, stream);
        if (!may_launch(loaded->compiled.facts)) continue;
        stream.synchronize();
        std::ranges::move(take_requests(*module), std::back_inserter(pending));
    }
}

bool may_launch(const ptx::KernelFacts& kernel) {
    return std::ranges::count(kernel.variables, device_runtime::queue_variable) > 0;
}

void launch_with_descendants(const KernelCommand& command, Stream& stream) {
    constexpr size_t max_capacity = 1 << 20;
    const auto module = command.function->module();
    const size_t capacity = std::min(module->context->limits[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT], max_capacity);
    std::shared_ptr<LaunchQueue>& queue = module->launch_queue;
    if (queue && queue->last_use) stream.begin_work().wait(*queue->last_use);
    if (!queue || queue->capacity != capacity) queue = std::make_shared<LaunchQueue>(*module, capacity);
    stream.drive_from_host([queue, command](Stream& inner) { queue->run_family(command, inner); });
    queue->last_use = stream.mark();
}

}  // namespace zluda::driver
