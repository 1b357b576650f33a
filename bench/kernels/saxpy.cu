// Streaming: two loads and a store for each multiplication.
#include "dialect.h"

KERNEL saxpy(GLOBAL float* out, GLOBAL const float* x, GLOBAL const float* y, int n) {
    const int i = GLOBAL_X;
    if (i < n) out[i] = 2.5f * x[i] + y[i];
}
