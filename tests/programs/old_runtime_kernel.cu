__device__ int bias = 1;

extern "C" __global__ void squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x + bias; }
