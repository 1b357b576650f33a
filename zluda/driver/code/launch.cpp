#include <cstring>

#include "zluda/driver/code/nested_launches.h"
#include "zluda/driver/core/event.h"

namespace zluda::driver {
namespace {

std::span<const std::byte> packed_arguments(void** extra) {
    const void* buffer = nullptr;
    const size_t* bytes = nullptr;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            buffer = extra[1];
        } else {
            require(*extra == CU_LAUNCH_PARAM_BUFFER_SIZE, "an entry of the extra options is unknown");
            bytes = static_cast<const size_t*>(extra[1]);
        }
    }
    return required(static_cast<const std::byte*>(buffer), bytes ? *bytes : 0);
}

backend::LaunchShape shape_in(const Context& context, const KernelCommand& command) {
    backend::LaunchShape shape = command.shape;
    shape.stack_bytes = context.limits[CU_LIMIT_STACK_SIZE];
    return shape;
}

/// What held the last launch's parameters, so that the next one allocates nothing.
std::vector<std::byte>& spare_parameters() {
    static auto& bytes = *new std::vector<std::byte>;
    return bytes;
}

void submit(KernelCommand command, Stream& stream) {
    if (stream.capture) {
        stream.submit(std::move(command));
    } else {
        run(command, stream);
        spare_parameters() = std::move(command.parameters);
    }
    if (stream.role == Stream::Role::legacy) this_thread().last_legacy_launch = handle_of(stream);
    if (settings().launch_blocking && !stream.capture) stream.synchronize();
}

void launch(CUfunction function, const backend::LaunchShape& shape, CUstream handle, void** arguments, void** extra) {
    const auto stream = find_stream(handle);
    submit(kernel_command(*stream->context, function, shape, arguments, extra), *stream);
}

void put_parameter(CUfunction handle, int offset, const void* value, size_t bytes) {
    std::vector<std::byte>& parameters = find_function(handle)->pending_parameters;
    require(offset >= 0 && offset + bytes <= ptx::max_parameter_bytes && (value || bytes == 0),
            "the parameter is outside the space for parameters");
    parameters.resize(std::max(parameters.size(), offset + bytes));
    if (bytes > 0) std::memcpy(&parameters[offset], value, bytes);
}

}  // namespace

KernelCommand kernel_command(Context& context, CUfunction handle, const backend::LaunchShape& shape, void** arguments,
                             void** extra) {
    KernelCommand command{find_function(handle, &context), shape};
    // Programs keep the function of a library's kernel, and then launch it on their other devices.
    if (command.function->context.get() != &context.root() && command.function->library_kernel) {
        command.function = find_function(reinterpret_cast<CUfunction>(command.function->library_kernel), &context);
    }
    Function& function = *command.function;
    const ptx::KernelInfo& info = function.info;
    require(function.context.get() == &context.root(), CUDA_ERROR_INVALID_HANDLE, "the function is of another context");
    if (info.required_block[0] && shape.block.count() == CU_LAUNCH_KERNEL_REQUIRED_BLOCK_DIM) {
        const uint32_t* block = info.required_block;
        command.shape.block = {block[0], std::max(block[1], 1U), std::max(block[2], 1U)};
    }
    function.check_shape(command.shape);

    require(!arguments || !extra || !*extra, "the arguments are given in two ways");
    command.parameters.swap(spare_parameters());
    command.parameters.assign(info.parameter_bytes, std::byte{});
    if (extra && *extra) {
        const std::span<const std::byte> packed = packed_arguments(extra);
        const size_t needed =
            info.parameters.empty() ? 0 : info.parameters.back().offset + info.parameters.back().bytes;
        require(packed.size() >= needed, "the buffer is smaller than the kernel's parameters");
        std::copy_n(packed.begin(), needed, command.parameters.begin());
    } else {
        for (size_t i = 0; i < info.parameters.size(); ++i) {
            require(arguments && arguments[i], "an argument is missing");
            std::memcpy(command.parameters.data() + info.parameters[i].offset, arguments[i], info.parameters[i].bytes);
        }
    }
    if (shape.cooperative) require_room_to_cooperate(command, context);
    return command;
}

void require_room_to_cooperate(const KernelCommand& command, const Context& context) {
    const uint64_t each = command.function->blocks_per_multiprocessor(command.shape);
    require(command.shape.grid.count() <= each * context.multiprocessors, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
            "the device cannot run so many blocks at once");
}

std::shared_ptr<const LoadedKernel> load_grid(const KernelCommand& command, const Context& context) {
    return command.function->load_for_launch(shape_in(context, command));
}

void run(const KernelCommand& command, Stream& stream) {
    const size_t variants_before = command.function->variant_count();
    const auto loaded = load_grid(command, stream.context->root());
    // A program that times its kernel, perhaps to tune it, is not asking about our compiler.
    if (command.function->variant_count() != variants_before) {
        if (const auto start = stream.last_record.lock()) start->restart_clock(stream);
    }
    if (may_launch(loaded->compiled.facts)) return launch_with_descendants(command, stream);
    launch_grid(command, *loaded, stream);
}

void launch_grid(const KernelCommand& command, const LoadedKernel& loaded, Stream& stream) {
    Function& function = *command.function;
    Context& context = stream.context->root();
    const ptx::KernelFacts& facts = loaded.compiled.facts;
    backend::Queue& queue = stream.begin_work();
    for (const auto& [index, update] : std::exchange(function.module()->stale_references, {})) update(stream);

    backend::Launch launch{loaded.kernel.get(), shape_in(context, command), {}, command.parameters};
    ptx::HiddenArguments& hidden = launch.hidden;
    hidden.grid_id = ++context.launches;
    hidden.dynamic_shared_bytes = command.shape.dynamic_shared_bytes;
    hidden.multiprocessors = context.device.info().multiprocessors;
    if (loaded.variables) hidden.variables = loaded.variables->address;
    if (facts.uses_messages) {
        MessageBuffer& messages = stream.messages();
        messages.note_launch(hidden.grid_id, function.name);
        hidden.messages = messages.address();
    }
    if (facts.uses_heap) {
        hidden.heap = context.heap();
        hidden.heap_bytes = context.limits[CU_LIMIT_MALLOC_HEAP_SIZE];
    }
    if (facts.uses_grid_workspace && command.shape.cooperative) hidden.grid_workspace = stream.fresh_grid_workspace();
    queue.launch(launch);
}

void api::cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                         unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments,
                         void** extra) {
    launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes}, stream, arguments, extra);
}

void api::cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                    CUstream stream, void** arguments) {
    launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, true}, stream, arguments,
           nullptr);
}

void api::cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
    const CUlaunchConfig& c = required(config);
    backend::LaunchShape shape{
        {c.gridDimX, c.gridDimY, c.gridDimZ}, {c.blockDimX, c.blockDimY, c.blockDimZ}, c.sharedMemBytes};
    LaunchAttributes attributes;
    std::vector<CUevent> events;
    for (const CUlaunchAttribute& attribute : required(c.attrs, c.numAttrs)) {
        const CUlaunchAttributeValue& value = attribute.value;
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
            events.push_back(handle_of(*find<Event>(value.programmaticEvent.event)));
        } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
            events.push_back(handle_of(*find<Event>(value.launchCompletionEvent.event)));
        } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
            shape.cooperative = value.cooperative;
        } else if (attribute.id != CU_LAUNCH_ATTRIBUTE_IGNORE) {
            attributes.set(attribute.id, value);
        }
    }
    const auto stream = find_stream(c.hStream);
    KernelCommand command = kernel_command(*stream->context, function, shape, arguments, extra);
    command.attributes = std::move(attributes);
    submit(std::move(command), *stream);
    for (CUevent event : events) record_event(event, *stream);
}

CUlaunchAttributeValue LaunchAttributes::get(CUlaunchAttributeID which) const {
    if (const auto found = values_.find(which); found != values_.end()) return found->second;
    CUlaunchAttributeValue value{};
    if (which == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY) value.syncPolicy = CU_SYNC_POLICY_AUTO;
    return value;
}

void LaunchAttributes::set(CUlaunchAttributeID which, const CUlaunchAttributeValue& value) {
    require(which > CU_LAUNCH_ATTRIBUTE_IGNORE && which < CU_LAUNCH_ATTRIBUTE_MAX, "the attribute is unknown");
    if (which == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        require(value.clusterDim.x <= 1 && value.clusterDim.y <= 1 && value.clusterDim.z <= 1,
                CUDA_ERROR_INVALID_CLUSTER_SIZE, "a cluster has one block");
    }
    if (which == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE && value.deviceUpdatableKernelNode.deviceUpdatable) {
        fail(Status::not_supported, "kernels cannot update the nodes of a graph");
    }
    values_[which] = value;
}

// The oldest calls, which gather a launch piece by piece.

void api::cuFuncSetBlockShape(CUfunction function, int x, int y, int z) {
    require(x > 0 && y > 0 && z > 0, "the block is empty");
    find_function(function)->pending_shape.block = {static_cast<uint32_t>(x), static_cast<uint32_t>(y),
                                                    static_cast<uint32_t>(z)};
}

void api::cuFuncSetSharedSize(CUfunction function, unsigned bytes) {
    find_function(function)->pending_shape.dynamic_shared_bytes = bytes;
}

void api::cuParamSetSize(CUfunction function, unsigned bytes) {
    require(bytes <= ptx::max_parameter_bytes, "the size exceeds the space for parameters");
    find_function(function)->pending_parameters.resize(bytes);
}

void api::cuParamSeti(CUfunction function, int offset, unsigned value) {
    put_parameter(function, offset, &value, sizeof value);
}
void api::cuParamSetf(CUfunction function, int offset, float value) {
    put_parameter(function, offset, &value, sizeof value);
}
void api::cuParamSetv(CUfunction function, int offset, void* value, unsigned bytes) {
    put_parameter(function, offset, value, bytes);
}

void api::cuLaunchGridAsync(CUfunction handle, int width, int height, CUstream stream) {
    const auto function = find_function(handle);
    backend::LaunchShape shape = function->pending_shape;
    shape.grid = {static_cast<uint32_t>(width), static_cast<uint32_t>(height)};
    size_t bytes = function->pending_parameters.size();
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, function->pending_parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &bytes, CU_LAUNCH_PARAM_END};
    launch(handle, shape, stream, nullptr, extra);
}

void api::cuLaunchGrid(CUfunction function, int width, int height) {
    api::cuLaunchGridAsync(function, width, height, nullptr);
}
void api::cuLaunch(CUfunction function) { api::cuLaunchGrid(function, 1, 1); }

}  // namespace zluda::driver
