// A 5 by 5 filter over bytes, clamped at the edges, in blocks of 16 by 16.
#include "dialect.h"

KERNEL blur(GLOBAL unsigned char* out, GLOBAL const unsigned char* in, int width, int height) {
    const int x = GLOBAL_X, y = GLOBAL_Y;
    if (x >= width || y >= height) return;
    int sum = 0;
    for (int dy = -2; dy <= 2; ++dy) {
        for (int dx = -2; dx <= 2; ++dx)
            sum += in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
    }
    out[y * width + x] = sum / 25;
}
