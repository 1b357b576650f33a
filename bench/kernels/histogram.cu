// 256 bins, counted in shared memory by blocks of 256.
#include "dialect.h"

KERNEL histogram(GLOBAL unsigned* bins, GLOBAL const unsigned* in, int n) {
    SHARED unsigned counts[256];
    counts[LOCAL_X] = 0;
    BARRIER();
    for (int i = GLOBAL_X; i < n; i += GLOBAL_WIDTH) atomicAdd(&counts[in[i] & 255], 1u);
    BARRIER();
    atomicAdd(&bins[LOCAL_X], counts[LOCAL_X]);
}
