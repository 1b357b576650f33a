// Separate compilation: calls, variables and virtual functions across units, and launches from kernels.
#include "check.cuh"
#include "linked.cuh"

static __device__ int secret = 1000;

__global__ void make(Shape** shapes) { shapes[threadIdx.x] = make_shape(threadIdx.x % 2, fibonacci(threadIdx.x + 4)); }
__global__ void measure(Shape** shapes, int* areas) {
    areas[threadIdx.x] = shapes[threadIdx.x]->area() + secret * shapes_made;
}

// Each writes its mark after those of all grids that it must wait for.
__global__ void mark(int* trace, int value) { trace[atomicAdd(trace, 1) + 1] = value; }

__global__ void descend(int* trace, int depth) {
    mark<<<1, 1, 0, cudaStreamTailLaunch>>>(trace, -depth);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    mark<<<1, 1, 0, stream>>>(trace, depth);
    if (depth < 3) descend<<<1, 1, 0, stream>>>(trace, depth + 1);
    cudaStreamDestroy(stream);
}

__global__ void misuse_and_fill(int* cells) {
    mark<<<1, 2000>>>(cells, 0);
    const cudaError_t first = cudaGetLastError();
    cells[0] = first == cudaErrorInvalidConfiguration && cudaGetLastError() == cudaSuccess;
    cudaMemsetAsync(cells + 1, 1, sizeof(int));
    cudaMemcpyAsync(cells + 2, cells + 1, sizeof(int), cudaMemcpyDeviceToDevice);
}

void launches_from_the_device() {
    int* trace = zeroed_on_device<int>(8);
    descend<<<1, 1>>>(trace, 1);
    mark<<<1, 1>>>(trace, 99);
    EXPECT(fetch(trace, 8) == std::vector{7, 1, 2, 3, -3, -2, -1, 99});
    misuse_and_fill<<<1, 1>>>(trace);
    EXPECT(fetch(trace, 3) == std::vector{1, 0x1010101, 0x1010101});
}

int main() {
    launches_from_the_device();
    Shape** shapes = zeroed_on_device<Shape*>(4);
    int* areas = zeroed_on_device<int>(4);
    make<<<1, 4>>>(shapes);
    measure<<<1, 4>>>(shapes, areas);
    EXPECT(fetch(areas, 4) == std::vector{4009, 4012, 4064, 4084});
    EXPECT(part_secret() == 2);
    std::puts("passed");
}
