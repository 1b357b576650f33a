// Loading and launching.
#include <cstdio>
#include <cstring>
#include <fstream>

#include "tests/amd/stand_in/machine.h"

using namespace stand_in;

namespace hip {

struct Function {
    const amdgpu::Kernel* kernel;
    Module* module;
};

struct Module {
    Module(const void* image, int owner)
        : object(image, machine().devices[owner].processor, machine().memory), device(owner) {
        for (const amdgpu::Kernel& kernel : object.kernels()) functions.push_back({&kernel, this});
    }

    amdgpu::CodeObject object;
    int device;
    std::vector<Function> functions;
    std::atomic<unsigned> launches = 0;  ///< that have not ended
};

}  // namespace hip

namespace {

void record_counts(const std::string& kernel, const amdgpu::Counts& counts) {
    const char* path = std::getenv("ZLUDA_TEST_COUNTS");
    if (!path) return;
    std::string line = kernel;
    for (const uint64_t count : counts) line += amdgpu::format(" {}", count);
    std::ofstream(path, std::ios::app) << line << '\n';
}

void execute(const amdgpu::Dispatch& dispatch, const amdgpu::Processor& processor) {
    if (machine().fault != Result::success) return;
    try {
        record_counts(dispatch.kernel->name, amdgpu::run(dispatch, processor, machine().memory));
    } catch (const amdgpu::Fault& fault) {
        std::fprintf(stderr, "stand-in HIP: %s\n", fault.what());
        machine().fault = fault.is_trap ? Result::launch_failure : Result::illegal_address;
    } catch (const amdgpu::Violation& violation) {
        stop(violation.what());
    }
}

}  // namespace

Result hipModuleLoadData(hip::Module** module, const void* image) {
    require(image, "no image");
    try {
        *module = new hip::Module(image, current_device());
    } catch (const amdgpu::Rejection& rejection) {
        std::fprintf(stderr, "stand-in HIP: the code object is refused: %s\n", rejection.what());
        return rejection.is_foreign ? Result::no_binary_for_gpu : Result::invalid_image;
    }
    const std::lock_guard lock(machine().mutex);
    machine().modules.insert(*module);
    for (const hip::Function& function : (*module)->functions) machine().functions.insert(&function);
    return Result::success;
}

Result hipModuleUnload(hip::Module* module) {
    require_live(machine().modules, module);
    require(module->launches == 0, "one of its kernels has yet to end");
    const std::unique_ptr<hip::Module> owner(module);
    const std::lock_guard lock(machine().mutex);
    machine().modules.erase(module);
    for (const hip::Function& function : module->functions) machine().functions.erase(&function);
    return Result::success;
}

Result hipModuleGetFunction(hip::Function** function, hip::Module* module, const char* name) {
    require_live(machine().modules, module);
    for (hip::Function& candidate : module->functions) {
        if (candidate.kernel->name != name) continue;
        *function = &candidate;
        return Result::success;
    }
    return Result::not_found;
}

Result hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hip::Function* function, int block_threads,
                                                          size_t shared_bytes) {
    require_live(machine().functions, function);
    require(block_threads > 0, "no threads");
    const size_t lds_bytes = std::max<size_t>(function->kernel->descriptor.lds_bytes + shared_bytes, 1);
    *blocks = static_cast<int>(std::min<size_t>(amdgpu::groups_per_compute_unit, amdgpu::max_lds_bytes / lds_bytes));
    return Result::success;
}

Result hipModuleLaunchKernel(hip::Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                             hip::Stream* stream, void** arguments, void** extra) {
    require_live(machine().functions, function);
    require(stream_for_work(stream).device == function->module->device, "the function is another device's");
    require(!extra, "the extra form of arguments");
    const amdgpu::Kernel& kernel = *function->kernel;
    const Device& device = machine().devices[stream->device];
    amdgpu::Dispatch dispatch{&kernel,
                              {grid_x, grid_y, grid_z},
                              {block_x, block_y, block_z},
                              shared_bytes,
                              static_cast<uint32_t>(device.stack_bytes),
                              std::vector<std::byte>(kernel.argument_bytes)};
    for (unsigned axis = 0; axis < 3; ++axis) {
        const uint64_t threads = uint64_t{dispatch.grid[axis]} * dispatch.block[axis];
        if (threads == 0 || threads > UINT32_MAX) return Result::invalid_configuration;
    }
    require(uint64_t{block_x} * block_y * block_z <= kernel.max_threads,
            "more threads than the kernel was compiled for");
    if (uint64_t{kernel.descriptor.lds_bytes} + shared_bytes > amdgpu::max_lds_bytes) return Result::invalid_value;
    for (const amdgpu::Argument& argument : kernel.arguments) {
        if (!argument.kind.starts_with("hidden_"))
            std::memcpy(&dispatch.arguments.at(argument.offset), *arguments++, argument.bytes);
    }
    ++function->module->launches;
    stream->push([dispatch = std::move(dispatch), &device, module = function->module] {
        execute(dispatch, device.processor);
        --module->launches;
    });
    return Result::success;
}

Result hipModuleLaunchCooperativeKernel(hip::Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                        hip::Stream* stream, void** arguments) {
    int blocks = 0;
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, static_cast<int>(block_x * block_y * block_z),
                                                       shared_bytes);
    if (uint64_t{grid_x} * grid_y * grid_z > uint64_t{amdgpu::compute_units} * blocks)
        return Result::cooperative_launch_too_large;
    return hipModuleLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
                                 arguments, nullptr);
}
