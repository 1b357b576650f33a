// A sum for each block of 256, by a tree in shared memory.
#include "dialect.h"

KERNEL reduction(GLOBAL float* sums, GLOBAL const float* in, int n) {
    SHARED float partial[256];
    const int t = LOCAL_X, i = GROUP_X * 512 + t;
    partial[t] = (i < n ? in[i] : 0) + (i + 256 < n ? in[i + 256] : 0);
    BARRIER();
    for (int step = 128; step > 0; step /= 2) {
        if (t < step) partial[t] += partial[t + step];
        BARRIER();
    }
    if (t == 0) sums[GROUP_X] = partial[0];
}
