// Address patterns that take different routes through the vectoriser.
#include "patterns.h"

__device__ unsigned own_index() {
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    return blockIdx.x * threads + (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ unsigned size_of_grid() { return gridDim.x * blockDim.x * blockDim.y * blockDim.z; }

/// Threads whose bit in `active` is set copy an element from one strided place to another.
template <typename T, int from_stride, int to_stride>
__device__ void move(const T* in, T* out, unsigned active) {
    const int i = own_index();
    if (active >> i % 32 & 1)
        out[(to_stride < 0 ? 1000 : 0) + i * to_stride] = in[(from_stride < 0 ? 1000 : 0) + i * from_stride];
}

#define MOVE(name, T, from_stride, to_stride)                               \
    extern "C" __global__ void name(const T* in, T* out, unsigned active) { \
        move<T, from_stride, to_stride>(in, out, active);                   \
    }
MOVE(move_1_1_1, char, 1, 1)
MOVE(move_2_3_2, short, 3, 2)
MOVE(move_4_2_3, int, 2, 3)
MOVE(move_4_back, int, -1, -2)
MOVE(move_4_33_7, int, 33, 7)
MOVE(move_8_1_2, long long, 1, 2)
MOVE(move_16_1_1, int4, 1, 1)
MOVE(move_16_2_1, int4, 2, 1)

#define PATTERN(name, function)                                                                            \
    extern "C" __global__ void pattern_##name(const unsigned* in, unsigned* out, int n, unsigned active) { \
        using namespace patterns;                                                                          \
        const int i = own_index();                                                                         \
        if (active >> i % 32 & 1) function({in, out, i, int(size_of_grid()), n});                          \
    }
PATTERNS(PATTERN)

/// Indices that turn out to be consecutive, equal or neither.
extern "C" __global__ void look_up(const unsigned* in, unsigned* out, unsigned divisor, unsigned active) {
    const unsigned i = own_index();
    if (active >> i % 32 & 1) out[(i + divisor) % size_of_grid()] = in[i / divisor];
}

extern "C" __global__ void divide(const int* in, int* out) {
    const unsigned i = own_index();
    const int a = in[2 * i], b = in[2 * i + 1];
    out[i] = a / b * 7 + a % b * 5 + unsigned(a) / unsigned(b) * 3 + unsigned(a) % unsigned(b);
}

extern "C" __global__ void take_tickets(unsigned* counter, unsigned* holders, unsigned active) {
    const unsigned i = own_index();
    if (active >> i % 32 & 1) holders[atomicAdd(counter, i % 3 + 1)] = i + 1;
}

extern "C" __global__ void add_reals(float* sum, unsigned active) {
    const unsigned i = own_index();
    if (active >> i % 32 & 1) atomicAdd(sum, i / 4.0F);
}

extern "C" __global__ void local_array(const unsigned* in, unsigned* out, unsigned count) {
    unsigned words[16];
    const unsigned i = own_index();
    for (unsigned k = 0; k < count; ++k) words[k] = in[i] + k;
    for (unsigned k = 0; k < count; ++k) words[(in[i] + k) % count] += words[k];
    out[i] = words[in[i] % count];
}

/// The block's threads pass numbers round a ring, each turn with a barrier. Those from `staying` up leave before, or
/// with `is_split`, the odd warps use barriers of their own. `turns` is read from memory.
template <bool is_split>
__device__ void ring(const unsigned* turns, unsigned* out, unsigned staying) {
    __shared__ unsigned passed[256];
    const unsigned i = own_index(), t = i % (size_of_grid() / gridDim.x);
    if (t >= staying) return;
    unsigned a = i, b = 1, common = 1, other = 2;
    for (unsigned turn = 0; turn < *turns; ++turn) {
        passed[t] = a;
        if (is_split && t / 32 % 2) {
            asm volatile("bar.sync 0; // odd" ::: "memory");
        } else {
            __syncthreads();
        }
        const unsigned next = passed[(t + 1) % staying] + b * common, sum = common + other;
        b = a;
        a = next;
        common = other;
        other = sum;
        b += __syncthreads_count(a & 1);
    }
    out[i] = a ^ b;
}
extern "C" __global__ void ring_together(const unsigned* turns, unsigned* out, unsigned staying) {
    ring<false>(turns, out, staying);
}
extern "C" __global__ void ring_split(const unsigned* turns, unsigned* out, unsigned staying) {
    ring<true>(turns, out, staying);
}

/// A number that is the same in a warp, and comes from one address, may still differ between warps.
extern "C" __global__ void warp_tickets(unsigned* out) {
    __shared__ unsigned next;
    if (threadIdx.x == 0) next = 0;
    __syncthreads();
    const unsigned ticket = __shfl_sync(~0U, threadIdx.x % 32 ? 0 : atomicAdd(&next, 1), 0);
    __syncthreads();
    atomicAdd(&out[ticket], 1);
}

/// Each lane of the upper half waits for its partner in the lower one, and then for two turns both halves vote apart.
extern "C" __global__ void wait_between_votes(volatile unsigned* flags, unsigned* out) {
    const unsigned t = threadIdx.x, half = t % 32 < 16 ? 0xffff : 0xffff0000;
    unsigned votes = 0;
#pragma unroll 1
    for (unsigned turn = 0; turn < 2; ++turn) {
        while (t % 32 >= 20 && flags[t - 16] == 0) {
        }
        votes = votes * 3 + __ballot_sync(half, t % 3 == turn);
    }
    flags[t] = 1;
    __syncthreads();
    out[t] = votes;
}

/// No block goes on until all have started, which needs more threads than the device has cores.
extern "C" __global__ void wait_for_all_blocks(unsigned* started, unsigned* out) {
    if (threadIdx.x == 0) {
        atomicAdd(started, 1);
        while (*static_cast<volatile unsigned*>(started) < gridDim.x) {
        }
    }
    __syncthreads();
    out[own_index()] = *static_cast<volatile unsigned*>(started);
}

__device__ __noinline__ unsigned descend(volatile unsigned* above, unsigned depth) {
    unsigned own = *above + 1;
    return depth ? descend(&own, depth - 1) + (own & 1) : own;
}

extern "C" __global__ void recurse(unsigned* out, unsigned depth) {
    out[threadIdx.x] = descend(out + threadIdx.x, depth);
}

extern "C" __global__ void overrun(unsigned* out, unsigned words) { out[words + threadIdx.x] = 1; }

extern "C" __global__ void mismatched_barriers() {
    if (threadIdx.x < 32) {
        asm volatile("bar.sync 1, 64;");
    } else {
        asm volatile("bar.sync 2, 64;");
    }
}
