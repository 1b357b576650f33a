// What all kernels share. They are compiled without NVIDIA's headers or its maths library.
#pragma once

#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))

// From here on, every function is also the device's.
#pragma clang force_cuda_host_device begin

#include "zluda/maths/kernels/element.h"

namespace zluda::maths {

inline int thread() { return __nvvm_read_ptx_sreg_tid_x(); }
inline Index block() { return __nvvm_read_ptx_sreg_ctaid_x(); }
inline Index blocks() { return __nvvm_read_ptx_sreg_nctaid_x(); }
inline void barrier() { __syncthreads(); }

/// Takes the lowest digit off `rest`. Narrow division is much the faster on every device.
inline Index take_digit(Index& rest, Index base) {
    const Index quotient =
        (rest | base) >> 32 ? rest / base : static_cast<unsigned>(rest) / static_cast<unsigned>(base);
    const Index digit = rest - quotient * base;
    rest = quotient;
    return digit;
}

/// Calls body(row, first, end) for this block's segments. See blocks_for_rows.
template <typename Body>
void for_segments(Index length, Index rows, Body body) {
    const Index segments = parts_of(length, segment);
    for (Index item = block(); item < segments * rows; item += blocks()) {
        Index row = item;
        const Index first = take_digit(row, segments) * segment;
        body(row, first, least(first + segment, length));
    }
}

/// Shares a range out among the threads of a block of kernel P.
template <typename P, typename Body>
void for_threads(Index first, Index end, Body body) {
#pragma nounroll
    for (Index base = first; base < end; base += P::kernel.threads) {
        if (base + thread() < end) body(base + thread());
    }
}

/// Calls body(i) for i below `count`, in a grid with about a thread for each.
template <typename P, typename Body>
void for_grid(Index count, Body body) {
    for (Index base = block() * P::kernel.threads; base < count; base += blocks() * P::kernel.threads) {
        if (base + thread() < count) body(base + thread());
    }
}

/// Every thread of the block calls it, and gets the result. The order is fixed, so results repeat.
template <typename P, typename T, typename Merge>
T reduce_block(T value, Merge merge) {
    static __shared__ T values[P::kernel.threads];
    barrier();
    values[thread()] = value;
#pragma nounroll
    for (int half = P::kernel.threads / 2; half > 0; half /= 2) {
        barrier();
        if (thread() < half) values[thread()] = merge(values[thread()], values[thread() + half]);
    }
    barrier();
    return values[0];
}

template <typename P, typename T>
T sum_block(T value) {
    return reduce_block<P>(value, [](T a, T b) { return a + b; });
}

inline float exponential(float x) {
    // The product's rounding error would grow with x, so the exponent's whole part is taken off first.
    const float whole = __builtin_rintf(least(greatest(x, -104.F), 89.F) * 1.442695041F);
    const float rest = __builtin_fmaf(whole, -1.42860677e-6F, __builtin_fmaf(whole, -0.693145752F, x));
    return x < -104 ? 0 : __nvvm_ex2_approx_f(rest * 1.442695041F) * __nvvm_ex2_approx_f(whole - 1) * 2;
}

inline double exponential(double x) {
    if (!(x > -708)) return is_nan(x) ? x : 0;
    if (x > 709.78) return __builtin_inf();
    const double whole = __builtin_rint(x * 1.4426950408889634);
    const double rest = __builtin_fma(whole, -1.9082149292705877e-10, __builtin_fma(whole, -0.6931471803691238, x));
    double sum = 1;
#pragma unroll
    for (int term = 14; term > 0; --term) sum = 1 + sum * rest * (1.0 / term);
    return sum * __builtin_bit_cast(double, static_cast<Index>(static_cast<int>(whole) + 1022) << 52) * 2;
}

inline float logarithm(float x) { return __nvvm_lg2_approx_f(x) * 0.693147181F; }

inline double logarithm(double x) {
    if (!(x > 0) || is_nan(x * 0)) return logarithm(static_cast<float>(x));
    const auto bits = __builtin_bit_cast(Index, x);
    const int exponent = static_cast<int>((bits - 0x3fe6a09e667f3bcd) >> 52);
    const double mantissa = __builtin_bit_cast(double, bits - (static_cast<Index>(exponent) << 52));
    const double ratio = (mantissa - 1) / (mantissa + 1);
    double sum = 0;
#pragma unroll
    for (int term = 23; term > 0; term -= 2) sum = 1.0 / term + sum * ratio * ratio;
    return 2 * ratio * sum + exponent * 0.6931471805599453;
}

template <typename R>
R sigmoid(R x) {
    return 1 / (1 + exponential(-x));
}

template <typename R>
R hyperbolic_tangent(R x) {
    const R square = x * x;
    if (square < R(sizeof(R) == sizeof(float) ? 1e-2 : 1e-4))
        return x * (1 + square * (R(-1.0 / 3) + square * (R(2.0 / 15) + square * R(-17.0 / 315))));
    return 1 - 2 / (exponential(2 * x) + 1);
}

/// GELU in its tanh form, and its derivative.
template <typename R>
R gelu(R x) {
    return x * sigmoid(R(1.5957691216057308) * (x + R(0.044715) * x * x * x));
}

template <typename R>
R gelu_slope(R x) {
    const R s = sigmoid(R(1.5957691216057308) * (x + R(0.044715) * x * x * x));
    return s + x * s * (1 - s) * R(1.5957691216057308) * (1 + R(3 * 0.044715) * x * x);
}

}  // namespace zluda::maths

#define KERNEL_FOR(name, Arguments, suffix, T)                                                            \
    extern "C" __global__ __attribute__((launch_bounds(Arguments::kernel.threads))) void name##_##suffix( \
        const Arguments p) {                                                                              \
        name<T>(p);                                                                                       \
    }
#define REAL_KERNELS(name, Arguments) KERNEL_FOR(name, Arguments, f32, float) KERNEL_FOR(name, Arguments, f64, double)
#define KERNELS(name, Arguments)                     \
    REAL_KERNELS(name, Arguments)                    \
    KERNEL_FOR(name, Arguments, c32, Complex<float>) \
    KERNEL_FOR(name, Arguments, c64, Complex<double>)
#define KERNELS_WITH_INTEGERS(name, Arguments) KERNELS(name, Arguments) KERNEL_FOR(name, Arguments, i32, int)
