// Sorts each run of 512 keys in shared memory, with blocks of 256.
#include "dialect.h"

KERNEL bitonic(GLOBAL unsigned* out, GLOBAL const unsigned* in) {
    SHARED unsigned keys[512];
    const int t = LOCAL_X, start = GROUP_X * 512;
    keys[t] = in[start + t];
    keys[t + 256] = in[start + t + 256];
    for (int size = 2; size <= 512; size *= 2) {
        for (int stride = size / 2; stride > 0; stride /= 2) {
            BARRIER();
            const int low = 2 * t - (t & (stride - 1));
            const unsigned a = keys[low], b = keys[low + stride];
            if ((a > b) == ((low & size) == 0)) {
                keys[low] = b;
                keys[low + stride] = a;
            }
        }
    }
    BARRIER();
    out[start + t] = keys[t];
    out[start + t + 256] = keys[t + 256];
}
