// What one thread of a kernel in kernels.cu does. The test runs the same code on the host, one thread after another.
#pragma once

#ifdef __CUDACC__
#define ONE_THREAD __device__ inline void
#else
#define ONE_THREAD inline void
#endif

namespace patterns {

/// Thread `i` of `threads` writes only what no other does. `n` is a small number that the compiler does not know.
struct Job {
    const unsigned* in;
    unsigned* out;
    int i, threads, n;
};

template <typename T, int length>
ONE_THREAD records(const Job& job) {
    const T* in = reinterpret_cast<const T*>(job.in) + job.i * length;
    T fields[length];
    for (int k = 0; k < length; ++k) fields[k] = in[k];
    T* out = reinterpret_cast<T*>(job.out) + job.i * length;
    for (int k = 0; k < length; ++k) out[k] = fields[(k + 1) % length] + k;
}

struct Mixed {
    unsigned long long wide;
    unsigned short half, untouched;
    unsigned char bytes[3], also_untouched;
    unsigned word, last;
};

ONE_THREAD mixed_fields(const Job& job) {
    const Mixed& in = reinterpret_cast<const Mixed*>(job.in)[job.in[job.i] % 64];
    const unsigned long long sum = in.wide + in.half + in.bytes[0] + in.bytes[2] + in.last;
    Mixed& out = reinterpret_cast<Mixed*>(job.out)[job.i];
    out.wide = sum;
    out.half = sum >> 3;
    out.bytes[0] = sum >> 5;
    out.bytes[1] = sum >> 7;
    out.word = sum >> 9;
    out.last = sum >> 11;
}

/// A store between two loads of a record changes the second.
ONE_THREAD aliased_fields(const Job& job) {
    unsigned *own = job.out + job.i * 5, *same = own + job.n % 4;
    own[0] = job.in[job.i];
    own[1] = 1;
    const unsigned before = own[2];
    *same += 7;
    own[4] = before + own[3] + own[1];
}

/// Two threads share each block of 18 bytes.
ONE_THREAD half_aligned_blocks(const Job& job) {
    const unsigned short* block = reinterpret_cast<const unsigned short*>(job.in) + job.i / 2 * 9;
    const unsigned short* own = block + 1 + job.i % 2 * 4;
    job.out[job.i] = block[0] + own[0] * 3U + own[1] * 5U + own[2] * 7U + own[3] * 11U;
}

ONE_THREAD own_row(const Job& job) {
    unsigned sum = 0;
    for (int k = 0; k < job.n; ++k) sum = sum * 3 + job.in[job.i * job.n + k];
    job.out[job.i] = sum;
}

/// The threads of one warp leave the loop at different times.
ONE_THREAD strided_loop(const Job& job) {
    for (int k = job.i; k < job.n * job.threads + 13; k += job.threads) job.out[k] = job.in[k] + job.in[k + 1];
}

ONE_THREAD clamped(const Job& job) {
    const int left = job.i < job.n ? 0 : job.i - job.n, right = job.i + job.n > 100 ? 100 : job.i + job.n;
    job.out[job.i] = job.in[left] * 3 + job.in[right] + reinterpret_cast<const unsigned char*>(job.in)[left] +
                     reinterpret_cast<const unsigned short*>(job.in)[job.in[job.i] % 999];
}

/// The index is regular only in a warp whose threads all took as many turns.
ONE_THREAD index_after_loop(const Job& job) {
    int k = job.i;
    while (job.in[k] % 64 < job.n / 4U) k += 32;
    job.out[job.i] = job.in[k + 5] ^ job.in[k / 2];
}

/// The threads that divide do not have the divisor of the warp's first.
ONE_THREAD divided_index(const Job& job) {
    const unsigned divisor = job.in[job.i] % 2 ? job.n : job.n / 2 - 1;
    if (divisor != 0) job.out[job.i] = job.in[job.i + 1000 / divisor];
}

}  // namespace patterns

#define PATTERNS(X)                             \
    X(bytes_3, (records<unsigned char, 3>))     \
    X(bytes_11, (records<unsigned char, 11>))   \
    X(halves_9, (records<unsigned short, 9>))   \
    X(words_2, (records<unsigned, 2>))          \
    X(words_3, (records<unsigned, 3>))          \
    X(words_7, (records<unsigned, 7>))          \
    X(words_12, (records<unsigned, 12>))        \
    X(wide_3, (records<unsigned long long, 3>)) \
    X(mixed_fields, mixed_fields)               \
    X(aliased_fields, aliased_fields)           \
    X(half_aligned_blocks, half_aligned_blocks) \
    X(own_row, own_row)                         \
    X(strided_loop, strided_loop)               \
    X(clamped, clamped)                         \
    X(divided_index, divided_index)             \
    X(index_after_loop, index_after_loop)
