// Texture and surface objects. One is the device address of its description.
#include "zluda/driver/core/stream.h"
#include "zluda/driver/memory/allocation.h"
#include "zluda/driver/texture/description.h"

namespace zluda::driver {
namespace {

struct ImageObject {
    uint64_t bytes;
    Buffer memory;
    CUDA_RESOURCE_DESC resource;
    std::optional<CUDA_TEXTURE_DESC> sampling;  ///< a surface has none
    std::optional<CUDA_RESOURCE_VIEW_DESC> view;

    ImageObject(Device& device, const CUDA_RESOURCE_DESC& its_resource, std::string_view description)
        : bytes(description.size()), memory(device, bytes), resource(its_resource) {
        device.write(memory.address, description);
    }
};

Address publish(Context& context, const std::shared_ptr<ImageObject>& object) {
    const Address address = object->memory.address;
    add_allocation({Allocation::Origin::image_object, backend::MemoryKind::device, address, object->bytes,
                    &context.device, &context.root(), object});
    return address;
}

const ImageObject& find_object(Address address, bool is_texture) {
    const Allocation* found = allocation_at(address);
    require(found && found->origin == Allocation::Origin::image_object && found->base == address,
            "the handle is not that of a texture or a surface");
    const auto& object = *static_cast<const ImageObject*>(found->backing.get());
    require(object.sampling.has_value() == is_texture, "textures and surfaces are different objects");
    return object;
}

void destroy(Address address, bool is_texture) {
    if (address == 0) return;
    find_object(address, is_texture);
    // Kernels that are queued may still read it, and waiting for them would stall a renderer at every frame.
    const Allocation& allocation = *allocation_at(address);
    for (Context* context : Context::all()) {
        if (&context->root() != allocation.context) continue;
        for (const auto& stream : context->streams) {
            if (!stream->is_finished()) stream->keep(allocation.backing);
        }
    }
    remove_allocation(address);
}

}  // namespace

void api::cuTexObjectCreate(CUtexObject* result, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* sampling,
                            const CUDA_RESOURCE_VIEW_DESC* view) {
    required(result);
    const auto context = current_context();
    const ptx::Image image = describe_texture(context->device, required(resource), required(sampling), view);
    const auto object = std::make_shared<ImageObject>(context->device, *resource, bytes_of(image));
    object->sampling = *sampling;
    if (view) object->view = *view;
    *result = publish(*context, object);
}

void api::cuSurfObjectCreate(CUsurfObject* result, const CUDA_RESOURCE_DESC* resource) {
    required(result);
    const auto context = current_context();
    const ptx::Image image = describe_surface(context->device, required(resource));
    *result = publish(*context, std::make_shared<ImageObject>(context->device, *resource, bytes_of(image)));
}

void api::cuTexObjectDestroy(CUtexObject texture) { destroy(texture, true); }
void api::cuSurfObjectDestroy(CUsurfObject surface) { destroy(surface, false); }

void api::cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* result, CUtexObject texture) {
    required(result) = find_object(texture, true).resource;
}

void api::cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* result, CUsurfObject surface) {
    required(result) = find_object(surface, false).resource;
}

void api::cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* result, CUtexObject texture) {
    required(result) = *find_object(texture, true).sampling;
}

void api::cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC* result, CUtexObject texture) {
    const ImageObject& object = find_object(texture, true);
    require(object.view.has_value(), "the texture has no view");
    required(result) = *object.view;
}

}  // namespace zluda::driver
