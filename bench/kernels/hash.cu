// Rounds of integer additions, rotations and multiplications.
#include "dialect.h"

DEVICE unsigned rotate_left(unsigned value, int count) { return value << count | value >> (32 - count); }

KERNEL hash(GLOBAL unsigned* out, GLOBAL const unsigned* in, int rounds) {
    unsigned a = in[GLOBAL_X], b = 0x9e3779b9u, c = GLOBAL_X, d = 0x85ebca6bu;
    for (int round = 0; round < rounds; ++round) {
        a += b;
        d = rotate_left(d ^ a, 16);
        c += d;
        b = rotate_left(b ^ c, 12) * 0xcc9e2d51u;
    }
    out[GLOBAL_X] = a ^ b ^ c ^ d;
}
