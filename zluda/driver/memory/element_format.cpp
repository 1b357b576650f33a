#include "zluda/driver/memory/array.h"

namespace zluda::driver {

uint32_t ElementFormat::bytes() const {
    if (side() == 1) return channel_bytes * channels;
    return channel == Channel::bc1 || channel == Channel::bc4_unsigned || channel == Channel::bc4_signed ? 8 : 16;
}

ElementFormat ElementFormat::of(CUarray_format format, unsigned channels) {
    constexpr uint32_t normalised = ptx::Image::normalized_values, srgb = normalised | ptx::Image::srgb;
    if (format >= CU_AD_FORMAT_UNORM_INT8X1 && format <= CU_AD_FORMAT_SNORM_INT16X4) {
        const uint32_t index = format - CU_AD_FORMAT_UNORM_INT8X1;
        return {index < 6 ? Channel::unsigned_integer : Channel::signed_integer, index % 6 < 3 ? 1U : 2U,
                1U << index % 3, normalised};
    }
    const auto plain = [&](Channel channel, uint32_t bytes) {
        require(channels == 1 || channels == 2 || channels == 4, "an element has 1, 2 or 4 channels");
        return ElementFormat{channel, bytes, channels};
    };
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8: return plain(Channel::unsigned_integer, 1);
    case CU_AD_FORMAT_UNSIGNED_INT16: return plain(Channel::unsigned_integer, 2);
    case CU_AD_FORMAT_UNSIGNED_INT32: return plain(Channel::unsigned_integer, 4);
    case CU_AD_FORMAT_SIGNED_INT8: return plain(Channel::signed_integer, 1);
    case CU_AD_FORMAT_SIGNED_INT16: return plain(Channel::signed_integer, 2);
    case CU_AD_FORMAT_SIGNED_INT32: return plain(Channel::signed_integer, 4);
    case CU_AD_FORMAT_HALF: return plain(Channel::floating, 2);
    case CU_AD_FORMAT_FLOAT: return plain(Channel::floating, 4);
    case CU_AD_FORMAT_YUY2: return {Channel::unsigned_integer, 1, 2};
    case CU_AD_FORMAT_AYUV: return {Channel::unsigned_integer, 1, 4};
    case CU_AD_FORMAT_Y210:
    case CU_AD_FORMAT_Y216: return {Channel::unsigned_integer, 2, 2};
    case CU_AD_FORMAT_Y416: return {Channel::unsigned_integer, 2, 4};
    case CU_AD_FORMAT_Y410:
    case CU_AD_FORMAT_UNORM_INT_101010_2: return {Channel::unorm_10_10_10_2, 1, 4, normalised};
    case CU_AD_FORMAT_BC1_UNORM: return {Channel::bc1, 1, 4, normalised};
    case CU_AD_FORMAT_BC2_UNORM: return {Channel::bc2, 1, 4, normalised};
    case CU_AD_FORMAT_BC3_UNORM: return {Channel::bc3, 1, 4, normalised};
    case CU_AD_FORMAT_BC1_UNORM_SRGB: return {Channel::bc1, 1, 4, srgb};
    case CU_AD_FORMAT_BC2_UNORM_SRGB: return {Channel::bc2, 1, 4, srgb};
    case CU_AD_FORMAT_BC3_UNORM_SRGB: return {Channel::bc3, 1, 4, srgb};
    case CU_AD_FORMAT_BC4_UNORM: return {Channel::bc4_unsigned, 1, 1, normalised};
    case CU_AD_FORMAT_BC4_SNORM: return {Channel::bc4_signed, 1, 1, normalised};
    case CU_AD_FORMAT_BC5_UNORM: return {Channel::bc5_unsigned, 1, 2, normalised};
    case CU_AD_FORMAT_BC5_SNORM: return {Channel::bc5_signed, 1, 2, normalised};
    case CU_AD_FORMAT_BC6H_UF16: return {Channel::bc6h_unsigned, 1, 4};
    case CU_AD_FORMAT_BC6H_SF16: return {Channel::bc6h_signed, 1, 4};
    case CU_AD_FORMAT_BC7_UNORM: return {Channel::bc7, 1, 4, normalised};
    case CU_AD_FORMAT_BC7_UNORM_SRGB: return {Channel::bc7, 1, 4, srgb};
    default:
        reject(CUDA_ERROR_INVALID_VALUE, "the format is unknown, or has planes, which only a plain array can have");
    }
}

ElementFormat ElementFormat::of(CUresourceViewFormat format) {
    // Each of the first comes with 1, 2 and 4 channels.
    constexpr CUarray_format plain[] = {
        CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,  CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
        CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT,
    };
    constexpr CUarray_format compressed[] = {
        CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC3_UNORM, CU_AD_FORMAT_BC4_UNORM,
        CU_AD_FORMAT_BC4_SNORM, CU_AD_FORMAT_BC5_UNORM, CU_AD_FORMAT_BC5_SNORM, CU_AD_FORMAT_BC6H_UF16,
        CU_AD_FORMAT_BC6H_SF16, CU_AD_FORMAT_BC7_UNORM,
    };
    require(format >= CU_RES_VIEW_FORMAT_UINT_1X8 && format <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7,
            "the format is unknown");
    if (format >= CU_RES_VIEW_FORMAT_UNSIGNED_BC1) return of(compressed[format - CU_RES_VIEW_FORMAT_UNSIGNED_BC1], 0);
    const uint32_t index = format - CU_RES_VIEW_FORMAT_UINT_1X8;
    return of(plain[index / 3], 1U << index % 3);
}

}  // namespace zluda::driver
