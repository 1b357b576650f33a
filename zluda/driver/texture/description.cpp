#include "zluda/driver/texture/description.h"

#include <algorithm>
#include <cstring>

#include "zluda/driver/memory/allocation.h"
#include "zluda/driver/memory/array.h"
#include "zluda/driver/texture/bptc_tables.h"

namespace zluda::driver {
namespace {

using ptx::Image;

/// The texels of a resource.
struct Storage {
    ElementFormat format;
    std::vector<ptx::ImageLevel> levels;
    unsigned flags = 0;
};

Storage storage_of(std::span<const std::shared_ptr<Array>> levels, unsigned flags = 0) {
    const Array& first = *levels.front();
    require(first.planes.empty(), "a video frame is read through its planes");
    Storage storage{first.format, {}, flags};
    if (first.descriptor.Flags & CUDA_ARRAY3D_LAYERED) storage.flags |= Image::layered;
    if (first.descriptor.Flags & CUDA_ARRAY3D_CUBEMAP) storage.flags |= Image::cube;
    for (const auto& level : levels) {
        const auto length = [](size_t texels) { return std::max<unsigned>(texels, 1); };
        const CUDA_ARRAY3D_DESCRIPTOR& d = level->descriptor;
        storage.levels.push_back(
            {level->address(), level->pitch, level->slice_pitch(), length(d.Width), length(d.Height), length(d.Depth)});
    }
    return storage;
}

Storage storage_of(const Device& device, const CUDA_RESOURCE_DESC& resource) {
    const auto within = [&](size_t value, CUdevice_attribute limit) {
        return value <= static_cast<size_t>(device.attribute(limit));
    };
    const auto on_device = [](Address address, uint64_t bytes, const ElementFormat& format) {
        require(format.side() == 1, "linear memory cannot be block-compressed");
        require(address % format.bytes() == 0, "the memory is misaligned");
        return allocation_holding(address, bytes).device_address(address);
    };
    switch (resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY: return storage_of({{find<Array>(resource.res.array.hArray)}});
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
        return storage_of(find<MipmappedArray>(resource.res.mipmap.hMipmappedArray)->levels, Image::mipmapped);
    case CU_RESOURCE_TYPE_LINEAR: {
        const auto& linear = resource.res.linear;
        const auto format = ElementFormat::of(linear.format, linear.numChannels);
        const size_t width = linear.sizeInBytes / format.bytes();
        require(width > 0 && within(width, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH),
                "the width is zero, or exceeds the device's limit");
        // Programs name more than they have allocated, and then read less.
        const Address address = on_device(linear.devPtr, 1, format);
        const uint64_t bytes = linear.sizeInBytes;
        return {format, {{address, bytes, bytes, static_cast<unsigned>(width), 1, 1}}, Image::linear_memory};
    }
    case CU_RESOURCE_TYPE_PITCH2D: {
        const auto& plane = resource.res.pitch2D;
        const auto format = ElementFormat::of(plane.format, plane.numChannels);
        const size_t pitch = plane.pitchInBytes;
        require(plane.width > 0 && within(plane.width, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
                    plane.height > 0 && within(plane.height, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
                    within(pitch, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH),
                "the extent is empty, or exceeds the device's limits");
        require(pitch % texture_pitch_alignment == 0 && pitch >= plane.width * format.bytes(),
                "the pitch is misaligned, or less than the width");
        const Address address =
            on_device(plane.devPtr, pitch * (plane.height - 1) + plane.width * format.bytes(), format);
        return {format,
                {{address, pitch, pitch * plane.height, static_cast<unsigned>(plane.width),
                  static_cast<unsigned>(plane.height), 1}}};
    }
    }
    reject(CUDA_ERROR_INVALID_VALUE, "the type of resource is unknown");
}

void apply_view(Storage& storage, const CUDA_RESOURCE_VIEW_DESC& view) {
    const ElementFormat format = view.format ? ElementFormat::of(view.format) : storage.format;
    require(format.bytes() == storage.format.bytes() && format.side() >= storage.format.side(),
            "the view's elements have another size than the array's");
    const unsigned scale = format.side() / storage.format.side();
    storage.format = format;

    std::vector<ptx::ImageLevel>& levels = storage.levels;
    require(view.firstMipmapLevel <= view.lastMipmapLevel && view.lastMipmapLevel < levels.size(),
            "the view's levels are not the array's");
    levels = {levels.begin() + view.firstMipmapLevel, levels.begin() + view.lastMipmapLevel + 1};

    const unsigned faces = storage.flags & Image::cube ? 6 : 1;
    const unsigned layers = storage.flags & Image::layered ? levels[0].depth / faces : 1;
    require(view.firstLayer <= view.lastLayer && view.lastLayer < layers, "the view's layers are not the array's");
    for (ptx::ImageLevel& level : levels) {
        level.width *= scale;
        level.height *= scale;
        if (!(storage.flags & Image::layered)) continue;
        level.address += uint64_t{view.firstLayer} * faces * level.slice_bytes;
        level.depth = (view.lastLayer - view.firstLayer + 1) * faces;
    }
}

Image image_of(const Storage& storage, ptx::ImageKind kind) {
    const ElementFormat& format = storage.format;
    Image image{format.channel, format.channel_bytes, format.channels, storage.flags | format.image_flags};
    image.kind = kind;
    image.level_count = storage.levels.size();
    std::ranges::copy(storage.levels, image.levels);
    return image;
}

}  // namespace

Image describe_texture(const Device& device, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling,
                       const CUDA_RESOURCE_VIEW_DESC* view) {
    Storage storage = storage_of(device, resource);
    if (view) {
        require(resource.resType <= CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, "only an array can have a view");
        apply_view(storage, *view);
    }
    Image image = image_of(storage, ptx::ImageKind::texture);
    const bool is_integer =
        image.channel == Image::Channel::unsigned_integer || image.channel == Image::Channel::signed_integer;
    if (is_integer && image.channel_bytes < 4 && !(sampling.flags & CU_TRSF_READ_AS_INTEGER)) {
        image.flags |= Image::normalized_values;
    }
    if (sampling.flags & CU_TRSF_SRGB) image.flags |= Image::srgb;
    // Linear memory is neither filtered nor wrapped, whatever the description says.
    if (image.flags & Image::linear_memory) return image;

    require(sampling.filterMode <= CU_TR_FILTER_MODE_LINEAR && sampling.mipmapFilterMode <= CU_TR_FILTER_MODE_LINEAR,
            "a filter is unknown");
    require(!sampling.filterMode || !is_integer || (image.flags & Image::normalized_values),
            "integers cannot be filtered");
    if (sampling.filterMode) image.flags |= Image::linear_filter;
    if (sampling.mipmapFilterMode) image.flags |= Image::linear_mipmap_filter;
    if (sampling.flags & CU_TRSF_NORMALIZED_COORDINATES) image.flags |= Image::normalized_coordinates;
    if (sampling.flags & CU_TRSF_SEAMLESS_CUBEMAP) image.flags |= Image::seamless_cube;
    for (int axis = 0; axis < 3; ++axis) {
        require(sampling.addressMode[axis] <= CU_TR_ADDRESS_MODE_BORDER, "an address mode is unknown");
        image.addressing[axis] = static_cast<Image::Addressing>(sampling.addressMode[axis]);
    }
    std::memcpy(image.border, sampling.borderColor, sizeof image.border);
    image.level_bias = sampling.mipmapLevelBias;
    image.min_level = sampling.minMipmapLevelClamp;
    image.max_level = sampling.maxMipmapLevelClamp;
    return image;
}

Image describe_surface(const Device& device, const CUDA_RESOURCE_DESC& resource) {
    require(resource.resType == CU_RESOURCE_TYPE_ARRAY, "a surface needs an array");
    const Storage storage = storage_of(device, resource);
    require(storage.format.side() == 1, "a surface cannot be block-compressed");
    return image_of(storage, ptx::ImageKind::surface);
}

std::string bytes_of(const Image& image) {
    std::string bytes(reinterpret_cast<const char*>(&image), sizeof image);
    if (image.channel >= Image::Channel::bc6h_unsigned)
        bytes.append(reinterpret_cast<const char*>(&bptc_tables()), sizeof(ptx::BptcTables));
    return bytes;
}

void api::cuDeviceGetTexture1DLinearMaxWidth(size_t* width, CUarray_format format, unsigned channels, CUdevice device) {
    ElementFormat::of(format, channels);
    required(width) = find_device(device).attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
}

}  // namespace zluda::driver
