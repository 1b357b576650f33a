// The block-compressed formats, 10-10-10-2 and sRGB.
#include "ptx/library/bptc.h"

namespace zluda::ptx {
namespace {

/// Two 5-6-5 colours, then two bits for each texel. In BC1 the order of the colours chooses a mode with transparency.
HELPER float decode_colour(u64 block, u32 texel, u32 channel, bool may_be_transparent) {
    const u32 first = block & 0xffff, second = block >> 16 & 0xffff, choice = block >> (32 + 2 * texel) & 3;
    const bool has_three_colours = may_be_transparent && first <= second;
    if (has_three_colours && choice == 3) return 0;
    if (channel == 3) return 1;
    const u32 shift = pick(channel == 0, 11, pick(channel == 1, 5, 0)), largest = pick(channel == 1, 63, 31);
    const float steps = pick(has_three_colours, 2.0F, 3.0F);
    const float weight = pick(choice < 2, static_cast<float>(choice), static_cast<float>(choice - 1) / steps);
    return (static_cast<float>(first >> shift & largest) * (1 - weight) +
            static_cast<float>(second >> shift & largest) * weight) /
           static_cast<float>(largest);
}

/// Two bytes, then three bits for each texel.
HELPER float decode_ramp(u64 block, u32 texel, bool is_signed) {
    const s32 first = field(block, 0, 8, is_signed), second = field(block, 8, 8, is_signed);
    const u32 choice = block >> (16 + 3 * texel) & 7;
    if (first <= second && choice >= 6) return pick(choice == 7, 1.0F, pick(is_signed, -1.0F, 0.0F));
    const float steps = pick(first > second, 7.0F, 5.0F);
    const float weight = pick(choice < 2, static_cast<float>(choice), static_cast<float>(choice - 1) / steps);
    return (static_cast<float>(max(first, -127)) * (1 - weight) + static_cast<float>(max(second, -127)) * weight) /
           pick(is_signed, 127.0F, 255.0F);
}

HELPER float from_srgb(float x) {
    const float curved = zluda_approximate_ex2_f32(2.4F * zluda_approximate_lg2_f32((x + 0.055F) / 1.055F));
    return pick(x <= 0.04045F, x / 12.92F, pick(x >= 1, 1.0F, curved));
}

HELPER float decode(GlobalImage& image, GlobalLevel& layout, u32 x, u32 y, u32 z, u32 channel) {
    using enum Image::Channel;
    const Image::Channel format = image.channel;
    if (format <= floating) {
        return bit_cast<float>(
            read_plain_channel(image, address_of_texel(image, layout, x, y, z) + channel * image.channel_bytes));
    }
    if (format == unorm_10_10_10_2) {
        const u32 largest = pick(channel == 3, 3, 1023);
        return static_cast<float>(at_address<const u32>(address_of_row(layout, y, z) + 4ULL * x) >> 10 * channel &
                                  largest) /
               static_cast<float>(largest);
    }
    const bool is_half_size = format == bc1 || format == bc4_unsigned || format == bc4_signed;
    const u64 block = address_of_row(layout, y / 4, z) + x / 4 * pick(is_half_size, 8ULL, 16ULL);
    const u32 texel = y % 4 * 4 + x % 4;
    const u64 first = at_address<const u64>(block), last = at_address<const u64>(block + pick(is_half_size, 0, 8));
    if (format >= bc6h_unsigned) {
        const BptcBlock bptc(*reinterpret_cast<const GLOBAL BptcTables*>(&image + 1), first, last);
        return format == bc7 ? bptc.decode_bc7(texel, channel)
                             : bptc.decode_bc6h(texel, channel, format == bc6h_signed);
    }
    if (format >= bc4_unsigned)
        return decode_ramp(pick(channel == 0, first, last), texel, format == bc4_signed || format == bc5_signed);
    if (format == bc1 || channel < 3) return decode_colour(last, texel, channel, format == bc1);
    return format == bc2 ? static_cast<float>(first >> 4 * texel & 15) / 15 : decode_ramp(first, texel, false);
}

}  // namespace

[[gnu::noinline]] float zluda_decode_channel(u64 image, u64 level, u32 x, u32 y, u32 z, u32 channel) {
    const float value = decode(at_address<const Image>(image), at_address<const ImageLevel>(level), x, y, z, channel);
    return pick(channel < 3 && (at_address<const Image>(image).flags & Image::srgb), from_srgb(value), value);
}

}  // namespace zluda::ptx
