// txq, suq and istypep.
#include "ptx/library/image_request.h"
#include "ptx/library/texels.h"

namespace zluda::ptx {
namespace {

HELPER bool holds_settings(u64 handle) { return handle >> 34 == static_cast<u32>(ImageKind::texture) >> 2; }

/// In OpenCL's numbers, which is how PTX reports them.
HELPER u32 channel_data_type(GlobalImage& image) {
    const u32 size = image.channel_bytes / 2;
    const bool is_signed = image.channel == Image::Channel::signed_integer;
    if (image.channel == Image::Channel::floating) return 0x10dc + size;
    return size + pick(gives_floats(image), pick(is_signed, 0x10d0, 0x10d2), pick(is_signed, 0x10d7, 0x10da));
}

HELPER u32 query_settings(u32 settings, ImageQuery query) {
    if (query == ImageQuery::normalized_coords) return (settings & sets_normalized) != 0;
    if (query == ImageQuery::force_unnormalized_coords) return (settings & sets_unnormalized) != 0;
    if (query == ImageQuery::filter_mode) return (settings & sets_linear_filter) != 0;
    const u32 axis = static_cast<u32>(query) - static_cast<u32>(ImageQuery::addr_mode_0);
    // PTX counts wrap, mirror, OpenGL's clamp, clamp to edge, clamp to border.
    return 0x24130 >> 4 * static_cast<u32>(addressing_in(settings, axis)) & 15;
}

}  // namespace

/// The ImageSettings of a sampler or a texture.
extern "C" u32 zluda_image_settings(u64 handle) {
    if (holds_settings(handle)) return handle;
    GlobalImage& image = at_address<const Image>(handle);
    u32 settings = pick<u32>(image.flags & Image::normalized_coordinates, sets_normalized, 0) |
                   pick<u32>(image.flags & Image::linear_filter, sets_linear_filter, 0);
#pragma unroll
    for (u32 axis = 0; axis < 3; ++axis) settings |= static_cast<u32>(image.addressing[axis]) << addressing_bits * axis;
    return settings;
}

extern "C" u32 zluda_image_is(u64 handle, ImageKind kind) {
    if (holds_settings(handle)) return handle >> 32 == static_cast<u32>(kind);
    const bool may_be_image = handle >= 0x10000 && handle % alignof(Image) == 0 && kind != ImageKind::sampler;
    return may_be_image && at_address<const Image>(handle).kind == kind;
}

extern "C" u32 zluda_query_image(u64 handle, ImageQuery query, u32 level_number) {
    if (query >= ImageQuery::normalized_coords) return query_settings(zluda_image_settings(handle), query);
    if (holds_settings(handle)) return 0;
    GlobalImage& image = at_address<const Image>(handle);
    GlobalLevel& level = image.levels[min(level_number, image.level_count - 1)];
    const bool has_slices = image.flags & (Image::layered | Image::cube);
    switch (query) {
    case ImageQuery::width: return level.width;
    case ImageQuery::height: return level.height;
    case ImageQuery::depth: return pick(has_slices, 1U, level.depth);
    case ImageQuery::array_size:
        return pick(image.flags & Image::layered, level.depth / pick(image.flags & Image::cube, 6, 1), 0U);
    case ImageQuery::channel_data_type: return channel_data_type(image);
    case ImageQuery::channel_order: return pick(image.channels == 1, 0x10b0, pick(image.channels == 2, 0x10b2, 0x10b5));
    case ImageQuery::num_mipmap_levels: return pick(image.flags & Image::mipmapped, image.level_count, 0U);
    case ImageQuery::memory_layout: return 1;  // linear
    default: return 0;
    }
}

}  // namespace zluda::ptx
