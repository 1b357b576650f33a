// A transposition through a shared tile, in blocks of 32 by 8.
#include "dialect.h"

KERNEL transpose(GLOBAL float* out, GLOBAL const float* in, int n) {
    SHARED float tile[32][33];
    const int x = LOCAL_X, y = LOCAL_Y, left = GROUP_X * 32, top = GROUP_Y * 32;
    for (int j = 0; j < 32; j += 8) tile[y + j][x] = in[(top + y + j) * n + left + x];
    BARRIER();
    for (int j = 0; j < 32; j += 8) out[(left + y + j) * n + top + x] = tile[x][y + j];
}
