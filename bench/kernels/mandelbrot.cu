// A loop that each thread leaves at its own time.
#include "dialect.h"

KERNEL mandelbrot(GLOBAL unsigned* steps, int width, int height) {
    const float cx = GLOBAL_X * (3.0f / 1024) - 2, cy = GLOBAL_Y * (2.0f / 1024) - 1;
    float x = 0, y = 0;
    unsigned step = 0;
    for (; step < 256 && x * x + y * y < 4; ++step) {
        const float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
    }
    if (GLOBAL_X < width && GLOBAL_Y < height) steps[GLOBAL_Y * width + GLOBAL_X] = step;
}
