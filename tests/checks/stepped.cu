#include <cstdio>

__global__ void stepped(int* data) {
    __shared__ int cells[8];
    cells[threadIdx.x] = 10 * blockIdx.x + threadIdx.x;           // first
    __syncthreads();                                              // second
    data[8 * blockIdx.x + threadIdx.x] = cells[7 - threadIdx.x];  // third
}

int main() {
    int* data = nullptr;
    cudaMallocManaged(&data, 24 * sizeof(int));
    stepped<<<3, 8>>>(data);
    cudaDeviceSynchronize();
    std::printf("result %d\n", data[16]);
    cudaFree(data);
}
