#include "zluda/driver/code/module.h"

#include <algorithm>

#include "support/bits.h"
#include "zluda/driver/core/ending.h"
#include "zluda/driver/memory/pool.h"

namespace zluda::driver {
namespace {

void load_module(CUmodule* result, const std::function<std::shared_ptr<Image>()>& read, JitOptions options) {
    required(result);
    const auto context = current_context();
    std::shared_ptr<Image> image;
    options.logging([&] { image = read(); });
    image->check(options, false);
    *result = handle_of(*create<Module>(*context, image));
}

}  // namespace

Module::Module(Context& owner, std::shared_ptr<Image> its_image)
    : Object(shared(owner.root())), image(std::move(its_image)) {}

Module::~Module() {
    for (const auto& [index, function] : functions_) function->unload();
    for (const auto& [index, reference] : references) reference->withdraw();
    for (const auto& [base, allocation_id] : allocations_) {
        const Allocation* allocation = allocation_at(base);
        if (allocation && allocation->id == allocation_id) remove_allocation(base);
    }
}

std::shared_ptr<Function> Module::function(size_t kernel) {
    image->program();
    std::shared_ptr<Function>& function = functions_[kernel];
    if (!function) function = create<Function>(*this, kernel);
    return function;
}

const std::vector<Address>& Module::variable_addresses() {
    std::vector<Address> addresses = image->managed_addresses();
    if (addresses_) return *addresses_;

    // One block holds them all. Each starts where a copy, a texture or a vector load may expect an allocation to.
    const CachedProgram& program = image->program();
    const auto variables = program.variables();
    std::vector<size_t> own;
    uint64_t bytes = 0, alignment = 256;
    for (size_t i = 0; i < variables.size(); ++i) {
        if (addresses[i]) continue;
        require(variables[i].bytes < uint64_t{1} << 48, CUDA_ERROR_OUT_OF_MEMORY, "a variable is too large");
        own.push_back(i);
        alignment = std::max<uint64_t>(alignment, variables[i].alignment);
        addresses[i] = align_up(bytes, std::max(variables[i].alignment, 256U));
        // A checker needs a gap to see an overrun.
        bytes =
            addresses[i] + std::max<uint64_t>(variables[i].bytes, 1) + (context->device.info().checks_memory ? 256 : 0);
    }
    if (!own.empty()) {
        Device& device = context->device;
        const auto block = allocate_or_reclaim(device, bytes + alignment, backend::MemoryKind::device);
        const Address start = align_up(block->address, alignment);
        for (const size_t i : own) device.backend->note_use(addresses[i] += start, variables[i].bytes);
        device.zero(start, bytes);
        for (const size_t i : own) {
            if (variables[i].has_initializer) device.write(addresses[i], program.initial_bytes(i, addresses));
        }
        for (const size_t i : own) {
            const Allocation& added =
                add_allocation({Allocation::Origin::variable, backend::MemoryKind::device, addresses[i],
                                std::max<uint64_t>(variables[i].bytes, 1), &device, context.get(), block});
            allocations_.emplace_back(added.base, added.id);
        }
    }
    image->finish_managed_variables(addresses);
    return addresses_.emplace(std::move(addresses));
}

std::pair<Address, uint64_t> Module::variable(const char* name) {
    const std::optional<size_t> index = image->find_variable(&required(name));
    if (!index) reject(CUDA_ERROR_NOT_FOUND, format("the module has no variable {}", name));
    return {variable_addresses()[*index], image->program().variables()[*index].bytes};
}

size_t find_kernel(Image& image, const char* name) {
    const std::optional<size_t> index = image.program().find_kernel(&required(name));
    if (!index) reject(CUDA_ERROR_NOT_FOUND, format("the module has no kernel {}", name));
    return *index;
}

void api::cuModuleLoadDataEx(CUmodule* result, const void* image, unsigned count, CUjit_option* options,
                             void** values) {
    load_module(result, [&] { return Image::copy(image); }, JitOptions(count, options, values));
}

void api::cuModuleLoadData(CUmodule* result, const void* image) {
    api::cuModuleLoadDataEx(result, image, 0, nullptr, nullptr);
}

void api::cuModuleLoadFatBinary(CUmodule* result, const void* image) { api::cuModuleLoadData(result, image); }

void api::cuModuleLoad(CUmodule* result, const char* path) {
    load_module(result, [&] { return Image::read(path); }, JitOptions(0, nullptr, nullptr));
}

void api::cuModuleUnload(CUmodule handle) {
    const auto module = find<Module>(handle);
    require(!module->library, CUDA_ERROR_NOT_PERMITTED, "the module belongs to a library");
    refuse_to_hold_up_exit();
    module->withdraw();
    module->context->drain();
}

void api::cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) { required(mode) = CU_MODULE_LAZY_LOADING; }

void api::cuModuleGetFunction(CUfunction* result, CUmodule handle, const char* name) {
    const auto module = find<Module>(handle);
    required(result) = handle_of(*module->function(find_kernel(*module->image, name)));
}

void api::cuModuleGetFunctionCount(unsigned* count, CUmodule module) {
    required(count) = find<Module>(module)->image->program().kernel_count();
}

void api::cuModuleEnumerateFunctions(CUfunction* functions, unsigned count, CUmodule handle) {
    const auto module = find<Module>(handle);
    const size_t known = std::min(required(functions, count).size(), module->image->program().kernel_count());
    for (size_t i = 0; i < known; ++i) functions[i] = handle_of(*module->function(i));
}

void api::cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
    const auto [found_address, found_bytes] = find<Module>(module)->variable(name);
    set_if_wanted(address, found_address);
    set_if_wanted(bytes, found_bytes);
}

}  // namespace zluda::driver
