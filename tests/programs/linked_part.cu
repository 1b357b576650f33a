#include "check.cuh"
#include "linked.cuh"

__device__ int shapes_made;
static __device__ int secret = 2;

namespace {

struct Square : Shape {
    __device__ explicit Square(int its_side) : side(its_side) {}
    __device__ int area() const override { return side * side; }
    int side;
};

struct Triangle : Square {
    using Square::Square;
    __device__ int area() const override { return Square::area() / secret; }
};

}  // namespace

__device__ Shape* make_shape(int kind, int size) {
    atomicAdd(&shapes_made, 1);
    return kind ? new Triangle(size) : new Square(size);
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

int part_secret() {
    int value = 0;
    CUDA(cudaMemcpyFromSymbol(&value, secret, sizeof value));
    return value;
}
