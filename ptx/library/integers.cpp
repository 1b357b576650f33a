#include "ptx/library/device.h"

namespace zluda::ptx {

u64 zluda_multiply_high_u64(u64 a, u64 b) {
    constexpr u64 low_half = 0xffff'ffff;
    const u64 a0 = a & low_half, a1 = a >> 32, b0 = b & low_half, b1 = b >> 32;
    const u64 first = a1 * b0 + (a0 * b0 >> 32), second = a0 * b1 + (first & low_half);
    return a1 * b1 + (first >> 32) + (second >> 32);
}

u32 zluda_dot4(u32 a, u32 b, u32 sum, u32 a_is_signed, u32 b_is_signed) {
#pragma unroll
    for (u32 first = 0; first < 32; first += 8)
        sum += field(a, first, 8, a_is_signed) * field(b, first, 8, b_is_signed);
    return sum;
}

u32 zluda_dot2(u32 a, u32 b, u32 sum, u32 a_is_signed, u32 b_is_signed) {
    return sum + field(a, 0, 16, a_is_signed) * field(b, 0, 8, b_is_signed) +
           field(a, 16, 16, a_is_signed) * field(b, 8, 8, b_is_signed);
}

/// fns
extern "C" u32 zluda_find_nth_set(u32 mask, u32 base, s32 offset) {
    constexpr u32 not_found = ~0U;
    base &= 31;
    if (offset == 0) return pick(mask >> base & 1, base, not_found);
    const bool downwards = offset < 0;
    u32 rest = pick(downwards, __builtin_bitreverse32(mask << (31 - base)), mask >> base);
    for (u32 skip = pick<u32>(downwards, -static_cast<u32>(offset), offset) - 1; skip > 0 && rest; --skip)
        rest &= rest - 1;
    if (!rest) return not_found;
    return pick(downwards, base - __builtin_ctz(rest), base + __builtin_ctz(rest));
}

}  // namespace zluda::ptx
