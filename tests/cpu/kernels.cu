// Address patterns that take different routes through the vectoriser.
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

extern "C" __global__ void local_array(const unsigned* in, unsigned* out, unsigned count) {
    unsigned words[16];
    const unsigned i = own_index();
    for (unsigned k = 0; k < count; ++k) words[k] = in[i] + k;
    for (unsigned k = 0; k < count; ++k) words[(in[i] + k) % count] += words[k];
    out[i] = words[in[i] % count];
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
