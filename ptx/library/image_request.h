// What texture and surface instructions ask of the device library. Shared with it, so it includes nothing.
#pragma once

namespace zluda::ptx {

/// The bits of the constant that describes an instruction. The lowest two are the number of dimensions.
enum ImageRequest : unsigned {
    dimensions_mask = 3,
    in_layers = 4,
    in_cube = 8,  ///< with 2 dimensions
    by_integers = 16,
    with_level = 32,
    with_gradients = 64,
    with_comparison = 128,
    gathers = 256,  ///< the channel is in the bits from gathered_channel_shift
    gathered_channel_shift = 9,
    clamps = 2048,
    traps = 4096,
    scales_x = 8192,  ///< a surface's x counts accesses, not bytes
    with_sampler = 16384,
};

/// In 32-bit words, as the lowering fills it.
struct SampleRequest {
    unsigned layer;
    unsigned coordinates[3];  ///< floats or integers
    int offsets[3];
    unsigned level;
    float gradients[2][3];
    float reference;
    unsigned sampler;  ///< its ImageSettings
};

enum class ImageQuery : unsigned {
    width,
    height,
    depth,
    channel_data_type,
    channel_order,
    array_size,
    num_mipmap_levels,
    num_samples,
    memory_layout,
    // These ask for ImageSettings.
    normalized_coords,
    force_unnormalized_coords,
    filter_mode,
    addr_mode_0,
    addr_mode_1,
    addr_mode_2,
};

}  // namespace zluda::ptx
