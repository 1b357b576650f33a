// What a texture or surface object points to: the object is the device address of an Image, which kernels only read.
// A texture or surface reference is an 8-byte variable that holds such an address, once the program has bound it.
// Shared with the device library, so it includes nothing.
#pragma once

namespace zluda::ptx {

inline constexpr unsigned max_mipmap_levels = 18;

/// A sampler, or a reference that is not bound, holds no address but its kind in the upper word and ImageSettings in
/// the lower. No address starts like these.
enum class ImageKind : unsigned { texture = 0x7e57'0000, sampler, surface };

/// Axis i has its Image::Addressing in the bits from `addressing_bits * i`.
enum ImageSettings : unsigned {
    addressing_bits = 4,
    sets_normalized = 1 << 12,
    sets_unnormalized = 1 << 13,  ///< a sampler overrides its texture with this
    sets_linear_filter = 1 << 14,
};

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
        // BptcTables follow an Image in one of these.
        bc6h_unsigned,
        bc6h_signed,
        bc7,
    };
    /// The first four are CUaddress_mode's. With the last, which is OpenGL's, a filter still reaches the border.
    enum class Addressing : unsigned { wrap, clamp, mirror, border, clamp_coordinate };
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
        mipmapped = 512,
    };

    Channel channel;
    unsigned channel_bytes;  ///< 1, 2 or 4; for unorm_10_10_10_2 it is 1, with 4 channels
    unsigned channels;       ///< 1, 2 or 4
    unsigned flags;
    Addressing addressing[3];  ///< as the program gave them; the library clamps where coordinates are not normalized
    unsigned level_count;
    unsigned border[4];  ///< the bits of CUDA_TEXTURE_DESC::borderColor
    float level_bias, min_level, max_level;
    ImageKind kind;
    ImageLevel levels[max_mipmap_levels];  ///< only the first `level_count` need to exist; a surface has one
};

/// What decoding BC6H and BC7 needs. The device library can have no tables of its own.
struct BptcTables {
    struct Partition {
        unsigned subsets;  ///< two bits for each texel
        unsigned anchors;  ///< a bit for each texel whose index is one bit short
    };
    /// `count` bits move from bit `from` of a block to bit `to` of a channel's four endpoints, which have 16 bits each.
    struct Run {
        unsigned char from, count, to, padding;
    };
    struct Bc6hMode {
        unsigned char endpoint_bits;  ///< 0 in a mode that is reserved
        unsigned char delta_bits[3];  ///< as many as `endpoint_bits` where endpoints are not differences
        Run runs[3][12];              ///< each channel's end with an empty one
    };

    Partition partitions[3][64];     ///< for one, two and three subsets
    unsigned char bc6h_mode_of[32];  ///< by a block's first five bits
    Bc6hMode bc6h_modes[15];
};

}  // namespace zluda::ptx
