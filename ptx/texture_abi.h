// What a texture or surface object points to: the object is the device address of an Image, which kernels only read.
// A texture or surface reference is an 8-byte variable that holds such an address.
// Shared with the device library, so it includes nothing.
#pragma once

namespace zluda::ptx {

inline constexpr unsigned max_mipmap_levels = 18;

/// Texel (x, y, z) is at address + z * slice_bytes + y * row_bytes + x * texel size. In a layered image z is the layer
/// (also in one dimension), and in a cube map 6 * layer + face. Block-compressed rows are rows of 4 by 4 blocks.
struct ImageLevel {
    unsigned long long address;
    unsigned long long row_bytes, slice_bytes;
    unsigned width, height, depth;  ///< in texels, each at least 1; `depth` counts slices, be they layers or faces
    unsigned padding;
};

struct Image {
    enum class Channel : unsigned {
        unsigned_integer,
        signed_integer,
        floating,
        unorm_10_10_10_2,
        // Block compression.
        bc1,
        bc2,
        bc3,
        bc4_unsigned,
        bc4_signed,
        bc5_unsigned,
        bc5_signed,
    };
    /// The values are CUaddress_mode's.
    enum class Addressing : unsigned { wrap, clamp, mirror, border };
    enum Flag : unsigned {
        normalized_coordinates = 1,
        normalized_values = 2,  ///< integers of 8 and 16 bits are read as floats in [0, 1] or [-1, 1]
        linear_filter = 4,
        linear_mipmap_filter = 8,
        srgb = 16,
        layered = 32,
        cube = 64,
        seamless_cube = 128,
        linear_memory = 256,  ///< CU_RESOURCE_TYPE_LINEAR: reads outside it give zero
    };

    Channel channel;
    unsigned channel_bytes;  ///< 1, 2 or 4; for unorm_10_10_10_2 it is 1, with 4 channels
    unsigned channels;       ///< 1, 2 or 4
    unsigned flags;
    Addressing addressing[3];  ///< as the program gave them; the library clamps where coordinates are not normalized
    unsigned level_count;
    unsigned border[4];  ///< the bits of CUDA_TEXTURE_DESC::borderColor
    float level_bias, min_level, max_level;
    unsigned padding;
    ImageLevel levels[max_mipmap_levels];  ///< only the first `level_count` need to exist; a surface has one
};

}  // namespace zluda::ptx
