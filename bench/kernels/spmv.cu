// A sparse matrix, in compressed rows, times a vector.
#include "dialect.h"

KERNEL spmv(GLOBAL float* y, GLOBAL const int* starts, GLOBAL const int* columns, GLOBAL const float* values,
            GLOBAL const float* x, int rows) {
    const int row = GLOBAL_X;
    if (row >= rows) return;
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * x[columns[k]];
    y[row] = sum;
}
