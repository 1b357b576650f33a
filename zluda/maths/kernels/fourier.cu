// Fourier transforms.
#include "zluda/maths/kernels/device.cuh"
#include "zluda/maths/kernels/fourier.h"

namespace zluda::maths {
namespace {

/// exp(2 pi i part / whole). Whole quarter turns are taken off in integers, so nothing is lost however long it is.
template <typename R>
Complex<R> unit_root(unsigned part, unsigned whole) {
    const auto quarters = static_cast<unsigned>(R(4) * R(part) / R(whole) + R(0.5));
    const R angle = R(static_cast<int>(4 * part - quarters * whole)) / R(whole) * R(1.5707963267948966);
    R cosine = 1, sine = 1;
#pragma unroll
    for (int power = sizeof(R) == sizeof(float) ? 10 : 18; power > 0; power -= 2) {
        cosine = 1 - cosine * (angle * angle) * R(1.0 / (power * (power - 1)));
        sine = 1 - sine * (angle * angle) * R(1.0 / (power * (power + 1)));
    }
    const Complex<R> turned = quarters & 1 ? Complex<R>(-sine * angle, cosine) : Complex<R>(cosine, sine * angle);
    return quarters & 2 ? -turned : turned;
}

/// With a positive exponent. All roots are constants once the loops are unrolled.
template <typename R, int n>
void transform_few(Complex<R> (&x)[n]) {
    using T = Complex<R>;
    if constexpr (n % 2 == 0) {
        T even[n / 2], odd[n / 2];
#pragma unroll
        for (int i = 0; i < n / 2; ++i) even[i] = x[2 * i], odd[i] = x[2 * i + 1];
        transform_few(even), transform_few(odd);
#pragma unroll
        for (int k = 0; k < n / 2; ++k) {
            const T turned = k == 0 ? odd[k] : 4 * k == n ? T(-odd[k].im, odd[k].re) : odd[k] * unit_root<R>(k, n);
            x[k] = even[k] + turned, x[k + n / 2] = even[k] - turned;
        }
    } else {
        T sums[n];
#pragma unroll
        for (int k = 0; k < n; ++k) {
            sums[k] = x[0];
#pragma unroll
            for (int i = 1; i < n; ++i) sums[k] = sums[k] + (k == 0 ? x[i] : x[i] * unit_root<R>(i * k % n, n));
        }
#pragma unroll
        for (int k = 0; k < n; ++k) x[k] = sums[k];
    }
}

template <typename R, int radix>
void butterflies_of(const Butterflies& p) {
    using T = Complex<R>;
    const Index span = p.span.value, stride = p.stride.value;
    const auto mirrored = [&](T value) { return T(value.re, value.im * R(p.sign)); };
    for_segments(p.count, 1, [&](Index, Index first, Index end) {
        for_threads<Butterflies>(first, end, [&](Index item) {
            int row = static_cast<int>(item);
            const int place = p.span.take_digit(row);
            int turn = place;
            const int inner = p.stride.take_digit(turn);
            T x[radix];
#pragma unroll
            for (int i = 0; i < radix; ++i)
                x[i] = mirrored(element<T>(p.from, (Index{row} * radix + i) * span + place));
            transform_few(x);
            const T root = unit_root<R>(place - inner, p.span.value * radix);
            T twiddles[radix] = {1, root};
#pragma unroll
            for (int k = 0; k < radix; ++k) {
                if (k > 1) twiddles[k] = twiddles[k / 2] * twiddles[k - k / 2];
                element<T>(p.to, (row * span + place - inner) * radix + k * stride + inner) =
                    mirrored(k ? x[k] * twiddles[k] : x[k]);
            }
        });
    });
}

template <typename R>
void butterflies(const Butterflies& p) {
    switch (p.radix) {
    case 2: return butterflies_of<R, 2>(p);
    case 3: return butterflies_of<R, 3>(p);
    case 4: return butterflies_of<R, 4>(p);
    case 5: return butterflies_of<R, 5>(p);
    case 7: return butterflies_of<R, 7>(p);
    default: return butterflies_of<R, 8>(p);
    }
}

template <typename R>
void chirp(const Chirping& p) {
    using T = Complex<R>;
    for_grid<Chirping>(p.count, [&](Index item) {
        int row = static_cast<int>(item);
        const int inner = p.inner.take_digit(row), at = p.written_length.take_digit(row);
        T& result = element<T>(p.to, item);
        if (p.step == Chirping::apply_filter) return void(result = result * element<T>(p.from, at));
        const Index i = p.step == Chirping::make_filter ? least(at, p.padded_length - at) : at;
        if (i >= p.length) return void(result = 0);
        T factor = unit_root<R>(i * i % (2 * p.length), 2 * p.length);
        factor.im *= R(p.sign);
        const Index read =
            (Index{row} * (p.step == Chirping::pad ? p.length : p.padded_length) + at) * p.inner.value + inner;
        result = p.step == Chirping::make_filter ? conjugate(factor) * T(1 / R(p.padded_length))
                                                 : element<T>(p.from, read) * factor;
    });
}

template <typename R>
void repack(const Repacking& p) {
    using T = Complex<R>;
    for_grid<Repacking>(p.count, [&](Index item) {
        int member = static_cast<int>(item), at[3];
#pragma unroll
        for (int i = 2; i >= 0; --i) at[i] = p.walked[i].take_digit(member);
        T& packed = element<T>(p.packed, ((member * p.size[0] + at[0]) * p.size[1] + at[1]) * p.size[2] + at[2]);
        const bool is_mirrored = at[2] >= p.kept;
        Index position = member * p.distance;
#pragma unroll
        for (int i = 0; i < 3; ++i) position += (is_mirrored && at[i] ? p.size[i] - at[i] : at[i]) * p.stride[i];
        if (p.is_complex) position *= 2;
        if (p.is_inward) {
            const R imaginary = p.is_complex ? load<R>(p.outer, position + 1, p.type) : 0;
            packed = {load<R>(p.outer, position, p.type), is_mirrored ? -imaginary : imaginary};
        } else {
            store(p.outer, position, p.type, packed.re);
            if (p.is_complex) store(p.outer, position + 1, p.type, packed.im);
        }
    });
}

}  // namespace

REAL_KERNELS(butterflies, Butterflies)
REAL_KERNELS(chirp, Chirping)
REAL_KERNELS(repack, Repacking)

}  // namespace zluda::maths

#pragma clang force_cuda_host_device end
