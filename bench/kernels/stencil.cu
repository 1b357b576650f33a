// A five-point stencil with a fixed border, in blocks of 32 by 8.
#include "dialect.h"

KERNEL stencil(GLOBAL float* out, GLOBAL const float* in, int width, int height) {
    const int x = GLOBAL_X, y = GLOBAL_Y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    const int i = y * width + x;
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}
