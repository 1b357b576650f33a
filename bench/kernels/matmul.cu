// A matrix product through shared tiles of 16 by 16.
#include "dialect.h"

KERNEL matmul(GLOBAL float* c, GLOBAL const float* a, GLOBAL const float* b, int n) {
    SHARED float left[16][16];
    SHARED float right[16][16];
    const int x = LOCAL_X, y = LOCAL_Y, row = GLOBAL_Y, column = GLOBAL_X;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        BARRIER();
        for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
        BARRIER();
    }
    c[row * n + column] = sum;
}
