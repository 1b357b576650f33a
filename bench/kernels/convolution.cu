// A 7 by 7 filter through a shared tile with a halo, in blocks of 16 by 16.
#include "dialect.h"

KERNEL convolution(GLOBAL float* out, GLOBAL const float* in, GLOBAL const float* weights, int n) {
    SHARED float tile[22][22];
    const int x = LOCAL_X, y = LOCAL_Y;
    for (int i = y * 16 + x; i < 22 * 22; i += 256) {
        const int row = GROUP_Y * 16 + i / 22 - 3, column = GROUP_X * 16 + i % 22 - 3;
        tile[i / 22][i % 22] = row >= 0 && row < n && column >= 0 && column < n ? in[row * n + column] : 0;
    }
    BARRIER();
    float sum = 0;
    for (int dy = 0; dy < 7; ++dy) {
        for (int dx = 0; dx < 7; ++dx) sum += weights[dy * 7 + dx] * tile[y + dy][x + dx];
    }
    out[GLOBAL_Y * n + GLOBAL_X] = sum;
}
