// Triangular systems, and the factorisation of many small matrices.
#include "zluda/maths/kernels/device.cuh"
#include "zluda/maths/kernels/matrix.h"

namespace zluda::maths {
namespace {

/// A plain matrix of T itself, which is all that the factorisations take.
template <typename T>
struct Dense {
    Dense(const Matrix& batch, Index which) : Dense(batch.member(which)) {}
    explicit Dense(const Matrix& one)
        : data(one.start()), row_stride(one.row_stride), column_stride(one.column_stride) {}
    T& operator()(Index i, Index j) const { return element<T>(data, i * row_stride + j * column_stride); }

    Address data;
    Index row_stride, column_stride;
};

template <typename T>
void substitute(const Substitution& p) {
    for_grid<Substitution>(p.n * p.batch, [&](Index batch) {
        const Index j = take_digit(batch, p.n);
        const Matrix a = p.a.member(batch);
        const Dense<T> b(p.b, batch);
        for (Index step = 0; step < p.m; ++step) {
            const Index i = p.is_lower() ? step : p.m - 1 - step;
            T rest = b(i, j);
#pragma nounroll
            for (Index l = p.is_lower() ? 0 : i + 1; l < (p.is_lower() ? i : p.m); ++l)
                rest = rest - a.get<T>(i, l) * b(l, j);
            b(i, j) = rest / a.get<T>(i, i);
        }
    });
}

template <typename T>
Index find_pivot(const Dense<T>& a, Index n, Index j) {
    struct Candidate {
        Real<T> size;
        int row;
    };
    const auto better = [](Candidate x, Candidate y) {
        return y.size > x.size || (y.size == x.size && y.row < x.row) ? y : x;
    };
    Candidate best{-1, static_cast<int>(j)};
    for_threads<Elimination>(j, n, [&](Index i) { best = better(best, {taxicab(a(i, j)), static_cast<int>(i)}); });
    return reduce_block<Elimination>(best, better).row;
}

template <typename T>
void eliminate(const Elimination& p) {
    for (Index batch = block(); batch < p.batch; batch += blocks()) {
        const Dense<T> a(p.a, batch);
        int first_zero = 0;
        for (Index j = 0; j < p.n; ++j) {
            if (p.pivots) {
                const Index row = find_pivot(a, p.n, j);
                if (thread() == 0) element<int>(p.pivots, batch * p.n + j) = static_cast<int>(row + 1);
                for_threads<Elimination>(0, p.n, [&](Index l) {
                    const T kept = a(j, l);
                    a(j, l) = a(row, l), a(row, l) = kept;
                });
                barrier();
            }
            const T pivot = a(j, j);
            if (pivot == T(0) && !first_zero) first_zero = static_cast<int>(j + 1);
            for_threads<Elimination>(j + 1, p.n, [&](Index i) {
                const T factor = a(i, j) = pivot == T(0) ? a(i, j) : a(i, j) / pivot;
#pragma nounroll
                for (Index l = j + 1; l < p.n; ++l) a(i, l) = a(i, l) - factor * a(j, l);
            });
            barrier();
        }
        if (thread() == 0 && p.info) element<int>(p.info, batch) = first_zero;
    }
}

template <typename T>
void pivot(const Pivoting& p) {
    for_grid<Pivoting>(p.n * p.batch, [&](Index batch) {
        const Index j = take_digit(batch, p.n);
        const Dense<T> b(p.b, batch);
#pragma nounroll
        for (Index step = 0; step < p.m; ++step) {
            const Index i = p.backwards ? p.m - 1 - step : step, row = element<int>(p.pivots, batch * p.m + i) - 1;
            const T kept = b(i, j);
            b(i, j) = b(row, j), b(row, j) = kept;
        }
    });
}

/// Turns column j into a reflector, as LAPACK's larfg does, and returns its tau.
template <typename T>
T make_reflector(const Dense<T>& a, Index m, Index j) {
    using R = Real<T>;
    R below = 0;
    for_threads<Reflection>(j + 1, m, [&](Index i) { below = hypotenuse(below, magnitude(a(i, j))); });
    const T head = a(j, j);
    below = reduce_block<Reflection>(below, [](R x, R y) { return hypotenuse(x, y); });
    const bool is_done = below == 0 && imaginary_part(head) == 0;
    const R length = hypotenuse(magnitude(head), below);
    const T diagonal = __builtin_signbit(real_part(head)) ? length : -length;
    if (!is_done)
        for_threads<Reflection>(j, m, [&](Index i) { a(i, j) = i == j ? diagonal : a(i, j) / (head - diagonal); });
    barrier();
    return is_done ? T(0) : (diagonal - head) / diagonal;
}

template <typename T>
void reflect(const Reflection& p) {
    for (Index batch = block(); batch < p.batch; batch += blocks()) {
        const Dense<T> a(p.a, batch), b(p.b, batch);
        for (Index j = 0; j < least(p.m, p.n); ++j) {
            const T tau = make_reflector(a, p.m, j);
            if (thread() == 0 && p.tau.data) Dense<T>(p.tau, batch)(j, 0) = tau;
            for_threads<Reflection>(j + 1, p.n + p.extra, [&](Index l) {
                T* column = l < p.n ? &a(0, l) : &b(0, l - p.n);
                T sum = column[j];
#pragma nounroll
                for (Index i = j + 1; i < p.m; ++i) sum = sum + conjugate(a(i, j)) * column[i];
                sum = sum * conjugate(tau);
                column[j] = column[j] - sum;
#pragma nounroll
                for (Index i = j + 1; i < p.m; ++i) column[i] = column[i] - a(i, j) * sum;
            });
            barrier();
        }
    }
}

template <typename T>
void find_zero_pivot(const SingularityCheck& p) {
    for_grid<SingularityCheck>(p.batch, [&](Index batch) {
        const Dense<T> a(p.a, batch);
        int found = 0;
#pragma nounroll
        for (Index i = p.n; i > 0; --i) found = a(i - 1, i - 1) == T(0) ? static_cast<int>(i) : found;
        element<int>(p.info, batch) = found;
    });
}

}  // namespace

KERNELS(substitute, Substitution)
KERNELS(eliminate, Elimination)
KERNELS(pivot, Pivoting)
KERNELS(reflect, Reflection)
KERNELS(find_zero_pivot, SingularityCheck)

}  // namespace zluda::maths

#pragma clang force_cuda_host_device end
