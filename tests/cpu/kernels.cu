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

/// An address grows with the block by a factor from the last turn of a loop, whose other exit skips that factor.
extern "C" __global__ void factor_from_loop(const unsigned* in, unsigned* out) {
    const unsigned t = threadIdx.x;
    unsigned index = 0;
#pragma unroll 1
    for (unsigned turn = 0;; ++turn) {
        // Two tests, since the compiler moves the first to the loop's end.
        if (in[turn + t] % 16 == 0) return;
        if (in[turn + t + 1] % 16 == 0) return;
        index = blockIdx.x * (in[turn] % 64) + t;
        out[own_index()] = index;
        if (in[2 * turn + t] % 4 == 1) break;
    }
    out[own_index()] = in[index];
}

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

/// The counter is the same for all who are still in the loop, but each warp leaves with its own.
extern "C" __global__ void count_before_barrier(const unsigned* in, unsigned* out) {
    unsigned count = 0;
#pragma unroll 1
    while (in[threadIdx.x / 32 + count++] % 4) {
    }
    __syncthreads();
    out[threadIdx.x] = count;
}

/// The first warp alone sets a number that would be the same for all. Unlike a register, memory starts undefined.
extern "C" __global__ void set_by_some(const unsigned* in, unsigned* out, unsigned divisor) {
    asm volatile(".local .u32 quotient;");
    if (threadIdx.x < 32) {
        asm volatile("st.local.u32 [quotient], %0;" ::"r"(1000 / divisor + 1));
        out[threadIdx.x] = in[threadIdx.x];
    } else {
        out[threadIdx.x] = in[threadIdx.x] / divisor;
    }
    __syncthreads();
    unsigned quotient;
    asm volatile("ld.local.u32 %0, [quotient];" : "=r"(quotient));
    if (in[threadIdx.x] == out[threadIdx.x]) out[threadIdx.x] += quotient;
}

/// In odd turns the inner loop's result outlives a barrier. In the others another number takes its place.
extern "C" __global__ void skip_barrier(const unsigned* in, unsigned* out, unsigned turns) {
    asm volatile(R"({
        .reg .u32 value, next, turn, bits;
        .reg .pred p;
        mov.u32 value, %1;
        mov.u32 turn, 0;
    outer:
        add.u32 turn, turn, 1;
        st.u32 [%0], value;
        setp.gt.u32 p, turn, %2;
        @p bra done;
        mov.u32 next, value;
        mov.u32 bits, turn;
    inner:
        mad.lo.u32 next, next, 3, 1;
        shr.u32 bits, bits, 1;
        setp.ne.u32 p, bits, 0;
        @p bra inner;
        and.b32 bits, turn, 1;
        setp.eq.u32 p, bits, 0;
        add.u32 value, next, 5;
        @p bra outer;
        bar.sync 0;
        mov.u32 value, next;
        bra outer;
    done:
    })" ::"l"(out + threadIdx.x),
                 "r"(in[threadIdx.x]), "r"(turns));
}

/// The odd warps are one barrier behind, so they read what the even ones have just written.
extern "C" __global__ void staggered_warps(unsigned* out, unsigned turns) {
    __shared__ unsigned passed[128];
    const unsigned t = threadIdx.x;
    unsigned sum = t;
    passed[t] = 0;
    __syncthreads();
    if (t / 32 % 2) asm volatile("bar.sync 0; // first" ::: "memory");
#pragma unroll 1
    for (unsigned turn = 0; turn < turns; ++turn) {
        passed[t] = sum += passed[t ^ 32];
        __syncthreads();
        __syncthreads();
    }
    if (t / 32 % 2 == 0) asm volatile("bar.sync 0; // last" ::: "memory");
    out[t] = sum;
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

/// Threads take a lock one by one, and meet between the turns. The compiler does not know that `members` are all.
extern "C" __global__ void vote_between_locks(unsigned* lock, volatile unsigned* out, unsigned members,
                                              unsigned turns) {
    const unsigned t = threadIdx.x;
#pragma unroll 1
    for (unsigned turn = 0; turn < turns; ++turn) {
        const unsigned votes = __ballot_sync(members, t % 3 == turn);
        while (atomicCAS(lock, 0, 1) != 0) {
        }
        out[t] = out[t] * 3 + votes;
        atomicExch(lock, 0);
    }
}

/// The device library's routine for this calls another, which the vector path could have replaced.
#define BYTE_PRODUCT(name)                                                                   \
    extern "C" __global__ void name(int2* sums, const int2* factors) {                       \
        asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};" \
            : "+r"(sums[threadIdx.x].x), "+r"(sums[threadIdx.x].y)                           \
            : "r"(factors[threadIdx.x].x), "r"(factors[threadIdx.x].y));                     \
    }
BYTE_PRODUCT(byte_product)
BYTE_PRODUCT(second_byte_product)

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
