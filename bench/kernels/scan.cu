// An inclusive prefix sum within each block of 256.
#include "dialect.h"

KERNEL scan(GLOBAL unsigned* out, GLOBAL const unsigned* in) {
    SHARED unsigned sums[256];
    const int t = LOCAL_X;
    unsigned value = in[GLOBAL_X];
    for (int distance = 1; distance < 256; distance *= 2) {
        sums[t] = value;
        BARRIER();
        if (t >= distance) value += sums[t - distance];
        BARRIER();
    }
    out[GLOBAL_X] = value;
}
