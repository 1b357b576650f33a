// planted NAME: runs a kernel with one bug, or a correct one that is easily taken for a bug.
// A comment "NAME: KIND: WORDS" stands on the line at which `--check KIND` must report those words.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <string>

std::map<std::string, const void*> kernels;

#define KERNEL_OF(name, second)                                                            \
    extern "C" __global__ void name(int* data, second);                                    \
    const auto name##_entry = kernels.emplace(#name, reinterpret_cast<const void*>(name)); \
    extern "C" __global__ void name(int* data, second)
#define KERNEL(name) KERNEL_OF(name, int n)

__device__ int table[64];
__constant__ int weights[16];
__device__ int* kept;
struct Coefficients {
    int values[8];
};

// `data` has n = 64 cells, and kernels have one block of 64 threads.

KERNEL(write_after_end) {
    data[threadIdx.x + 1] = 1;  // write_after_end: memory: write of 4 bytes.*0 bytes after the end.*256 bytes
}
KERNEL(read_before_start) {
    data[threadIdx.x] = data[int(threadIdx.x) - 2];  // read_before_start: memory: read.*8 bytes before
}
KERNEL(atomic_after_end) {
    atomicAdd(&data[n + 3], 1);  // atomic_after_end: memory: atomic update.*12 bytes after
}
KERNEL(use_after_free) {
    data[threadIdx.x] = 1;  // use_after_free: memory: has been freed
}
KERNEL(use_after_async_free) {
    data[threadIdx.x] = 2;  // use_after_async_free: memory: has been freed
}
KERNEL(pool_after_end) {
    data[n] = 2;  // pool_after_end: memory: 0 bytes after the end
}
KERNEL(pinned_after_end) {
    data[n] = 3;  // pinned_after_end: memory: 0 bytes after the end
}
KERNEL(host_pointer) {
    data[threadIdx.x] = 3;  // host_pointer: memory: in no allocation
}
KERNEL(misaligned_global) {
    *reinterpret_cast<int*>(reinterpret_cast<char*>(data) + n + 1) = 1;  // misaligned_global: memory: misaligned write
}
KERNEL(misaligned_shared) {
    __shared__ __align__(16) int cells[64];
    cells[threadIdx.x] = n;
    __syncthreads();
    *reinterpret_cast<int4*>(data) =
        *reinterpret_cast<int4*>(cells + n / 32);  // misaligned_shared: memory: misaligned read
}
KERNEL(shared_after_end) {
    __shared__ int cells[64];
    cells[threadIdx.x + n / 64] = 1;  // shared_after_end: memory: shared memory at offset 256 of .*cells, which has 256
    __syncthreads();
    data[threadIdx.x] = cells[threadIdx.x];
}
KERNEL(dynamic_shared_missing) {
    extern __shared__ int dynamic[];
    dynamic[threadIdx.x] = n;  // dynamic_shared_missing: memory: the dynamic part, which has 0 bytes
}
KERNEL(local_after_end) {
    int own[8];
    for (int i = 0; i <= n / 8; ++i) own[i] = data[i];  // local_after_end: memory: local memory
    data[threadIdx.x] = own[threadIdx.x % 8];
}
KERNEL(shared_into_next) {
    __shared__ int first[64], second[64];
    second[threadIdx.x] = n;
    first[threadIdx.x + n / 8] = 1;  // shared_into_next: memory: write.*at offset 256 of .*first, which has 256
    __syncthreads();
    data[threadIdx.x] = first[63 - threadIdx.x] + second[63 - threadIdx.x];
}
KERNEL(shared_into_previous) {
    __shared__ int first[64], second[64];
    first[threadIdx.x] = second[threadIdx.x] = n;
    __syncthreads();
    data[threadIdx.x] = first[63 - threadIdx.x];
    data[threadIdx.x] += second[threadIdx.x - n / 64];  // shared_into_previous: memory: read.*offset -4 of .*second
}
__device__ __noinline__ void fill(int* cells, int count) {
    for (int i = 0; i < count; ++i) cells[i] = i;  // local_into_next: memory: write.*local memory
}
KERNEL(local_into_next) {
    int first[8], second[8], third[8];
    fill(first, n / 8);
    fill(third, n / 8);
    fill(second, n / 8 + 1);
    data[threadIdx.x] = first[threadIdx.x % 8] + second[threadIdx.x % 8] + third[threadIdx.x % 8];
}
KERNEL(late_overrun) {
    for (int i = 0; i <= n; ++i) atomicAdd(&table[0], data[i]);  // late_overrun: memory: read.*0 bytes after the end
}
KERNEL(variable_after_end) {
    table[threadIdx.x + 1] = n;  // variable_after_end: memory: 0 bytes after the end
}
KERNEL(constant_after_end) {
    data[threadIdx.x] = weights[threadIdx.x];  // constant_after_end: memory: read.*allocation of 64 bytes
}
KERNEL_OF(parameter_after_end, const __grid_constant__ Coefficients c) {
    data[threadIdx.x] = c.values[threadIdx.x];  // parameter_after_end: memory: parameters at offset 40
}
KERNEL(heap_after_end) {
    kept = static_cast<int*>(malloc(8));
    kept[n / 32] = 1;  // heap_after_end: memory: allocation of 8 bytes
}
KERNEL(heap_double_free) {
    if (threadIdx.x == 0) free(kept = static_cast<int*>(malloc(8)));
    __syncthreads();
    if (threadIdx.x == 1) free(kept);  // heap_double_free: memory: invalid free
}

KERNEL(read_races_with_write) {
    __shared__ int cells[64];
    cells[threadIdx.x] = threadIdx.x;  // read_races_with_write: race: race on shared memory
    data[threadIdx.x] = cells[n - 1 - threadIdx.x];
}
KERNEL(writes_race) {
    __shared__ int cell;
    cell = threadIdx.x;  // writes_race: race: this write and the write
    __syncthreads();
    data[threadIdx.x] = cell;
}
KERNEL(tile_is_reused_early) {
    __shared__ int cells[64];
    for (int round = 0; round < n / 32; ++round) {
        cells[threadIdx.x] = data[threadIdx.x] + round;  // tile_is_reused_early: race: race on shared memory
        __syncthreads();
        data[threadIdx.x] += cells[(threadIdx.x + 32) % n];
    }
}
KERNEL(warp_barrier_is_too_narrow) {
    __shared__ int cells[64];
    cells[threadIdx.x] = threadIdx.x;  // warp_barrier_is_too_narrow: race: race on shared memory
    __syncwarp();
    data[threadIdx.x] = cells[threadIdx.x ^ n / 2];
}
KERNEL(atomic_races_with_clearing) {
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;  // atomic_races_with_clearing: race: this atomic update and the write
    atomicAdd(&count, n);
    __syncthreads();
    data[threadIdx.x] = count;
}

KERNEL(last_reader_overwrites) {
    __shared__ int cell;
    if (threadIdx.x == 0) cell = n;
    __syncthreads();
    data[threadIdx.x] = cell;
    __syncwarp();
    if (threadIdx.x == n - 1) cell = 1;  // last_reader_overwrites: race: this write and the read
    __syncthreads();
    data[threadIdx.x] += cell;
}

KERNEL(unwritten_global) {
    data[threadIdx.x] += n;  // unwritten_global: init: unwritten memory
}
KERNEL(unwritten_shared) {
    __shared__ int cells[64];
    if (threadIdx.x < n / 2) cells[threadIdx.x] = 1;
    __syncthreads();
    data[threadIdx.x] = 2 * cells[n - 1 - threadIdx.x];  // unwritten_shared: init: unwritten memory
}
KERNEL(unwritten_decides) {
    __shared__ int cells[64];
    if (threadIdx.x < n / 2) cells[threadIdx.x] = 1;
    __syncthreads();
    if (cells[n - 1 - threadIdx.x] > 5) data[0] = 1;  // unwritten_decides: init: unwritten memory
}
KERNEL(unwritten_local) {
    int own[16];
    for (int i = 0; i < n / 8; ++i) own[i] = i;
    data[threadIdx.x] = own[threadIdx.x % 16];  // unwritten_local: init: unwritten memory
}
KERNEL(unwritten_is_shuffled) {
    __shared__ int sums[32];
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = n;
    __syncthreads();
    int sum = sums[threadIdx.x % 32];  // unwritten_is_shuffled: init: unwritten memory
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
    if (threadIdx.x == 0) data[0] = sum;
}
KERNEL(unwritten_counter) {
    __shared__ int count;
    data[threadIdx.x] = atomicAdd(&count, n);  // unwritten_counter: init: unwritten memory
}

KERNEL(barrier_is_skipped) {
    if (threadIdx.x < n / 4) __syncthreads();  // barrier_is_skipped: sync: divergent barrier.*has gone past it
    data[threadIdx.x] = 1;
}
KERNEL(barriers_differ) {
    if (threadIdx.x % 2) {
        data[threadIdx.x] = 1;
        __syncthreads();  // barriers_differ: sync: divergent barrier.*another one
        table[threadIdx.x] = n;
    } else {
        __syncthreads();
        atomicAdd(data, data[threadIdx.x + 1]);
    }
}
KERNEL(mask_lacks_caller) {
    data[threadIdx.x] = __shfl_sync(0xffff, n + threadIdx.x, 0);  // mask_lacks_caller: sync: lacks the calling lane
}
KERNEL(lanes_never_come) {
    if (threadIdx.x % 32 < n / 4) data[threadIdx.x] = __ballot_sync(~0U, n);  // lanes_never_come: sync: never come
    __syncthreads();
}

KERNEL(correct_early_exit) {
    __shared__ int cells[64];
    if (data[threadIdx.x] + threadIdx.x >= n / 3) return;
    cells[threadIdx.x] = threadIdx.x;
    __syncthreads();
    data[threadIdx.x] = cells[0];
}
KERNEL(correct_ignored_value) {
    __shared__ int cells[64];
    if (threadIdx.x < n / 2) cells[threadIdx.x] = 1;
    __syncthreads();
    const int value = static_cast<volatile int*>(cells)[threadIdx.x];
    data[threadIdx.x] = threadIdx.x < n / 2 ? value : 0;
}
KERNEL(correct_common_flag_and_bytes) {
    __shared__ int flag;
    __shared__ char bytes[64];
    flag = n;
    bytes[threadIdx.x] = threadIdx.x;
    __syncwarp();
    data[threadIdx.x] = flag + bytes[threadIdx.x ^ 1];
}
KERNEL(correct_named_barriers) {
    __shared__ int cells[32];
    if (threadIdx.x < 32) {
        cells[threadIdx.x] = n;
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        data[threadIdx.x] = cells[threadIdx.x - 32];
    }
}
KERNEL(correct_lock) {
    __shared__ int lock, sum;
    if (threadIdx.x == 0) lock = sum = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1)) {
    }
    __threadfence_block();
    sum += n;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    data[threadIdx.x] = sum;
}
KERNEL(correct_arrays_side_by_side) {
    __shared__ int first[64], second[64];
    int own[8], other[8];
    fill(own, n / 8);
    fill(other, n / 8);
    first[threadIdx.x] = own[threadIdx.x % 8];
    second[threadIdx.x] = other[7 - threadIdx.x % 8];
    __syncthreads();
    if (first[63 - threadIdx.x] + second[63 - threadIdx.x] != 7) __trap();
}
KERNEL(correct_shuffle_of_written_lanes) {
    __shared__ int sums[32];
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = n;
    __syncthreads();
    const int own = sums[threadIdx.x % 32], sum = own + __shfl_down_sync(~0U, own, 1);
    if (threadIdx.x == 0) data[0] = sum;
}
KERNEL(correct_call_with_a_frame) {
    __syncthreads();
    data[threadIdx.x] = sin(1e19 * n);
}
KERNEL(correct_tiles) {
    namespace groups = cooperative_groups;
    const auto tile = groups::tiled_partition<16>(groups::this_thread_block());
    if (groups::reduce(tile, n, groups::plus<int>()) != 16 * n) __trap();
}
KERNEL(correct_managed) { data[threadIdx.x] += n; }
KERNEL(leak) { data[threadIdx.x] = n; }

int main(int, char** arguments) {
    const auto is = [&](const char* name) { return std::strcmp(arguments[1], name) == 0; };
    int n = 64, on_host[64] = {}, *data = on_host;
    if (is("pool_after_end") || is("use_after_async_free")) {
        cudaMallocAsync(&data, sizeof on_host, nullptr);
    } else if (is("pinned_after_end")) {
        cudaMallocHost(&data, sizeof on_host);
    } else if (is("correct_managed")) {
        cudaMallocManaged(&data, sizeof on_host);
        std::memset(data, 0, sizeof on_host);
    } else if (!is("host_pointer")) {
        cudaMalloc(&data, sizeof on_host);
        if (!is("unwritten_global")) cudaMemset(data, 0, sizeof on_host);
    }
    if (is("use_after_async_free")) cudaFreeAsync(data, nullptr);
    int* other = nullptr;
    if (is("use_after_free")) {
        cudaFree(data);
        cudaMalloc(&other, sizeof on_host);
    }
    Coefficients coefficients{};
    void* parameters[] = {&data, is("parameter_after_end") ? static_cast<void*>(&coefficients) : &n};
    if (cudaLaunchKernel(kernels.at(arguments[1]), 1, 64, parameters) != cudaSuccess) return 2;
    std::printf("error %d\n", cudaDeviceSynchronize());
    if (is("pinned_after_end")) {
        cudaFreeHost(data);
    } else if (!is("leak")) {
        cudaFree(other ? other : data);
    }
}
