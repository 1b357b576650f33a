// Functions in plain C++, which clang compiles once for the GPU (in reference_kernels.hip) and once for the host.
// Nothing of our own lowering touches them, so they test the interpreter alone.
#pragma once

namespace reference {

using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

constexpr float f32(u64 bits) { return __builtin_bit_cast(float, static_cast<u32>(bits)); }
constexpr double f64(u64 bits) { return __builtin_bit_cast(double, bits); }
constexpr _Float16 f16(u64 bits) { return __builtin_bit_cast(_Float16, static_cast<unsigned short>(bits)); }
// The bits of a NaN differ between machines.
constexpr u64 bits(float value) { return __builtin_isnan(value) ? 1 : __builtin_bit_cast(u32, value); }
constexpr u64 bits(double value) { return __builtin_isnan(value) ? 1 : __builtin_bit_cast(u64, value); }
constexpr u64 bits(_Float16 value) { return bits(static_cast<float>(value)); }

[[gnu::noinline]] constexpr u64 tree(u32 depth, u64* total) {
    if (depth < 2) return ++*total;
    u64 mine = depth;
    const u64 left = tree(depth - 1, &mine);
    return left * 3 + tree(depth - 2, total) + mine;
}

constexpr u64 collatz(u32 value) {
    u64 steps = 0;
    for (; value > 1 && steps < 40; ++steps) value = value % 2 ? 3 * value + 1 : value / 2;
    return steps + value;
}

constexpr u64 private_array(u64 a, u64 b) {
    short table[80] = {};
    for (u32 i = 0; i < 9; ++i) table[(a >> i) % 80] = static_cast<short>(b >> i);
    return table[a % 80] + table[b % 80];
}

constexpr u64 small_array(u64 a, u64 b) {
    u32 table[24] = {};
    for (u32 i = 0; i < 3; ++i) table[(a >> i) % 24] = static_cast<u32>(b >> i);
    return table[a % 24] + table[b % 24];
}

// X(name, the result for the words a and b)
#define REFERENCE_FUNCTIONS(X)                                                                    \
    X(add_and_multiply, a* b + (a - b))                                                           \
    X(divide_32, u32(a) / (u32(b) | 1) + int(a) % (int(b >> 33) | 1))                             \
    X(divide_64, a / (b | 1) + i64(a) % i64(b >> 20 | 1))                                         \
    X(shifts, (a << b % 64) ^ (i64(a) >> b % 61) ^ (u32(a) >> b % 32) ^ (a >> 9 & 0x7ff))         \
    X(count_bits, __builtin_popcountll(a) + 64 * __builtin_clzll(b | 1) + __builtin_bswap64(a))   \
    X(narrow, short(short(a) * short(b)) + (static_cast<signed char>(a) >> 2) + (a >> 16 & 255))  \
    X(compare, (a < b) + 2 * (int(a) < int(b)) + 4 * (f32(a) >= f32(b)) + 8 * !(f64(a) < f64(b))) \
    X(add_f32, bits(f32(a) + f32(b)))                                                             \
    X(fma_f32, bits(__builtin_fmaf(f32(a), f32(b), -f32(a >> 32))))                               \
    X(divide_f32, bits(f32(a) / f32(b)))                                                          \
    X(root_f32, bits(__builtin_sqrtf(f32(a))))                                                    \
    X(fma_f64, bits(__builtin_fma(f64(a), f64(b), __builtin_fabs(f64(a)))))                       \
    X(divide_f64, bits(f64(a) / f64(b)))                                                          \
    X(root_f64, bits(__builtin_sqrt(f64(a))))                                                     \
    X(round, bits(__builtin_floorf(f32(a))) + bits(__builtin_rint(f64(b))))                       \
    X(convert, bits(float(a)) + bits(double(i64(b))) + bits(float(f64(a))) + u64(float(u32(b))))  \
    X(halves, bits(_Float16(f16(a) * f16(b))) + 3 * bits(_Float16(f32(a))))                       \
    X(divergent_loop, collatz(u32(a) % 1000 + u32(b) % 2))                                        \
    X(scratch, private_array(a, b))                                                               \
    X(indexed_registers, small_array(a, b))                                                       \
    X(recursion, tree(a % 7, &b))

#define X(name, result) \
    [[gnu::always_inline]] inline HOST_OR_DEVICE u64 name(u64 a, [[maybe_unused]] u64 b) { return result; }
#ifdef __HIP__
#define HOST_OR_DEVICE __attribute__((device))
#else
#define HOST_OR_DEVICE
#endif
REFERENCE_FUNCTIONS(X)
#undef X

}  // namespace reference
