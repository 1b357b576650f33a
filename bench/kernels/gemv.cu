// A matrix times a vector, with a thread for each row.
#include "dialect.h"

KERNEL gemv(GLOBAL float* y, GLOBAL const float* a, GLOBAL const float* x, int n) {
    const int row = GLOBAL_X;
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[row * n + k] * x[k];
    y[row] = sum;
}
