// Texture and surface references: variables of a module that the program binds piece by piece. The next launch from
// that module writes the description in its stream, so kernels that were queued before keep the old one.
#include "zluda/driver/code/module.h"
#include "zluda/driver/core/stream.h"
#include "zluda/driver/memory/allocation.h"
#include "zluda/driver/memory/array.h"
#include "zluda/driver/texture/description.h"

namespace zluda::driver {
namespace {

class Reference : public Object {
public:
    using Object::Object;

    /// Has the next launch bring the variable up to date.
    void changed();
    /// Takes what the variable's initializer says.
    virtual void start_with(uint32_t /*settings*/) {}

    std::weak_ptr<Module> module;
    size_t variable = 0;
    std::optional<CUDA_RESOURCE_DESC> resource;

private:
    virtual ptx::Image describe() const = 0;
    void upload(Stream& stream);

    std::shared_ptr<Buffer> description_;
};

void Reference::changed() {
    if (const auto owner = module.lock(); owner && resource) {
        owner->stale_references[variable] = [this](Stream& stream) { upload(stream); };
    }
}

void Reference::upload(Stream& stream) {
    if (!resource) return;
    struct Upload {
        std::string image;
        Address address;
    };
    if (!description_) description_ = std::make_shared<Buffer>(context->device, max_image_bytes);
    const auto data = std::make_shared<Upload>(bytes_of(describe()), description_->address);
    stream.queue().copy({data->address, address_of(data->image.data()), data->image.size()});
    stream.queue().copy(
        {module.lock()->variable_addresses()[variable], address_of(&data->address), sizeof data->address});
    // Launches in other streams must find it too.
    stream.keep(data);
    for (const auto& other : context->streams) other->wait_for(stream);
}

class TextureReference : public Reference {
public:
    using Handle = CUtexref;
    static constexpr const char* kind = "texture reference";
    using Reference::Reference;

    void start_with(uint32_t settings) override {
        for (unsigned axis = 0; axis < 3; ++axis) {
            const uint32_t mode = (settings >> ptx::addressing_bits * axis) % (1 << ptx::addressing_bits);
            // CUDA lacks OpenGL's way to clamp.
            sampling.addressMode[axis] =
                mode > CU_TR_ADDRESS_MODE_BORDER ? CU_TR_ADDRESS_MODE_CLAMP : static_cast<CUaddress_mode>(mode);
        }
        if (settings & ptx::sets_linear_filter) sampling.filterMode = CU_TR_FILTER_MODE_LINEAR;
        if (settings & ptx::sets_normalized) sampling.flags = CU_TRSF_NORMALIZED_COORDINATES;
    }

    void bind(const CUDA_RESOURCE_DESC& wanted) {
        describe_texture(context->device, wanted, {}, nullptr);
        resource = wanted;
    }

    CUDA_TEXTURE_DESC sampling{.maxAnisotropy = 1};
    CUarray_format format = CU_AD_FORMAT_FLOAT;
    unsigned channels = 1;

private:
    ptx::Image describe() const override {
        CUDA_RESOURCE_DESC bound = *resource;
        if (bound.resType == CU_RESOURCE_TYPE_LINEAR) {
            bound.res.linear.format = format;
            bound.res.linear.numChannels = channels;
        }
        return describe_texture(context->device, bound, sampling, nullptr);
    }
};

class SurfaceReference : public Reference {
public:
    using Handle = CUsurfref;
    static constexpr const char* kind = "surface reference";
    using Reference::Reference;

private:
    ptx::Image describe() const override { return describe_surface(context->device, *resource); }
};

template <typename Specific>
typename Specific::Handle reference_in(CUmodule handle, const char* name, ptx::Variable::Space space) {
    const auto module = find<Module>(handle);
    const std::optional<size_t> index = module->image->find_variable(&required(name));
    if (!index || module->image->program().variables()[*index].space != space) {
        reject(CUDA_ERROR_NOT_FOUND, format("the module has no {} {}", Specific::kind, name));
    }
    std::shared_ptr<Object>& known = module->references[*index];
    if (!known) {
        uint32_t settings = 0;
        module->image->program().initial_bytes(*index, {}).copy(reinterpret_cast<char*>(&settings), sizeof settings);
        const auto reference = create<Specific>(module->context);
        reference->start_with(settings);
        reference->module = module;
        reference->variable = *index;
        known = reference;
    }
    return handle_of(static_cast<Specific&>(*known));
}

const TextureReference& texture(CUtexref handle) { return *find<TextureReference>(handle); }

template <typename Change>
void change(CUtexref handle, Change apply) {
    const auto reference = find<TextureReference>(handle);
    apply(*reference);
    reference->changed();
}

const CUDA_RESOURCE_DESC& bound_to(const Reference& reference, bool (*is_wanted)(CUresourcetype)) {
    require(reference.resource && is_wanted(reference.resource->resType), "the reference is not bound to such memory");
    return *reference.resource;
}

CUarray array_of(const Reference& reference) {
    return bound_to(reference, [](CUresourcetype type) { return type == CU_RESOURCE_TYPE_ARRAY; }).res.array.hArray;
}

void bind_array(CUtexref handle, const CUDA_RESOURCE_DESC& resource, const Array& array, unsigned flags) {
    require_flags(flags, CU_TRSA_OVERRIDE_FORMAT);
    change(handle, [&](TextureReference& r) {
        r.bind(resource);
        r.format = array.descriptor.Format;
        r.channels = array.descriptor.NumChannels;
    });
}

int checked_axis(int axis) {
    require(axis >= 0 && axis < 3, "the dimension is not 0, 1 or 2");
    return axis;
}

CUfilter_mode checked(CUfilter_mode mode) {
    require(mode <= CU_TR_FILTER_MODE_LINEAR, "the filter is unknown");
    return mode;
}

}  // namespace

void api::cuModuleGetTexRef(CUtexref* result, CUmodule module, const char* name) {
    required(result) = reference_in<TextureReference>(module, name, ptx::Variable::Space::texture_reference);
}

void api::cuModuleGetSurfRef(CUsurfref* result, CUmodule module, const char* name) {
    required(result) = reference_in<SurfaceReference>(module, name, ptx::Variable::Space::surface_reference);
}

void api::cuTexRefCreate(CUtexref* result) {
    required(result);
    *result = handle_of(*create<TextureReference>(current_context()));
}

void api::cuTexRefDestroy(CUtexref handle) {
    require(texture(handle).module.expired(), "the reference belongs to a module");
    texture(handle).withdraw();
}

void api::cuParamSetTexRef(CUfunction function, int unit, CUtexref handle) {
    // A kernel names its references itself, so this only checks that it can.
    require(unit == CU_PARAM_TR_DEFAULT && texture(handle).module.lock() == find_function(function)->module(),
            "the reference is not of the function's module");
}

void api::cuSurfRefSetArray(CUsurfref handle, CUarray array, unsigned flags) {
    require_flags(flags, 0);
    const auto reference = find<SurfaceReference>(handle);
    const CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY, {.array = {array}}};
    describe_surface(reference->context->device, resource);
    reference->resource = resource;
    reference->changed();
}

void api::cuSurfRefGetArray(CUarray* result, CUsurfref handle) {
    required(result) = array_of(*find<SurfaceReference>(handle));
}
void api::cuTexRefGetArray(CUarray* result, CUtexref handle) { required(result) = array_of(texture(handle)); }

void api::cuTexRefSetArray(CUtexref handle, CUarray array, unsigned flags) {
    bind_array(handle, {CU_RESOURCE_TYPE_ARRAY, {.array = {array}}}, *find<Array>(array), flags);
}

void api::cuTexRefSetMipmappedArray(CUtexref handle, CUmipmappedArray array, unsigned flags) {
    bind_array(handle, {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, {.mipmap = {array}}}, *find<MipmappedArray>(array)->levels[0],
               flags);
}

void api::cuTexRefGetMipmappedArray(CUmipmappedArray* result, CUtexref handle) {
    const auto is_mipmapped = [](CUresourcetype type) { return type == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY; };
    required(result) = bound_to(texture(handle), is_mipmapped).res.mipmap.hMipmappedArray;
}

void api::cuTexRefSetAddress_v2(size_t* offset, CUtexref handle, CUdeviceptr address, size_t bytes) {
    change(handle, [&](TextureReference& r) {
        // The format may still be to come, and a null address unbinds.
        if (address) allocation_holding(address, 1);
        r.resource = {CU_RESOURCE_TYPE_LINEAR, {.linear = {.devPtr = address, .sizeInBytes = bytes}}};
        if (!address || bytes == 0) r.resource.reset();
    });
    set_if_wanted(offset, 0);
}

void api::cuTexRefSetAddress2D_v3(CUtexref handle, const CUDA_ARRAY_DESCRIPTOR* descriptor, CUdeviceptr address,
                                  size_t pitch) {
    const CUDA_ARRAY_DESCRIPTOR& d = required(descriptor);
    change(handle, [&](TextureReference& r) {
        r.bind({CU_RESOURCE_TYPE_PITCH2D, {.pitch2D = {address, d.Format, d.NumChannels, d.Width, d.Height, pitch}}});
        r.format = d.Format;
        r.channels = d.NumChannels;
    });
}

void api::cuTexRefGetAddress_v2(CUdeviceptr* result, CUtexref handle) {
    // Both kinds of linear memory start with their address.
    const auto is_linear = [](CUresourcetype type) { return type >= CU_RESOURCE_TYPE_LINEAR; };
    required(result) = bound_to(texture(handle), is_linear).res.linear.devPtr;
}

void api::cuTexRefSetFormat(CUtexref handle, CUarray_format format, int channels) {
    ElementFormat::of(format, channels);
    change(handle, [&](TextureReference& r) {
        r.format = format;
        r.channels = channels;
    });
}

void api::cuTexRefGetFormat(CUarray_format* format, int* channels, CUtexref handle) {
    set_if_wanted(format, texture(handle).format);
    set_if_wanted(channels, texture(handle).channels);
}

void api::cuTexRefSetAddressMode(CUtexref handle, int axis, CUaddress_mode mode) {
    require(mode <= CU_TR_ADDRESS_MODE_BORDER, "the address mode is unknown");
    change(handle, [&](TextureReference& r) { r.sampling.addressMode[checked_axis(axis)] = mode; });
}

void api::cuTexRefGetAddressMode(CUaddress_mode* mode, CUtexref handle, int axis) {
    required(mode) = texture(handle).sampling.addressMode[checked_axis(axis)];
}

void api::cuTexRefSetMipmapLevelClamp(CUtexref handle, float least, float most) {
    change(handle, [&](TextureReference& r) {
        r.sampling.minMipmapLevelClamp = least;
        r.sampling.maxMipmapLevelClamp = most;
    });
}

void api::cuTexRefGetMipmapLevelClamp(float* least, float* most, CUtexref handle) {
    required(least) = texture(handle).sampling.minMipmapLevelClamp;
    required(most) = texture(handle).sampling.maxMipmapLevelClamp;
}

void api::cuTexRefSetBorderColor(CUtexref handle, float* colour) {
    change(handle, [&](TextureReference& r) { std::copy_n(&required(colour), 4, r.sampling.borderColor); });
}

void api::cuTexRefGetBorderColor(float* colour, CUtexref handle) {
    std::copy_n(texture(handle).sampling.borderColor, 4, &required(colour));
}

void api::cuTexRefSetFilterMode(CUtexref handle, CUfilter_mode mode) {
    change(handle, [&](TextureReference& r) { r.sampling.filterMode = checked(mode); });
}

void api::cuTexRefGetFilterMode(CUfilter_mode* mode, CUtexref handle) {
    required(mode) = texture(handle).sampling.filterMode;
}

void api::cuTexRefSetMipmapFilterMode(CUtexref handle, CUfilter_mode mode) {
    change(handle, [&](TextureReference& r) { r.sampling.mipmapFilterMode = checked(mode); });
}

void api::cuTexRefGetMipmapFilterMode(CUfilter_mode* mode, CUtexref handle) {
    required(mode) = texture(handle).sampling.mipmapFilterMode;
}

void api::cuTexRefSetMipmapLevelBias(CUtexref handle, float bias) {
    change(handle, [&](TextureReference& r) { r.sampling.mipmapLevelBias = bias; });
}

void api::cuTexRefGetMipmapLevelBias(float* bias, CUtexref handle) {
    required(bias) = texture(handle).sampling.mipmapLevelBias;
}

void api::cuTexRefSetMaxAnisotropy(CUtexref handle, unsigned most) {
    change(handle, [&](TextureReference& r) { r.sampling.maxAnisotropy = most; });
}

void api::cuTexRefGetMaxAnisotropy(int* most, CUtexref handle) {
    required(most) = texture(handle).sampling.maxAnisotropy;
}

void api::cuTexRefSetFlags(CUtexref handle, unsigned flags) {
    change(handle, [&](TextureReference& r) { r.sampling.flags = flags; });
}

void api::cuTexRefGetFlags(unsigned* flags, CUtexref handle) { required(flags) = texture(handle).sampling.flags; }

}  // namespace zluda::driver
