// The maths library's accurate functions.
#include "dialect.h"

KERNEL transcendental(GLOBAL float* out, GLOBAL const float* in, int n) {
    const int i = GLOBAL_X;
    if (i >= n) return;
    const float x = in[i] * 8;
    out[i] = sinf(x) * expf(-x) + logf(x + 1) * cosf(x) + sqrtf(x);
}
