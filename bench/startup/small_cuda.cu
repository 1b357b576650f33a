// A small program: it runs one kernel, and checks the result. small_opencl.cpp is its twin.
#include <vector>

__global__ void scale(float* values) { values[blockIdx.x * blockDim.x + threadIdx.x] *= 3; }

int main() {
    constexpr size_t count = 4096, bytes = count * sizeof(float);
    std::vector<float> values(count, 2);
    float* buffer = nullptr;
    cudaMalloc(&buffer, bytes);
    cudaMemcpy(buffer, values.data(), bytes, cudaMemcpyHostToDevice);
    scale<<<count / 256, 256>>>(buffer);
    cudaMemcpy(values.data(), buffer, bytes, cudaMemcpyDeviceToHost);
    return values == std::vector<float>(count, 6) ? 0 : 1;
}
