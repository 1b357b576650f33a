#pragma once

struct Shape {
    __device__ virtual int area() const = 0;
};

extern __device__ int shapes_made;
__device__ Shape* make_shape(int kind, int size);
__device__ int fibonacci(int n);
/// The value of the other unit's private variable.
int part_secret();
