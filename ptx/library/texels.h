// Reads one texel of an Image, in any format.
#pragma once

#include "ptx/library/device.h"
#include "ptx/texture_abi.h"

namespace zluda::ptx {

using GlobalImage = const GLOBAL Image;
using GlobalLevel = const GLOBAL ImageLevel;

/// The bits of four floats or integers.
struct Texel {
    u32 channels[4];
};

template <typename T>
HELPER GLOBAL T& at_address(u64 address) {
    return *reinterpret_cast<GLOBAL T*>(address);
}

HELPER bool gives_floats(GlobalImage& image) {
    return image.channel >= Image::Channel::floating ||
           ((image.flags & Image::normalized_values) && image.channel_bytes < 4);
}

HELPER Image::Addressing addressing_in(u32 settings, u32 axis) {
    return static_cast<Image::Addressing>(field(settings, addressing_bits * axis, addressing_bits, false));
}

HELPER u64 address_of_row(GlobalLevel& level, u32 y, u32 z) {
    return level.address + z * level.slice_bytes + y * level.row_bytes;
}

/// A channel of a texel in a block-compressed, packed or sRGB image.
extern "C" float zluda_decode_channel(u64 image, u64 level, u32 x, u32 y, u32 z, u32 channel);

HELPER u32 read_plain_channel(GlobalImage& image, u64 address) {
    const u32 bytes = image.channel_bytes, bits = 8 * bytes;
    // An aligned word holds the whole channel, and so lies in the same page.
    const u32 word = at_address<const u32>(address & ~3ULL);
    const bool is_signed = image.channel == Image::Channel::signed_integer;
    const s32 number = field(word, address % 4 * 8, bits, is_signed);
    const float normalized =
        max(static_cast<float>(number) / static_cast<float>(~0U >> (32 - bits + is_signed)), -1.0F);
    const float real = pick(image.channel == Image::Channel::floating, half_to_float(number), normalized);
    return pick<u32>(gives_floats(image) && bytes < 4, bit_cast<u32>(real), number);
}

HELPER u64 address_of_texel(GlobalImage& image, GlobalLevel& level, u32 x, u32 y, u32 z) {
    return address_of_row(level, y, z) + static_cast<u64>(x) * (image.channel_bytes * image.channels);
}

HELPER Texel read_texel(GlobalImage& image, GlobalLevel& level, u32 x, u32 y, u32 z) {
    const u64 address = address_of_texel(image, level, x, y, z);
    const bool is_plain =
        image.channel <= Image::Channel::floating && !((image.flags & Image::srgb) && gives_floats(image));
    Texel texel{};
    if (is_plain) {
#pragma unroll
        for (u32 index = 0; index < 4; ++index) {
            if (index < image.channels)
                texel.channels[index] = read_plain_channel(image, address + index * image.channel_bytes);
        }
        return texel;
    }
#pragma nounroll
    for (u32 index = 0; index < image.channels; ++index) {
        const float value =
            zluda_decode_channel(reinterpret_cast<u64>(&image), reinterpret_cast<u64>(&level), x, y, z, index);
#pragma unroll
        for (u32 place = 0; place < 4; ++place)
            texel.channels[place] = pick(place == index, bit_cast<u32>(value), texel.channels[place]);
    }
    return texel;
}

}  // namespace zluda::ptx
