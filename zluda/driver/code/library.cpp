// Libraries and their kernels, which belong to no context. Each context that uses one gets a module of it.
#include <algorithm>

#include "zluda/driver/code/module.h"
#include "zluda/driver/core/ending.h"

namespace zluda::driver {
namespace {

class Kernel : public Object {
public:
    using Handle = CUkernel;
    static constexpr const char* kind = "kernel";

    Kernel(CUlibrary owner, size_t its_index) : library(owner), index(its_index) {}

    const std::shared_ptr<FunctionSettings>& settings_on(const Device& device) {
        auto& found = settings_[&device];
        if (!found) found = std::make_shared<FunctionSettings>();
        return found;
    }

    CUlibrary const library;
    const size_t index;

private:
    std::map<const Device*, std::shared_ptr<FunctionSettings>> settings_;
};

class Library : public Object {
public:
    using Handle = CUlibrary;
    static constexpr const char* kind = "library";

    explicit Library(std::shared_ptr<Image> its_image) : image(std::move(its_image)) {}
    ~Library() override {
        for (const auto& [index, kernel] : kernels_) kernel->withdraw();
    }

    Kernel& kernel(size_t index) {
        std::shared_ptr<Kernel>& found = kernels_[index];
        if (!found) found = create<Kernel>(handle_of(*this), index);
        return *found;
    }

    /// A reset of the context ends the module, and the next call makes another.
    std::shared_ptr<Module> module_in(Context& user) {
        if (auto module = try_find<Module>(modules_[user.root().id])) return module;
        std::erase_if(modules_, [](const auto& entry) { return !try_find<Module>(entry.second); });
        auto module = create<Module>(user, image);
        module->library = handle_of(*this);
        modules_[user.root().id] = handle_of(*module);
        return module;
    }

    void unload() {
        withdraw();
        for (const auto& [context_id, handle] : std::exchange(modules_, {})) {
            const auto module = try_find<Module>(handle);
            if (!module) continue;
            module->withdraw();
            module->context->drain();
        }
    }

    const std::shared_ptr<Image> image;

private:
    std::map<size_t, std::shared_ptr<Kernel>> kernels_;
    std::map<uint64_t, CUmodule> modules_;
};

const ptx::KernelInfo& info_of(const Kernel& kernel) {
    return find<Library>(kernel.library)->image->program().kernel(kernel.index);
}

std::shared_ptr<Function> function_of(Kernel& kernel, Context& context) {
    auto function = find<Library>(kernel.library)->module_in(context)->function(kernel.index);
    if (!function->library_kernel) {
        function->library_kernel = handle_of(kernel);
        function->inherited = kernel.settings_on(context.device);
    }
    return function;
}

void load_library(CUlibrary* result, const std::function<std::shared_ptr<Image>()>& read, JitOptions options) {
    required(result);
    std::shared_ptr<Image> image;
    options.logging([&] { image = read(); });
    image->check(options, true);
    *result = handle_of(*create<Library>(image));
}

}  // namespace

std::shared_ptr<Function> find_function(CUfunction handle, Context* context) {
    const auto object = object_with_id(address_of(handle));
    if (auto* kernel = dynamic_cast<Kernel*>(object.get())) {
        return function_of(*kernel, context ? *context : *current_context());
    }
    return find<Function>(handle);
}

void api::cuLibraryLoadData(CUlibrary* result, const void* image, CUjit_option* jit_options, void** jit_values,
                            unsigned jit_count, CUlibraryOption* options, void** values, unsigned count) {
    bool preserved = false;
    for (unsigned i = 0; i < required(options, count).size(); ++i) {
        require(static_cast<unsigned>(options[i]) < CU_LIBRARY_NUM_OPTIONS, "an option is unknown");
        // cuBLASLt gives no values.
        preserved |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && (!values || values[i]);
    }
    const auto read = [&] { return preserved ? Image::borrow(image) : Image::copy(image); };
    load_library(result, read, JitOptions(jit_count, jit_options, jit_values));
}

void api::cuLibraryLoadFromFile(CUlibrary* result, const char* path, CUjit_option* jit_options, void** jit_values,
                                unsigned jit_count, CUlibraryOption* options, void**, unsigned count) {
    for (const CUlibraryOption option : required(options, count)) {
        require(option == CU_LIBRARY_HOST_UNIVERSAL_FUNCTION_AND_DATA_TABLE, "an option does not apply to a file");
    }
    load_library(result, [&] { return Image::read(path); }, JitOptions(jit_count, jit_options, jit_values));
}

void api::cuLibraryUnload(CUlibrary library) {
    refuse_to_hold_up_exit();
    find<Library>(library)->unload();
}

void api::cuLibraryGetKernel(CUkernel* result, CUlibrary handle, const char* name) {
    const auto library = find<Library>(handle);
    required(result) = handle_of(library->kernel(find_kernel(*library->image, name)));
}

void api::cuLibraryGetKernelCount(unsigned* count, CUlibrary library) {
    required(count) = find<Library>(library)->image->program().kernel_count();
}

void api::cuLibraryEnumerateKernels(CUkernel* kernels, unsigned count, CUlibrary handle) {
    const auto library = find<Library>(handle);
    const size_t known = std::min(required(kernels, count).size(), library->image->program().kernel_count());
    for (size_t i = 0; i < known; ++i) kernels[i] = handle_of(library->kernel(i));
}

void api::cuLibraryGetModule(CUmodule* result, CUlibrary library) {
    required(result) = handle_of(*find<Library>(library)->module_in(*current_context()));
}

void api::cuLibraryGetGlobal(CUdeviceptr* address, size_t* bytes, CUlibrary library, const char* name) {
    const auto [found_address, found_bytes] = find<Library>(library)->module_in(*current_context())->variable(name);
    set_if_wanted(address, found_address);
    set_if_wanted(bytes, found_bytes);
}

void api::cuLibraryGetManaged(CUdeviceptr* address, size_t* bytes, CUlibrary library, const char* name) {
    const auto image = find<Library>(library)->image;
    const std::optional<size_t> index = image->find_variable(&required(name));
    if (!index || !image->managed_addresses()[*index]) {
        reject(CUDA_ERROR_NOT_FOUND, format("the library has no managed variable {}", name));
    }
    set_if_wanted(address, image->managed_addresses()[*index]);
    set_if_wanted(bytes, image->program().variables()[*index].bytes);
}

void api::cuKernelGetFunction(CUfunction* result, CUkernel kernel) {
    required(result) = handle_of(*function_of(*find<Kernel>(kernel), *current_context()));
}

void api::cuKernelGetLibrary(CUlibrary* result, CUkernel kernel) { required(result) = find<Kernel>(kernel)->library; }
void api::cuKernelGetName(const char** name, CUkernel kernel) {
    required(name) = info_of(*find<Kernel>(kernel)).name.c_str();
}

void api::cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* bytes) {
    report_parameter(info_of(*find<Kernel>(kernel)), index, offset, bytes);
}

void api::cuKernelGetAttribute(int* value, CUfunction_attribute which, CUkernel kernel, CUdevice ordinal) {
    Device& device = find_device(ordinal);
    auto context = current_context_if_any();
    if (!context || &context->device != &device) context = device.primary;
    required(value) = function_of(*find<Kernel>(kernel), *context)->attribute(which);
}

void api::cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel handle, CUdevice device) {
    const auto kernel = find<Kernel>(handle);
    kernel->settings_on(find_device(device))->set(which, value, info_of(*kernel));
}

void api::cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice device) {
    require(config <= CU_FUNC_CACHE_PREFER_EQUAL, "the configuration is unknown");
    find<Kernel>(kernel);
    find_device(device);
}

}  // namespace zluda::driver
