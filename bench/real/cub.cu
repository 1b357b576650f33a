// CUB's sort and scan over a whole array, as a program calls them.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cub.h"

bool cub_sort(unsigned* out, const unsigned* in, int count, void* scratch, size_t scratch_bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, scratch_bytes, in, out, count) == cudaSuccess;
}

bool cub_scan(unsigned* out, const unsigned* in, int count, void* scratch, size_t scratch_bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, in, out, count) == cudaSuccess;
}
