// The block-compressed formats BC6H and BC7, which the Khronos Data Format Specification calls BPTC.
#pragma once

#include "ptx/library/texels.h"

namespace zluda::ptx {

class BptcBlock {
public:
    HELPER BptcBlock(const GLOBAL BptcTables& tables, u64 low, u64 high) : tables_(tables), low_(low), high_(high) {}

    /// A mode, a partition, the endpoints in each mode's own order, and indices.
    HELPER float decode_bc6h(u32 texel, u32 channel, bool is_signed) const {
        const GLOBAL BptcTables::Bc6hMode& mode = tables_.bc6h_modes[tables_.bc6h_mode_of[low_ & 31]];
        const u32 width = mode.endpoint_bits;
        if (channel == 3) return 1;
        if (width == 0) return 0;
        u64 endpoints = 0;
#pragma nounroll
        for (const GLOBAL BptcTables::Run* run = mode.runs[channel]; run->count; ++run)
            endpoints |= static_cast<u64>(bits(run->from, run->count)) << run->to;

        const bool is_split = (low_ & 3) != 3;
        const GLOBAL BptcTables::Partition& partition = tables_.partitions[is_split][bits(77, 5)];
        const u32 first = 2 * (partition.subsets >> 2 * texel & 3), delta_bits = mode.delta_bits[channel];
        const auto endpoint = [&](u32 number) __attribute__((always_inline)) {
            const u32 stored = endpoints >> 16 * number;
            const u32 sum = static_cast<u32>(endpoints) + field(stored, 0, delta_bits, true);
            return to_16_bits(field(pick(number && delta_bits < width, sum, stored), 0, width, is_signed), width,
                              is_signed);
        };
        const u32 weight = weight_of(texel, pick(is_split, 82, 65), pick(is_split, 3, 4), partition.anchors);
        const s32 mixed = mix(endpoint(first), endpoint(first + 1), weight);
        const u32 size = max(mixed, -mixed) * 31 >> (6 - is_signed);
        return half_to_float(size | pick(mixed < 0 && size, 0x8000, 0));
    }

    /// A mode, a partition or a rotation, the endpoints by channel, their lowest bits, and one or two sets of indices.
    HELPER float decode_bc7(u32 texel, u32 channel) const {
        if ((low_ & 255) == 0) return 0;
        const u32 mode = __builtin_ctz(static_cast<u32>(low_));
        // A digit for each mode, from the right.
        const auto of_mode = [&](u32 digits) __attribute__((always_inline)) { return digits >> 4 * mode & 15; };
        const u32 subsets = of_mode(0x2111'2323), partition_bits = of_mode(0x6000'6664),
                  rotation_bits = of_mode(0x0023'0000), colour_bits = of_mode(0x5775'7564),
                  alpha_bits = of_mode(0x5786'0000), low_bits = of_mode(0x4200'4026), index_bits = of_mode(0x2422'2233),
                  second_index_bits = of_mode(0x0023'0000);
        const GLOBAL BptcTables::Partition& partition = tables_.partitions[subsets - 1][bits(mode + 1, partition_bits)];
        // The rotation names a channel that changes places with alpha, and its third bit exchanges the sets of indices.
        const u32 rotation = bits(mode + 1, rotation_bits), moved = (rotation + 3) % 4;
        const u32 stored = pick(channel == moved, 3U, pick(channel == 3, moved, channel));
        const u32 width = pick(stored == 3, alpha_bits, colour_bits);
        if (width == 0) return 1;

        const u32 colours = mode + 1 + partition_bits + rotation_bits, channel_bits = 2 * subsets * colour_bits;
        const u32 lowest = colours + 3 * channel_bits + 2 * subsets * alpha_bits;
        const auto endpoint = [&](u32 number) __attribute__((always_inline)) {
            const u32 extra = low_bits != 0, all = width + extra;
            const u32 value = bits(colours + stored * channel_bits + number * width, width) << extra |
                              bits(lowest + pick(low_bits == subsets, number / 2, number), extra);
            return static_cast<s32>(value << (8 - all) | value >> (2 * all - 8));
        };
        const bool is_second = second_index_bits && (stored == 3) != (rotation >= 4);
        const u32 weight = weight_of(texel, lowest + low_bits + pick(is_second, 16 * index_bits - 1, 0U),
                                     pick(is_second, second_index_bits, index_bits), partition.anchors);
        const u32 first = 2 * (partition.subsets >> 2 * texel & 3);
        return static_cast<float>(mix(endpoint(first), endpoint(first + 1), weight)) / 255;
    }

private:
    HELPER u32 bits(u32 first, u32 count) const {
        const u32 shift = first % 64;
        return pick(first < 64, low_ >> shift | high_ << 1 << (63 - shift), high_ >> shift) & ((1U << count) - 1);
    }

    /// In 64ths, from indices of `width` bits that start at bit `first`.
    HELPER u32 weight_of(u32 texel, u32 first, u32 width, u32 anchors) const {
        const u32 index = bits(first + texel * width - __builtin_popcount(anchors & ((1U << texel) - 1)),
                               width - (anchors >> texel & 1));
        return __builtin_roundevenf(static_cast<float>(64 * index) / static_cast<float>((1U << width) - 1));
    }

    HELPER static s32 mix(s32 first, s32 second, s32 weight) {
        return (first * (64 - weight) + second * weight + 32) >> 6;
    }

    HELPER static s32 to_16_bits(s32 value, u32 width, bool is_signed) {
        const s32 size = max(value, -value), largest = (1 << (width - is_signed)) - 1;
        const s32 scaled = pick(size >= largest, 0xffff >> is_signed, (2 * size + 1) << (15 - min(width, 15U)));
        return pick(width == 16 || value == 0, value, pick(value < 0, -scaled, scaled));
    }

    const GLOBAL BptcTables& tables_;
    u64 low_, high_;
};

}  // namespace zluda::ptx
