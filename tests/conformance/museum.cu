// Kernels whose control flow is hard to translate. museum.cpp says what each must give.
// `out` starts as zeros and `in` as random words.
#include <cassert>
#include <cstdio>

#define KERNEL(name) extern "C" __global__ void name(unsigned* out, [[maybe_unused]] const unsigned* in)

namespace {

constexpr unsigned whole_warp = 0xffffffff;

__device__ unsigned thread() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
__device__ unsigned threads() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ unsigned block() { return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }
__device__ unsigned id() { return block() * threads() + thread(); }
__device__ unsigned lane() { return thread() % 32; }

}  // namespace

extern __shared__ unsigned dynamic_words[];

KERNEL(block_shape) {
    unsigned lane_register;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane_register));
    out[id()] = threadIdx.x | threadIdx.y << 10 | threadIdx.z << 20 | lane_register << 27;
}

KERNEL(partial_warp) {
    const unsigned members = __ballot_sync(whole_warp, 1);
    out[id()] = members + __shfl_sync(members, in[id()], 31 - __clz(members));
}

KERNEL(exit_before_barrier) {
    __shared__ unsigned words[256];
    words[thread()] = 0;
    __syncthreads();
    if (in[id()] % 3 == 0 || thread() / 32 == 1) return;
    words[thread()] = in[id()];
    __syncthreads();
    out[id()] = words[threads() - 1 - thread()] + 1;
}

KERNEL(exit_in_barrier_loop) {
    __shared__ unsigned words[256];
    unsigned value = in[id()];
    for (unsigned half = threads() / 2; half > 0; half /= 2) {
        words[thread()] = value;
        __syncthreads();
        if (thread() >= half) return;
        value += words[thread() + half];
        out[id()] = value;
        __syncthreads();
    }
}

#include "museum_exits.cuh"

KERNEL(count_after_exit) {
    if (thread() >= 70) return;
    out[id()] = __syncthreads_count(in[id()] & 1);
}

static __device__ __noinline__ unsigned mirror(unsigned* words, unsigned value) {
    if (value % 5 == 0) asm volatile("exit;");
    words[thread()] = value;
    __syncthreads();
    return words[threads() - 1 - thread()];
}

KERNEL(barrier_and_exit_in_call) {
    __shared__ unsigned words[256];
    words[thread()] = 0;
    __syncthreads();
    out[id()] = mirror(words, in[id()]) + 1;
}

KERNEL(barrier_in_both_branches) {
    __shared__ unsigned words[256];
    if (in[id()] & 1) {
        words[thread()] = in[id()];
        asm volatile("barrier.sync 0; // odd" ::: "memory");
        out[id()] = words[thread() ^ 33] + 1;
    } else {
        words[thread()] = in[id()];
        asm volatile("barrier.sync 0; // even" ::: "memory");
        out[id()] = words[thread() ^ 1] * 3;
    }
}

KERNEL(producer_and_consumer) {
    __shared__ unsigned words[32];
    unsigned sum = 0;
    for (unsigned round = 0; round < 5; ++round) {
        if (thread() < 32) {
            words[lane()] = in[round * 32 + lane()];
            asm volatile("bar.arrive 1, 96; bar.sync 2, 96;" ::: "memory");
        } else if (thread() < 96) {
            asm volatile("bar.sync 1, 96;" ::: "memory");
            sum = sum * 3 + words[31 - lane()];
            asm volatile("bar.arrive 2, 96;" ::: "memory");
        }
    }
    __syncthreads();
    out[id()] = sum;
}

KERNEL(private_array_across_barrier) {
    unsigned words[16];
    for (unsigned i = 0; i < 16; ++i) words[i] = in[id()] + i;
    for (unsigned round = 0; round < 3; ++round) {
        words[in[id() + round] % 16] *= 3;
        __syncthreads();
    }
    out[id()] = words[in[id()] % 16];
}

KERNEL(shuffle_in_branches) {
    unsigned value = in[id()];
    if (lane() < 8) {
        value = __shfl_xor_sync(0xff, value, 7) + 1;
    } else if (lane() & 1) {
        value = __shfl_sync(0xaaaaaa00, value, 31) * 3;
    }
    out[id()] = value;
}

KERNEL(shuffle_across_branches) {
    unsigned value = in[id()];
    if (value & 1) {
        asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 31, -1; // odd" : "+r"(value));
        value += 1;
    } else {
        asm volatile("shfl.sync.bfly.b32 %0, %0, 2, 31, -1; // even" : "+r"(value));
        value *= 3;
    }
    out[id()] = value;
}

KERNEL(warp_sync_across_branches) {
    __shared__ unsigned words[256];
    if (lane() < 16) {
        words[thread()] = in[id()];
        asm volatile("bar.warp.sync -1; // low" ::: "memory");
        out[id()] = words[thread() + 16] + 1;
    } else {
        words[thread()] = in[id()];
        asm volatile("bar.warp.sync -1; // high" ::: "memory");
        out[id()] = words[thread() - 16] * 3;
    }
}

KERNEL(reconvergence_after_loop) {
    unsigned value = in[id()];
    while (value % 7 != 0) value = value / 2 + in[value % 64] % 2 * (value > 9);
    out[id()] = __shfl_xor_sync(whole_warp, value, 1);
}

KERNEL(ballot_after_exit) {
    if (in[id()] % 4 == 0) return;
    out[id()] = __ballot_sync(whole_warp, 1);
}

KERNEL(aggregated_atomic) {
    if (in[id()] % 3 == 0) return;
    const unsigned members = __activemask(), leader = __ffs(members) - 1;
    unsigned first = 0;
    if (lane() == leader) first = atomicAdd(out, __popc(members));
    out[1 + __shfl_sync(members, first, leader) + __popc(members & ((1U << lane()) - 1))] = 1;
}

KERNEL(spin_lock) {
    while (atomicCAS(out, 0, 1) != 0) {
    }
    __threadfence();
    volatile unsigned* total = out + 1;
    *total = *total + in[id()];
    __threadfence();
    atomicExch(out, 0);
}

KERNEL(shared_ticket_lock) {
    __shared__ unsigned next;
    __shared__ volatile unsigned serving, total;
    if (thread() == 0) next = 0, serving = 0, total = 0;
    __syncthreads();
    const unsigned ticket = atomicAdd(&next, 1);
    while (serving != ticket) __nanosleep(10);
    total = total + in[id()];
    __threadfence_block();
    serving = ticket + 1;
    __syncthreads();
    out[id()] = total;
}

/// In each four threads, one waits for the next one's result.
static __device__ __forceinline__ unsigned hand_down(volatile unsigned (*posts)[2], unsigned round, unsigned value) {
    if (thread() % 4 != 3) {
        while (posts[thread() + 1][0] != round) {
        }
        value = value * 3 + posts[thread() + 1][1];
    }
    posts[thread()][1] = value;
    __threadfence_block();
    posts[thread()][0] = round;
    return value;
}

KERNEL(waits_between_barriers) {
    __shared__ volatile unsigned posts[256][2];
    posts[thread()][0] = 0;
    __syncthreads();
    const unsigned first = hand_down(posts, 1, in[id()]);
    out[id()] = first;
    if (in[id() & ~3] % 3 == 0) return;
    if (block() % 2) {
        __syncthreads();
        out[id()] = hand_down(posts, 2, first + 1) ^ first;
        return;
    }
    const unsigned second = hand_down(posts, 3, first + __syncthreads_count(1));
    __syncthreads();
    atomicAdd(&out[id()], hand_down(posts, 4, second) - second);
}

// The way out starts in a loop, and has a warp operation of its own.
KERNEL(wait_for_thread_that_left) {
    __shared__ volatile unsigned word;
    if (thread() == 0) word = 0;
    __syncthreads();
#pragma unroll 1
    for (unsigned turn = 0; turn < 2 + in[1] % 2; ++turn) {
        if (thread() + 4096 * turn == 4096 + in[0] % 32) {
            word = __shfl_sync(1U << lane(), in[1] | 1, lane());
            return;
        }
    }
    __syncthreads();
    while (word == 0) {
    }
    out[id()] = word;
}

KERNEL(relay_against_lane_order) {
    __shared__ volatile unsigned turn, total;
    if (thread() == 0) turn = threads() - 1, total = 0;
    __syncthreads();
    while (turn != thread()) {
    }
    const unsigned value = total * 3 + in[id()];
    total = value;
    __threadfence_block();
    turn = thread() - 1;
    out[id()] = value;
}

KERNEL(compare_and_swap_loop) {
    unsigned* word = out + thread() % 3;
    unsigned seen = *word, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(word, assumed, assumed * (in[id()] | 1) + (in[id()] | 1) - 1);
    } while (seen != assumed);
}

KERNEL(contended_atomics) {
    __shared__ unsigned bins[8];
    if (thread() < 8) bins[thread()] = 0;
    __syncthreads();
    atomicAdd(bins + in[id()] % 8, 1);
    atomicMax(out + 8, in[id()]);
    atomicAdd(reinterpret_cast<float*>(out + 9), 1.0F);
    atomicInc(out + 10, 99);
    __syncthreads();
    if (thread() < 8) atomicAdd(out + thread(), bins[thread()]);
}

// Each block publishes its sum, then adds up those of its predecessors until it meets a complete prefix.
KERNEL(look_back_scan) {
    constexpr unsigned partial = 1U << 30, complete = 2U << 30, payload = partial - 1;
    volatile unsigned* states = out;
    const unsigned sum = __reduce_add_sync(whole_warp, in[id()] % 1000);
    if (lane() == 0) states[block()] = partial | sum;
    unsigned prefix = 0;
    for (int last = static_cast<int>(block()) - 1;; last -= 32) {
        const int other = last - static_cast<int>(lane());
        unsigned state;
        do {
            state = other >= 0 ? states[other] : complete;
        } while (__any_sync(whole_warp, state == 0));
        const unsigned done = __ballot_sync(whole_warp, state & complete);
        prefix += __reduce_add_sync(whole_warp, !done || lane() < __ffs(done) ? state & payload : 0);
        if (done) break;
    }
    if (lane() == 0) states[block()] = complete | (prefix + sum);
}

KERNEL(last_block_sums) {
    __shared__ bool is_last;
    volatile unsigned* sums = out + 2;
    if (thread() == 0) {
        sums[block()] = in[block()];
        __threadfence();
        is_last = atomicAdd(out, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && thread() < gridDim.x) atomicAdd(out + 1, sums[thread()]);
}

KERNEL(irreducible_loop) {
    unsigned value = in[id()];
    asm("{ .reg .pred p; .reg .u32 n, bit;\n"
        "and.b32 n, %0, 7; and.b32 bit, %0, 8; setp.ne.u32 p, bit, 0; @p bra second;\n"
        "first: mad.lo.u32 %0, %0, 3, 1; setp.eq.u32 p, n, 0; @p bra done; sub.u32 n, n, 1;\n"
        "second: xor.b32 %0, %0, 0x55; setp.eq.u32 p, n, 0; @p bra done; sub.u32 n, n, 1; bra first;\n"
        "done: }"
        : "+r"(value));
    out[id()] = value;
}

KERNEL(nested_breaks) {
    unsigned value = in[id()];
    for (unsigned i = 0; i < 6; ++i) {
        for (unsigned j = 0; j < value % 5; ++j) {
            value = value * 5 + j;
            if (value % 7 == 0) goto done;
            if (value % 3 == 0) break;
            if (value % 11 == 0) return;
        }
        if (value & 4) continue;
        value ^= i;
    }
done:
    out[id()] = value;
}

// Several paths meet, and some bring a value that costs no instruction.
KERNEL(free_values_at_a_join) {
    const auto* pairs = reinterpret_cast<const unsigned long long*>(in);
    unsigned value;
    asm volatile(
        "{ .reg .pred p; .reg .u32 unused;\n"
        "setp.lt.u32 p, %3, 2; @p bra low; setp.eq.u32 p, %3, 2; @p bra two; setp.eq.u32 p, %3, 3; @p bra three;\n"
        "st.volatile.u32 [%4], 4; mov.u32 %0, 7; bra done;\n"
        "low: setp.eq.u32 p, %3, 0; @p bra zero; st.volatile.u32 [%4], 1; mov.b64 {%0, unused}, %1; bra done;\n"
        "zero: ld.volatile.u32 %0, [%4]; bra done;\n"
        "two: red.add.u32 [%4], 2; mov.b64 {%0, unused}, %2; bra done;\n"
        "three: red.or.b32 [%4], 3; cvt.u32.u64 %0, %5;\n"
        "done: }"
        : "=&r"(value)
        : "l"(pairs[id()]), "l"(pairs[id() + 1]), "r"(in[id()] % 5), "l"(out + id()), "l"(pairs[id() + 2])
        : "memory");
    out[id()] = value + ((pairs[id()] ^ pairs[id() + 1] ^ pairs[id() + 2]) >> 32);
}

static __device__ __noinline__ unsigned tree(unsigned depth, unsigned* parent) {
    if (depth < 2) return ++*parent;
    unsigned mine = depth;
    const unsigned left = tree(depth - 1, &mine), right = tree(depth - 2, parent);
    return left * 3 + right + mine;
}

KERNEL(recursion) {
    unsigned root = thread();
    out[id()] = tree(in[id()] % 8, &root);
}

static __device__ __noinline__ unsigned descend(unsigned* words, unsigned depth) {
    if (depth == 0) return thread();
    const unsigned value = descend(words, depth - 1);
    __syncthreads();
    words[thread()] = value;
    __syncthreads();
    return words[(thread() + depth) % threads()] * 3 + value;
}

KERNEL(barrier_in_recursion) {
    __shared__ unsigned words[256];
    out[id()] = descend(words, 2 + in[0] % 2);
}

static __device__ __noinline__ void add_when_locked(unsigned* lock, unsigned value, unsigned depth) {
    if (depth > 0) add_when_locked(lock, value * 3, depth - 1);
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
    volatile unsigned* total = lock + 1;
    *total = *total + value;
    __threadfence();
    atomicExch(lock, 0);
}

KERNEL(lock_in_recursion) { add_when_locked(out, 1, in[id()] % 3); }

// The inner loop goes back to the start of the outer one, so only the shuffle says where the lanes must join.
KERNEL(loops_with_one_header) {
    unsigned value = in[id()];
    asm volatile(
        "{ .reg .pred p; .reg .u32 n, low; mov.u32 n, 3;\n"
        "again: mad.lo.u32 %0, %0, 5, 1; and.b32 low, %0, 3; setp.ne.u32 p, low, 0; @p bra again;\n"
        "shfl.sync.bfly.b32 %0, %0, 1, 31, -1; shr.u32 %0, %0, 2; sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra again; }"
        : "+r"(value));
    out[id()] = value;
}

struct Step {
    __device__ virtual unsigned apply(unsigned value) const { return value + 1; }
};
struct Scale : Step {
    unsigned factor = 3;
    __device__ unsigned apply(unsigned value) const override { return value * factor; }
};
struct Twice : Step {
    const Step* inner = nullptr;
    __device__ unsigned apply(unsigned value) const override { return inner->apply(inner->apply(value)); }
};

KERNEL(virtual_calls) {
    const Step step;
    const Scale scale;
    Twice twice;
    const Step* steps[] = {&step, &scale, &twice};
    twice.inner = steps[in[id()] >> 8 & 1];
    out[id()] = steps[in[id()] % 3]->apply(in[id()]);
}

// Neighbouring lanes have indices that are not neighbours once they wrap.
KERNEL(wrapping_indices) {
    const unsigned far = id() + 0xfffffff0U + out[id()];
    const auto narrow = static_cast<unsigned char>(id() + 250);
    const auto negative = static_cast<signed char>(id() + 100);
    out[id()] = in[narrow] + 3 * (in + 128)[negative] + 5 * in[far < 4096 ? far : 0] + 7 * in[(id() + 13) % 64];
}

KERNEL(same_address_store) {
    if (in[id()] % 64 == 0 || thread() == 5) out[block()] = block() + 1;
}

KERNEL(large_shared) {
    __shared__ unsigned fixed[64];
    unsigned bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    const unsigned count = bytes / 4;
    if (thread() < 64) fixed[thread()] = thread();
    for (unsigned i = thread(); i < count; i += threads()) dynamic_words[i] = i * 7 + block();
    __syncthreads();
    atomicAdd(dynamic_words + count - 1 - thread(), 1);
    __syncthreads();
    const unsigned* volatile generic = dynamic_words;
    out[id()] = generic[count - threads() + thread()] + dynamic_words[in[id()] % (count - threads())] +
                fixed[thread() % 64] + __isShared(generic + count - 1);
}

KERNEL(print_formats) {
    printf("%d %u %x %lld|%5.2f %e|%s %c %%|%-4d|%08llx\n", -5, 4000000000U, 0xbeefU, -(1LL << 40), 3.14159, 1e-3,
           "text", 'c', 7, 0xabcULL);
    printf("no arguments\n");
}

KERNEL(print_divergent) {
    if (id() % 7 == 0) printf("%u:%s\n", id(), id() & 1 ? "odd" : "even");
}

KERNEL(failed_assertion) {
    assert(id() != 37);
    __syncthreads();
}

KERNEL(trapped_while_others_wait) {
    __shared__ volatile unsigned is_set;
    is_set = 0;
    __syncthreads();
    if (id() == 37) __trap();
    while (!is_set) {
    }
}

KERNEL(trapped_before_barrier_and_wait) {
    __shared__ volatile unsigned is_set;
    is_set = 0;
    __syncthreads();
    if (id() == 37) __trap();
    __syncthreads();
    while (!is_set) {
    }
}

KERNEL(deadlock_at_two_barriers) { asm volatile("bar.sync %0, 64;" ::"r"(1 + thread() / 32)); }

KERNEL(deadlock_with_block_barrier) {
    if (thread() < 32) asm volatile("bar.sync 1, 64;");
    __syncthreads();
}

KERNEL(trapped) {
    if (id() == 37) __trap();
    __syncthreads();
}
