// What a launch costs.
#include "dialect.h"

KERNEL empty(GLOBAL unsigned* out, int never) {
    if (never) out[0] = 1;
}
