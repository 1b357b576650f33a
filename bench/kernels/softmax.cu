// One block of 256 for each row.
#include "dialect.h"

KERNEL softmax(GLOBAL float* out, GLOBAL const float* in, int width) {
    SHARED float partial[256];
    const int t = LOCAL_X, start = GROUP_X * width;
    float greatest = -1e30f;
    for (int i = t; i < width; i += 256) greatest = fmaxf(greatest, in[start + i]);
    partial[t] = greatest;
    BARRIER();
    for (int step = 128; step > 0; step /= 2) {
        if (t < step) partial[t] = fmaxf(partial[t], partial[t + step]);
        BARRIER();
    }
    greatest = partial[0];
    BARRIER();
    float sum = 0;
    for (int i = t; i < width; i += 256) sum += out[start + i] = expf(in[start + i] - greatest);
    partial[t] = sum;
    BARRIER();
    for (int step = 128; step > 0; step /= 2) {
        if (t < step) partial[t] += partial[t + step];
        BARRIER();
    }
    for (int i = t; i < width; i += 256) out[start + i] /= partial[0];
}
