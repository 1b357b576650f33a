// match and redux
#include "ptx/library/device.h"

namespace zluda::ptx {
namespace {

template <typename Operation>
HELPER u32 reduce(u32 members, u32 value, Operation operation) {
    u32 rest = ballot(members, 1);
    if (rest == whole_warp) {
#pragma unroll
        for (u32 distance = 16; distance > 0; distance /= 2)
            value = operation(value, shuffle(members, value, lane() ^ distance));
        return value;
    }
    u32 result = shuffle(members, value, __builtin_ctz(rest));
    while (rest &= rest - 1) result = operation(result, shuffle(members, value, __builtin_ctz(rest)));
    return result;
}

}  // namespace

u32 zluda_match_any(u32 members, u32 value) {
    u32 same = 0;
    for (u32 rest = ballot(members, 1); rest;) {
        const bool is_in_group = shuffle(members, value, __builtin_ctz(rest)) == value;
        const u32 group = ballot(members, is_in_group);
        same = pick(is_in_group, group, same);
        rest &= ~group;
    }
    return same;
}

u32 zluda_match_all(u32 members, u32 value) {
    const u32 present = ballot(members, 1);
    return pick(ballot(members, shuffle(members, value, __builtin_ctz(present)) == value) == present, present, 0U);
}

#define REDUCTION(name, Type, expression)                                                                        \
    u32 zluda_reduce_##name(u32 members, u32 value) {                                                            \
        return reduce(members, value, [](Type a, Type b) __attribute__((always_inline)) { return expression; }); \
    }
REDUCTION(add, u32, a + b)
REDUCTION(and, u32, a& b)
REDUCTION(or, u32, a | b)
REDUCTION(xor, u32, a ^ b)
REDUCTION(min_u32, u32, min(a, b))
REDUCTION(max_u32, u32, max(a, b))
REDUCTION(min_s32, s32, min(a, b))
REDUCTION(max_s32, s32, max(a, b))
#undef REDUCTION

}  // namespace zluda::ptx
