// The part of museum.cu in which threads exit while others go on to a barrier.
#pragma once

KERNEL(last_write_before_barrier) {
    __shared__ volatile unsigned word;
    if (thread() == 0) word = 0;
    __syncthreads();
    if (thread() == in[0] % 32) {
        word = in[1];
        return;
    }
    __syncthreads();
    out[id()] = word;
}

KERNEL(last_writes_in_barrier_loop) {
    __shared__ volatile unsigned words[2];
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned round = 0; round < 3 + in[0] % 2; ++round) {
        if (thread() == round * 9) {
            words[round % 2] = in[round];
            return;
        }
        __syncthreads();
        sum = sum * 3 + words[round % 2];
    }
    out[id()] = sum;
}

// Both sides end in the same store.
KERNEL(last_write_in_shared_tail) {
    unsigned value = in[id()];
    if (thread() % 8 != in[0] % 8) {
        __syncthreads();
        value = static_cast<volatile unsigned*>(out)[id() / 8 * 8 + in[0] % 8] + 1;
    }
    out[id()] = value;
}

KERNEL(last_writes_through_switch) {
    __shared__ volatile unsigned words[3];
    if (thread() < 3) words[thread()] = 0;
    __syncthreads();
    unsigned own = 0;
    switch ((thread() + in[0] % 7) % 7) {
    case 0:
    case 4: atomicAdd(const_cast<unsigned*>(&words[0]), 1); return;
    case 1: own = in[id()]; break;
    case 2: words[1] = in[1]; return;
    case 5: break;
    default: atomicMax(const_cast<unsigned*>(&words[2]), thread()); return;
    }
    __syncthreads();
    out[id()] = own + words[0] + words[1] + (words[2] << 8);
}

KERNEL(last_write_after_shuffle) {
    __shared__ volatile unsigned words[8];
    if (thread() < 8) words[thread()] = 0;
    __syncthreads();
    if (thread() < 8) {
        words[thread()] = __shfl_xor_sync(0xff, in[id()], 1);
        return;
    }
    __syncthreads();
    out[id()] = words[thread() % 8];
}

// In each round thread 9 * round leaves, by a way that `leave` takes, and that writes in[round].
template <typename Leave>
__device__ void rounds_of_leaving(const unsigned* in, unsigned* out, Leave leave) {
    __shared__ unsigned words[2];
    if (thread() < 2) words[thread()] = 1;
    __syncthreads();
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned round = 0; round < 3 + in[0] % 2; ++round) {
        if (thread() == round * 9 && leave(words[round % 2], round)) return;
        __syncthreads();
        sum = sum * 3 + words[round % 2];
    }
    out[id()] = sum;
}

// The branch that leads out is the same for all who come to it.
KERNEL(last_writes_after_search) {
    rounds_of_leaving(in, out, [&](unsigned& word, unsigned round) {
#pragma unroll 1
        for (unsigned index = 0; index < 8 + in[1] % 2; ++index) {
            if (in[index] != in[round]) continue;
            word = in[index];
            return true;
        }
        return false;
    });
}

KERNEL(last_writes_by_retries) {
    rounds_of_leaving(in, out, [&](unsigned& word, unsigned round) {
        for (unsigned guess = 0, seen; (seen = atomicCAS(&word, guess, in[round])) != guess;) guess = seen;
        return true;
    });
}

KERNEL(last_writes_after_sleep) {
    rounds_of_leaving(in, out, [&](unsigned& word, unsigned round) {
        __nanosleep(10);
        word = in[round];
        return true;
    });
}

// The thread that leaves waits for one that goes on.
KERNEL(last_write_after_wait) {
    __shared__ volatile unsigned sign, word;
    if (thread() == 0) sign = word = 0;
    __syncthreads();
    if (thread() == in[0] % 32) {
        while (sign == 0) {
        }
        word = in[1];
        return;
    }
    sign = 1;
    __syncthreads();
    out[id()] = word;
}

KERNEL(last_write_before_counted_barrier) {
    __shared__ volatile unsigned word;
    if (thread() == 0) word = 0;
    __syncthreads();
    if (thread() == in[0] % 32) {
        word = in[1];
        return;
    }
    asm volatile("bar.sync 1, 128;" ::: "memory");
    out[id()] = word;
}

// Too many for each to have a copy of the end.
KERNEL(last_writes_from_many_exits) {
    __shared__ volatile unsigned words[128];
    words[thread()] = 0;
    __syncthreads();
    unsigned value = in[id()];
    const unsigned chosen = 2 * thread() + in[0] % 2;
#pragma unroll
    for (unsigned step = 0; step < 200; ++step) {
        asm volatile("add.u32 %0, %0, 1;" : "+r"(value));
        if ((chosen ^ (value - in[id()] - 1 - step)) == step) goto end;
    }
    __syncthreads();
    out[id()] = words[thread() - 100];
    return;
end:
#pragma unroll
    for (unsigned step = 0; step < 16; ++step) value = value * value + step;
    words[thread()] = value;
}

KERNEL(barrier_with_and_without_count) {
    __shared__ unsigned words[128];
    words[thread()] = in[id()];
    if (thread() < 64) {
        asm volatile("bar.sync 3, 128;" ::: "memory");
    } else {
        asm volatile("bar.sync 3;" ::: "memory");
    }
    const unsigned other = words[127 - thread()];
    if (thread() >= 70) return;
    __syncthreads();
    out[id()] = other;
}

// The number is 0, which the compiler cannot know.
KERNEL(barrier_with_number_in_register) {
    __shared__ unsigned words[128];
    words[thread()] = in[id()];
    if (thread() < 32) {
        asm volatile("bar.sync %0, %1;" ::"r"(gridDim.z - 1), "r"(threads()) : "memory");
    } else {
        __syncthreads();
    }
    out[id()] = words[127 - thread()];
}

// Where a wave has two warps, one waits at a named barrier while the other is at the block's.
KERNEL(last_writes_of_a_team) {
    __shared__ volatile unsigned words[128];
    if (thread() / 32 % 2 == 0) {
        words[thread()] = in[id()];
        asm volatile("bar.sync 1, 64;" ::: "memory");
        words[thread() + 32] = words[thread() ^ 64];
        return;
    }
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned round = 0; round < 2 + in[0] % 2; ++round) {
        __syncthreads();
        sum += words[thread()];
    }
    out[id()] = sum;
}

KERNEL(last_write_after_arrival) {
    __shared__ volatile unsigned words[32];
    if (thread() < 32) words[thread()] = 0;
    asm volatile("bar.sync 1, 128;" ::: "memory");
    if (thread() < 32) {
        asm volatile("bar.arrive 2, 32;" ::: "memory");
        words[thread()] = __shfl_xor_sync(whole_warp, in[id()], 1);
        return;
    }
    __syncthreads();
    out[id()] = words[lane()];
}

KERNEL(counted_barrier_after_exit) {
    __shared__ unsigned words[128];
    if (thread() >= 70) return;
    words[thread()] = in[id()];
    asm volatile("bar.sync 1, 128;" ::: "memory");
    out[id()] = words[69 - thread()];
}

// No barrier is passed, so lanes may leave the loop on different turns and still meet after it.
KERNEL(shuffle_after_loop_with_idle_barrier) {
    unsigned sum = 0, turn = 0;
#pragma unroll 1
    do {
        if (gridDim.z > 9) __syncthreads();
        sum += in[turn];
    } while (turn++ < thread() % 4);
    out[id()] = __shfl_xor_sync(~0U, sum, 1);
}
