// One launch for the dumper to capture. Its data is in a variable, behind a pointer in memory, in a texture and in the
// heap.
#include <cuda_runtime.h>

constexpr int count = 64;

struct Sources {
    const int* numbers;
    cudaTextureObject_t texture;
};

__constant__ int factor;
__device__ int* on_heap;

__global__ void prepare() { on_heap = new int(7); }

__global__ void gather(const Sources* sources, int* sums) {
    const int i = threadIdx.x;
    sums[i] = factor * (sources->numbers[i] + tex1D<int>(sources->texture, count - 1 - i)) + *on_heap;
}

template <typename T>
T* upload(const T* values, size_t bytes) {
    T* copy = nullptr;
    cudaMalloc(&copy, bytes);
    cudaMemcpy(copy, values, bytes, cudaMemcpyHostToDevice);
    return copy;
}

int main() {
    int threes[count], tens[count];
    for (int i = 0; i < count; ++i) threes[i] = 3 * i, tens[i] = 10 * i;
    const int hundred = 100;
    cudaMemcpyToSymbol(factor, &hundred, sizeof hundred);

    cudaResourceDesc resource{cudaResourceTypeArray};
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    const cudaTextureDesc sampling{};
    cudaMallocArray(&resource.res.array.array, &format, count);
    cudaMemcpy2DToArray(resource.res.array.array, 0, 0, tens, sizeof tens, sizeof tens, 1, cudaMemcpyHostToDevice);
    Sources sources{upload(threes, sizeof threes)};
    cudaCreateTextureObject(&sources.texture, &resource, &sampling, nullptr);

    prepare<<<1, 1>>>();
    gather<<<1, count>>>(upload(&sources, sizeof sources), upload(tens, sizeof tens));
    return cudaDeviceSynchronize() != cudaSuccess;
}
