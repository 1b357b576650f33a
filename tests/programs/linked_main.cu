// Separate compilation: calls, variables and virtual functions across units and across kernels.
#include "check.cuh"
#include "linked.cuh"

static __device__ int secret = 1000;

__global__ void make(Shape** shapes) { shapes[threadIdx.x] = make_shape(threadIdx.x % 2, fibonacci(threadIdx.x + 4)); }
__global__ void measure(Shape** shapes, int* areas) {
    areas[threadIdx.x] = shapes[threadIdx.x]->area() + secret * shapes_made;
}

int main() {
    Shape** shapes = zeroed_on_device<Shape*>(4);
    int* areas = zeroed_on_device<int>(4);
    make<<<1, 4>>>(shapes);
    measure<<<1, 4>>>(shapes, areas);
    EXPECT(fetch(areas, 4) == std::vector{4009, 4012, 4064, 4084});
    EXPECT(part_secret() == 2);
    std::puts("passed");
}
