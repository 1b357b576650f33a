#include <algorithm>

#include "support/bits.h"
#include "zluda/common/compiler.h"
#include "zluda/common/variants.h"
#include "zluda/driver/code/module.h"

namespace zluda::driver {
namespace {

/// A program that tries many block shapes gets the general variant for the later ones.
constexpr size_t max_specialised_shapes = 8;

/// Programs divide by the count of registers, which not every target has.
constexpr int nominal_registers = 32;

}  // namespace

void FunctionSettings::set(CUfunction_attribute attribute, int value, const ptx::KernelInfo& kernel) {
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        require(value >= 0 && uint64_t{kernel.static_shared_bytes} + value <= ptx::max_shared_bytes,
                "a block has at most 163 KiB of shared memory");
        max_dynamic_shared_bytes = value;
        return;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        require(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= 100, "the carveout is not a percentage");
        carveout = value;
        return;
    default: reject(CUDA_ERROR_INVALID_VALUE, "the attribute cannot be set on compute capability 8.0");
    }
}

Function::Function(Module& owner, size_t its_index)
    : Object(owner.context),
      image(owner.image),
      index(its_index),
      info(image->program().kernel(index)),
      name(std::make_shared<std::string>(info.name)),
      module_(shared(owner)) {}

std::shared_ptr<Module> Function::module() const {
    auto module = module_.lock();
    require(module != nullptr, CUDA_ERROR_INVALID_HANDLE, "the function's module has been unloaded");
    return module;
}

void Function::unload() {
    variants_.clear();
    withdraw();
}

bool Function::has_proved_busy(const backend::LaunchShape& shape) {
    auto use = std::ranges::find(shapes_, shape.block, &ShapeUse::block);
    if (use == shapes_.end()) {
        const auto is_busy = [](const ShapeUse& other) { return other.weight >= busy_weight; };
        if (shapes_.size() == max_specialised_shapes) {
            const auto least = std::ranges::min_element(shapes_, {}, &ShapeUse::weight);
            if (is_busy(*least)) return false;
            shapes_.erase(least);
        }
        use = shapes_.insert(shapes_.end(), {shape.block});
    }
    use->weight = weight_after(use->weight, shape);
    return use->weight == busy_weight;
}

std::shared_ptr<const LoadedKernel> Function::load_for_launch(const backend::LaunchShape& shape) {
    if (!has_proved_busy(shape)) return load(shape);
    const backend::Variant variant = context->device.backend->variant_for(shape, info.static_shared_bytes, true);
    return load_variant(variant, variant);
}

std::shared_ptr<const LoadedKernel> Function::load(const backend::LaunchShape& shape) {
    const backend::Device& device = *context->device.backend;
    const backend::Variant variant = device.variant_for(shape, info.static_shared_bytes, false);
    // A back end that has no special variant for busy kernels would be left with the substitute for good.
    const bool is_best = variant == device.variant_for(shape, info.static_shared_bytes, true);
    return load_variant(variant, is_best ? variant : variant_for_any_block(device, shape, info.static_shared_bytes));
}

std::shared_ptr<const LoadedKernel> Function::load_variant(backend::Variant variant, backend::Variant substitute) {
    if (const auto found = variants_.find(variant); found != variants_.end()) return found->second;
    Device& device = context->device;
    const CachedProgram& program = image->program();

    // Threads that want the same kernel wait for the first.
    std::unique_lock compiling(compiling_, std::defer_lock);
    {
        const Unlocked unlocked;
        compiling.lock();
    }
    if (const auto found = variants_.find(variant); found != variants_.end()) return found->second;
    for (const auto& [other, kernel] : variants_) {
        if (((other ^ variant) & kernel->compiled.variant_bits) == 0) return variants_[variant] = kernel;
    }
    const auto loaded = std::make_shared<LoadedKernel>();
    const bool may_substitute = substitute != variant && !variants_.contains(substitute);
    {
        const Unlocked unlocked;
        backend::CompileRequest request = request_for(*device.backend, variant, program.source_of(index));
        if (may_substitute && !compiler().has_compiled(request)) {
            request.variant = substitute;
            if (!compiler().has_compiled(request)) request.variant = variant;
        }
        backend::Code code = compiler().compile(request, "kernel " + info.name);
        loaded->compiled = code.kernels.at(0);
        loaded->kernel = compiler().load(*device.backend, std::move(code), request.variant);
    }

    const auto owner = module();
    if (const std::vector<std::string>& used = loaded->compiled.facts.variables; !used.empty()) {
        std::vector<Address> table;
        table.reserve(used.size());
        const std::vector<Address>& addresses = owner->variable_addresses();
        for (const std::string& link_name : used) table.push_back(addresses[image->find_variable(link_name).value()]);
        const std::string_view bytes(reinterpret_cast<const char*>(table.data()), table.size() * sizeof(Address));
        loaded->variables = std::make_unique<Buffer>(device, bytes.size());
        device.write(loaded->variables->address, bytes);
    }
    return variants_[variant] = loaded;
}

uint32_t Function::max_dynamic_shared_bytes() const {
    const uint32_t by_default = default_shared_bytes - std::min(info.static_shared_bytes, default_shared_bytes);
    return settings.max_dynamic_shared_bytes.value_or(inherited->max_dynamic_shared_bytes.value_or(by_default));
}

void Function::check_shape(const backend::LaunchShape& shape) const {
    const backend::Extent &grid = shape.grid, &block = shape.block;
    require(grid.x > 0 && grid.y > 0 && grid.z > 0 && grid.x <= INT32_MAX && grid.y <= max_grid_height &&
                grid.z <= max_grid_height,
            "the grid is empty, or exceeds 2147483647 x 65535 x 65535");
    require(block.x <= ptx::max_block_threads && block.y <= ptx::max_block_threads && block.z <= max_block_depth &&
                block.count() > 0 && block.count() <= ptx::max_block_threads,
            "the block is empty, or exceeds 1024 threads or a depth of 64");
    require(block.count() <= info.max_threads, "the block has more threads than the kernel's .maxntid allows");
    const uint32_t* fixed = info.required_block;
    require(!fixed[0] || block == backend::Extent{fixed[0], std::max(fixed[1], 1U), std::max(fixed[2], 1U)},
            "the block is not the one that the kernel's .reqntid names");
    require(shape.dynamic_shared_bytes <= max_dynamic_shared_bytes(),
            "the dynamic shared memory exceeds the function's CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES");
}

uint32_t Function::blocks_per_multiprocessor(const backend::LaunchShape& shape) {
    const uint64_t threads = shape.block.count();
    const uint64_t shared_bytes = uint64_t{info.static_shared_bytes} + shape.dynamic_shared_bytes;
    if (threads > info.max_threads || shared_bytes > ptx::max_shared_bytes) return 0;
    const auto known = context->device.backend->blocks_per_multiprocessor(threads, shared_bytes);
    return std::min(
        known ? *known : load(shape)->kernel->blocks_per_multiprocessor(threads, shape.dynamic_shared_bytes),
        max_blocks_per_multiprocessor);
}

int Function::attribute(CUfunction_attribute which) {
    const auto any_variant = [this] {
        return variants_.empty() ? load({{}, {likely_block_threads}}) : variants_.begin()->second;
    };
    switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return std::min(info.max_threads, ptx::max_block_threads);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return info.static_shared_bytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: {
        uint64_t bytes = 0;
        for (const ptx::Variable& variable : image->program().variables()) {
            if (variable.space == ptx::Variable::Space::constant)
                bytes = align_up(bytes, variable.alignment) + variable.bytes;
        }
        return static_cast<int>(bytes);
    }
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return any_variant()->compiled.local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: {
        const int registers = any_variant()->compiled.registers;
        return registers ? registers : nominal_registers;
    }
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return info.target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return driver::settings().capability_major * 10 + driver::settings().capability_minor;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return max_dynamic_shared_bytes();
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return settings.carveout.value_or(inherited->carveout.value_or(CU_SHAREDMEM_CARVEOUT_DEFAULT));
    default:
        // The cache mode, and those of clusters.
        require(static_cast<unsigned>(which) < CU_FUNC_ATTRIBUTE_MAX, "the attribute is unknown");
        return 0;
    }
}

void report_parameter(const ptx::KernelInfo& kernel, size_t index, size_t* offset, size_t* bytes) {
    require(index < kernel.parameters.size(), "the kernel has no such parameter");
    required(offset) = kernel.parameters[index].offset;
    set_if_wanted(bytes, kernel.parameters[index].bytes);
}

void api::cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
    required(value) = find_function(function)->attribute(which);
}

void api::cuFuncSetAttribute(CUfunction handle, CUfunction_attribute which, int value) {
    const auto function = find_function(handle);
    function->settings.set(which, value, function->info);
}

void api::cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
    require(config <= CU_FUNC_CACHE_PREFER_EQUAL, "the configuration is unknown");
    find_function(function);
}

void api::cuFuncSetSharedMemConfig(CUfunction function, CUsharedconfig config) {
    require(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE, "the configuration is unknown");
    find_function(function);
}

void api::cuFuncGetModule(CUmodule* result, CUfunction function) {
    required(result) = handle_of(*find_function(function)->module());
}

void api::cuFuncGetName(const char** name, CUfunction function) {
    // Programs compare these pointers across modules, as NVIDIA's driver lets them.
    static auto& names = *new std::set<std::string>;
    required(name) = names.insert(find_function(function)->info.name).first->c_str();
}

void api::cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
    report_parameter(find_function(function)->info, index, offset, bytes);
}

void api::cuFuncIsLoaded(CUfunctionLoadingState* state, CUfunction function) {
    required(state) =
        find_function(function)->is_loaded() ? CU_FUNCTION_LOADING_STATE_LOADED : CU_FUNCTION_LOADING_STATE_UNLOADED;
}

void api::cuFuncLoad(CUfunction function) { find_function(function)->load({{}, {likely_block_threads}}); }

}  // namespace zluda::driver
