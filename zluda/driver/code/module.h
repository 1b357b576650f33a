// An image in one context, and its kernels.
#pragma once

#include "zluda/driver/code/image.h"
#include "zluda/driver/core/context.h"

namespace zluda::driver {

class LaunchQueue;
class Module;

/// What a program may set for a kernel.
struct FunctionSettings {
    std::optional<uint32_t> max_dynamic_shared_bytes;
    std::optional<int> carveout;

    void set(CUfunction_attribute attribute, int value, const ptx::KernelInfo& kernel);
};

/// A variant of a kernel, ready to launch.
struct LoadedKernel {
    std::unique_ptr<backend::Kernel> kernel;
    backend::CompiledKernel compiled;
    std::unique_ptr<Buffer> variables;
};

class Function : public Object {
public:
    using Handle = CUfunction;
    static constexpr const char* kind = "function";

    Function(Module& owner, size_t its_index);

    /// Throws if the module has been unloaded.
    std::shared_ptr<Module> module() const;

    // These release the lock while the compiler works.
    /// The variant for this launch, which counts towards specialising on its block shape.
    std::shared_ptr<const LoadedKernel> load_for_launch(const backend::LaunchShape& shape);
    /// A variant that suits any launch of this kind.
    std::shared_ptr<const LoadedKernel> load(const backend::LaunchShape& shape);
    int attribute(CUfunction_attribute which);

    size_t variant_count() const { return variants_.size(); }
    bool is_loaded() const { return !variants_.empty(); }
    /// For the end of its module.
    void unload();
    uint32_t max_dynamic_shared_bytes() const;
    void check_shape(const backend::LaunchShape& shape) const;
    uint32_t blocks_per_multiprocessor(const backend::LaunchShape& shape);

    const std::shared_ptr<Image> image;
    const size_t index;
    const ptx::KernelInfo& info;
    const std::shared_ptr<const std::string> name;
    FunctionSettings settings;
    /// Those of the library's kernel, which hold where `settings` has none.
    std::shared_ptr<const FunctionSettings> inherited = std::make_shared<FunctionSettings>();
    CUkernel library_kernel = nullptr;

    /// What the oldest launch calls have gathered.
    backend::LaunchShape pending_shape;
    std::vector<std::byte> pending_parameters;

private:
    /// `substitute` is taken in its place if only that is in the cache, as it is after `zluda precompile`.
    std::shared_ptr<const LoadedKernel> load_variant(backend::Variant variant, backend::Variant substitute);
    bool has_proved_busy(const backend::LaunchShape& shape);

    const std::weak_ptr<Module> module_;
    std::map<backend::Variant, std::shared_ptr<const LoadedKernel>> variants_;
    std::mutex compiling_;

    struct ShapeUse {
        backend::Extent block;
        uint64_t weight = 0;
    };
    std::vector<ShapeUse> shapes_;
};

class Module : public Object {
public:
    using Handle = CUmodule;
    static constexpr const char* kind = "module";

    Module(Context& owner, std::shared_ptr<Image> its_image);
    ~Module() override;

    std::shared_ptr<Function> function(size_t kernel);
    /// The address of each of the program's variables. The first call allocates and initialises them.
    const std::vector<Address>& variable_addresses();
    /// Its address and size.
    std::pair<Address, uint64_t> variable(const char* name);

    const std::shared_ptr<Image> image;
    CUlibrary library = nullptr;
    std::shared_ptr<LaunchQueue> launch_queue;
    /// Texture and surface references, by their variables' indices.
    std::map<size_t, std::shared_ptr<Object>> references;
    /// Those that the program has changed since the last launch. Calling one brings its variable up to date.
    std::map<size_t, std::function<void(Stream&)>> stale_references;

private:
    std::map<size_t, std::shared_ptr<Function>> functions_;
    std::optional<std::vector<Address>> addresses_;
    std::vector<std::pair<Address, uint64_t>> allocations_;  ///< bases and ids
};

/// Takes a CUkernel too, in `context` or else in the current one.
std::shared_ptr<Function> find_function(CUfunction handle, Context* context = nullptr);

/// The index of a kernel. Throws CUDA_ERROR_NOT_FOUND.
size_t find_kernel(Image& image, const char* name);
void report_parameter(const ptx::KernelInfo& kernel, size_t index, size_t* offset, size_t* bytes);

}  // namespace zluda::driver
