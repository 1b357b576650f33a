// What the container tests pack in different ways.
__constant__ float factors[4] = {1, 2, 3, 4};

extern "C" __global__ void scale(float* values) { values[threadIdx.x] *= factors[threadIdx.x % 4]; }
