// suld, sust and sured.
#include "ptx/library/image_request.h"
#include "ptx/library/texels.h"

namespace zluda::ptx {

/// The address of an access of `bytes`, or of a texel if that is 0. Returns 0 if it is to be skipped.
extern "C" u64 zluda_locate_in_surface(u32 layer, s32 x, s32 y, s32 z, u64 handle, u32 bytes, u32 mode) {
    GlobalImage& image = at_address<const Image>(handle);
    GlobalLevel& level = image.levels[0];
    const s64 texel_bytes = image.channel_bytes * image.channels;
    const s64 size = pick<s64>(bytes, bytes, texel_bytes);
    const s64 column = pick<s64>(mode & scales_x, x * size, x & -size), slice = pick<s64>(mode & in_layers, layer, z);
    const s64 nearest_column = min<s64>(max<s64>(column, 0), (level.width * texel_bytes - size) & -size);
    const s64 nearest_row = clamp<s64>(y, 0, level.height - 1), nearest_slice = clamp<s64>(slice, 0, level.depth - 1);
    const bool is_inside = column == nearest_column && y == nearest_row && slice == nearest_slice;
    if ((mode & traps) && !is_inside) zluda_trap();
    const bool happens = (is_inside || (mode & clamps)) && nearest_column >= 0;
    return pick<u64>(happens, address_of_row(level, nearest_row, nearest_slice) + nearest_column, 0);
}

extern "C" u32 zluda_image_is_signed(u64 handle) {
    return at_address<const Image>(handle).channel == Image::Channel::signed_integer;
}

/// sust.p: converts four floats or integers to the image's format.
extern "C" void zluda_store_formatted(u32 red, u32 green, u32 blue, u32 alpha, u64 handle, u64 address) {
    GlobalImage& image = at_address<const Image>(handle);
    const u32 bytes = image.channel_bytes;
    const bool is_signed = image.channel == Image::Channel::signed_integer;
    const bool is_packed = image.channel == Image::Channel::unorm_10_10_10_2;
    u32 packed = 0;
#pragma nounroll
    for (u32 index = 0; index < image.channels; ++index, address += pick(is_packed, 0U, bytes)) {
        u32 value = pick(index < 2, pick(index, green, red), pick(index & 1, alpha, blue));
        const float real = bit_cast<float>(value);
        const s32 highest = pick<s32>(is_packed, pick(index == 3, 3, 1023), ~0U >> (32 - 8 * bytes + is_signed));
        if (bytes == 4) {
            at_address<u32>(address) = value;
            continue;
        }
        if (image.channel == Image::Channel::floating) {
            value = bit_cast<u16>(static_cast<f16>(real));
        } else if (gives_floats(image)) {
            const float limited = clamp(pick(is_nan(real), 0.0F, real), pick(is_signed, -1.0F, 0.0F), 1.0F);
            value = static_cast<s32>(__builtin_roundevenf(limited * static_cast<float>(highest)));
        } else {
            value = pick<u32>(is_signed, clamp<s32>(value, -highest - 1, highest), min<u32>(value, highest));
        }
        packed |= value << 10 * index;
        if (is_packed) {
            at_address<u32>(address) = packed;
        } else if (bytes == 2) {
            at_address<u16>(address) = value;
        } else {
            at_address<u8>(address) = value;
        }
    }
}

}  // namespace zluda::ptx
