// Returns from main while a kernel runs that never ends, and while an object still holds device memory.
#include <cstdio>

__global__ void spin(volatile int* started) {
    for (;;) *started = 1;
}

struct Holder {
    int* started = nullptr;
    ~Holder() { cudaFreeHost(started); }
} holder;

int main() {
    cudaMallocHost(&holder.started, sizeof(int));
    *holder.started = 0;
    spin<<<4, 32>>>(holder.started);
    if (cudaGetLastError() != cudaSuccess) return 1;
    while (!*static_cast<volatile int*>(holder.started)) {
    }
    std::puts("leaving");
    return 5;
}
