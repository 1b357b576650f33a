// A matrix product in which each thread of 16 by 16 keeps 4 by 4 sums.
#include "dialect.h"

KERNEL sgemm(GLOBAL float* c, GLOBAL const float* a, GLOBAL const float* b, int n) {
    SHARED float left[64][16];
    SHARED float right[16][64];
    const int x = LOCAL_X, y = LOCAL_Y, top = GROUP_Y * 64, side = GROUP_X * 64;
    float sums[4][4] = {{0}};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < 4; ++i) {
            left[y + 16 * i][x] = a[(top + y + 16 * i) * n + start + x];
            right[y][x + 16 * i] = b[(start + y) * n + side + x + 16 * i];
        }
        BARRIER();
        for (int k = 0; k < 16; ++k) {
            for (int i = 0; i < 4; ++i) {
                for (int j = 0; j < 4; ++j) sums[i][j] += left[y + 16 * i][k] * right[k][x + 16 * j];
            }
        }
        BARRIER();
    }
    for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) c[(top + y + 16 * i) * n + side + x + 16 * j] = sums[i][j];
    }
}
