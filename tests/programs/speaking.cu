// Kernels that print, and with an argument fail an assertion. tests/cli reads what comes out.
#include <cassert>

#include "check.cuh"

__global__ void speak(int limit) {
    if (threadIdx.x == 33) printf("thread %d says %s, %.2f and %llx\n", threadIdx.x, "hello", 2.5, 1ULL << 40);
    assert(threadIdx.x < limit);
}

int main(int count, char**) {
    std::puts("before");
    speak<<<1, 40>>>(count > 1 ? 39 : 40);
    const cudaError_t launched = cudaGetLastError();
    const cudaError_t finished = cudaDeviceSynchronize();
    std::printf("after: %s %s\n", cudaGetErrorName(launched), cudaGetErrorName(finished));
    return launched != cudaSuccess || finished != cudaSuccess;
}
