#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(...) expect(__VA_ARGS__, #__VA_ARGS__, __FILE__, __LINE__)
#define CUDA(...) EXPECT((__VA_ARGS__) == cudaSuccess)

inline void expect(bool holds, const char* text, const char* file, int line) {
    if (holds) return;
    std::printf("%s:%d: %s is false (last error: %s)\n", file, line, text, cudaGetErrorName(cudaGetLastError()));
    std::exit(1);
}

template <typename T>
T* zeroed_on_device(size_t count) {
    T* memory = nullptr;
    CUDA(cudaMalloc(&memory, count * sizeof(T)));
    CUDA(cudaMemset(memory, 0, count * sizeof(T)));
    CUDA(cudaDeviceSynchronize());
    return memory;
}

template <typename T>
std::vector<T> fetch(const T* memory, size_t count) {
    std::vector<T> values(count);
    CUDA(cudaGetLastError());
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
}
