// Thrust and CUB against the standard library.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/device/device_histogram.cuh>
#include <numeric>
#include <random>

#include "check.cuh"

using Numbers = std::vector<unsigned>;

struct IsOdd {
    __host__ __device__ bool operator()(unsigned value) const { return value % 2; }
};

struct ByLowByte {
    __host__ __device__ bool operator()(unsigned a, unsigned b) const { return a % 256 < b % 256; }
};

Numbers on_host(const thrust::device_vector<unsigned>& values) {
    return fetch(thrust::raw_pointer_cast(values.data()), values.size());
}

/// An argument gives another number of elements, for devices that are simulated.
int main(int count, char** arguments) {
    Numbers input(count > 1 ? std::atoi(arguments[1]) : 300007), expected(input.size());
    std::generate(input.begin(), input.end(), std::mt19937(1));
    const thrust::device_vector<unsigned> values(input.begin(), input.end());
    thrust::device_vector<unsigned> result(values.size());

    EXPECT(thrust::reduce(values.begin(), values.end()) == std::accumulate(input.begin(), input.end(), 0U));

    thrust::inclusive_scan(values.begin(), values.end(), result.begin());
    std::partial_sum(input.begin(), input.end(), expected.begin());
    EXPECT(on_host(result) == expected);

    result = values;
    expected = input;
    thrust::sort(result.begin(), result.end());
    std::sort(expected.begin(), expected.end());
    EXPECT(on_host(result) == expected);

    thrust::stable_sort(result.begin(), result.end(), ByLowByte());
    std::stable_sort(expected.begin(), expected.end(), ByLowByte());
    EXPECT(on_host(result) == expected);

    result.erase(thrust::copy_if(values.begin(), values.end(), result.begin(), IsOdd()), result.end());
    expected.erase(std::copy_if(input.begin(), input.end(), expected.begin(), IsOdd()), expected.end());
    EXPECT(on_host(result) == expected);

    const auto* bytes = reinterpret_cast<const unsigned char*>(thrust::raw_pointer_cast(values.data()));
    const int byte_count = input.size() * sizeof(unsigned);
    unsigned* bins = zeroed_on_device<unsigned>(256);
    size_t scratch_bytes = 0;
    CUDA(cub::DeviceHistogram::HistogramEven(nullptr, scratch_bytes, bytes, bins, 257, 0, 256, byte_count));
    char* scratch = zeroed_on_device<char>(scratch_bytes);
    CUDA(cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, bytes, bins, 257, 0, 256, byte_count));
    expected.assign(256, 0);
    for (int i = 0; i < byte_count; ++i) ++expected[reinterpret_cast<const unsigned char*>(input.data())[i]];
    EXPECT(fetch(bins, 256) == expected);
    std::puts("passed");
}
