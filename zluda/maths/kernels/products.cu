// Matrix products, in three shapes.
#include "zluda/maths/kernels/device.cuh"
#include "zluda/maths/kernels/matrix.h"

namespace zluda::maths {
namespace {

/// The operands of one product of the batch.
template <typename T>
struct Member {
    Member(const Product& p, Index batch)
        : alpha(p.alpha.get<T>()),
          beta(p.beta.get<T>()),
          k(alpha == T(0) ? 0 : p.k),
          a(p.a.member(batch)),
          b(p.b.member(batch)),
          c(p.c.member(batch)),
          d(p.d.member(batch)) {}

    void finish(Index i, Index j, T sum) const {
        T result = alpha * sum;
        if (beta != T(0)) result = result + beta * c.get<T>(i, j);
        d.put(i, j, result);
    }

    /// Of the terms from `start` on, in steps, leaving out those that lie outside the band of a.
    T dot(Index i, Index j, Index start, Index step) const {
        const bool is_mirrored = a.rest != Matrix::Rest::zero;
        const Index centre = i + a.first_row - a.first_column, reach = greatest(a.below, a.above);
        Index first = 0, end = k;
        if (!a.is_plain()) {
            first = greatest<Index>(0, centre - (is_mirrored ? reach : a.below));
            end = least(k, centre + (is_mirrored ? reach : a.above) + 1);
        }
        T sum = 0;
#pragma nounroll
        for (Index l = first + start; l < end; l += step) sum = sum + a.get<T>(i, l) * b.get<T>(l, j);
        return sum;
    }

    const T alpha, beta;
    const Index k;
    const Matrix a, b, c, d;
};

constexpr int tile = TiledProduct::tile, depth = 16, side = 16, share = tile / side;

/// Neighbouring threads read neighbouring elements, whichever way the matrix lies.
template <typename T>
void stage(T (&staged)[depth][tile + 1], const Matrix& matrix, Index first_row, Index rows, Index first, Index k) {
#pragma nounroll
    for (int item = thread(); item < tile * depth; item += side * side) {
        const bool by_rows = matrix.column_stride == 1;
        const int i = by_rows ? item / depth : item % tile, l = by_rows ? item % depth : item / tile;
        staged[l][i] = first_row + i < rows && first + l < k ? matrix.get<T>(first_row + i, first + l) : T(0);
    }
}

template <typename T>
void multiply_tile(const Product& p, Index batch, Index row, Index column) {
    static __shared__ T left[depth][tile + 1], right[depth][tile + 1];
    const Member<T> one(p, batch);
    const int x = thread() % side, y = thread() / side;
    T sums[share][share] = {};
    for (Index first = 0; first < one.k; first += depth) {
        stage(left, one.a, row, p.m, first, one.k);
        stage(right, one.b.transposed(), column, p.n, first, one.k);
        barrier();
#pragma unroll 2
        for (int l = 0; l < depth; ++l) {
#pragma unroll
            for (int item = 0; item < share * share; ++item) {
                T& sum = sums[item / share][item % share];
                sum = sum + left[l][x + item % share * side] * right[l][y + item / share * side];
            }
        }
        barrier();
    }
    // The sums move up a place at each turn, so that they stay in registers while the long store is compiled once.
#pragma nounroll
    for (int item = 0; item < share * share; ++item) {
        const Index i = row + x + item % share * side, j = column + y + item / share * side;
        if (i < p.m && j < p.n && one.d.stores(i, j)) one.finish(i, j, sums[0][0]);
#pragma unroll
        for (int next = 1; next < share * share; ++next)
            sums[(next - 1) / share][(next - 1) % share] = sums[next / share][next % share];
    }
}

template <typename T>
void multiply_tiles(const TiledProduct& p) {
    const Index rows = parts_of(p.m, tile), columns = parts_of(p.n, tile);
    for (Index item = block(); item < rows * columns * p.batch; item += blocks()) {
        Index batch = item;
        const Index row = take_digit(batch, rows) * tile, column = take_digit(batch, columns) * tile;
        if (p.d.from(row, column).stores_any(tile, tile)) multiply_tile<T>(p, batch, row, column);
    }
}

template <typename T>
void multiply_rows(const NarrowProduct& p) {
    const Index parts = parts_of(p.m, p.kernel.threads);
    for (Index item = block(); item < parts * p.n * p.batch; item += blocks()) {
        Index batch = item;
        const Index i = take_digit(batch, parts) * p.kernel.threads + thread(), j = take_digit(batch, p.n);
        const Member<T> one(p, batch);
        if (i < p.m && one.d.stores(i, j)) one.finish(i, j, one.dot(i, j, 0, 1));
    }
}

template <typename T>
void multiply_dots(const DeepProduct& p) {
    for (Index item = block(); item < p.m * p.n * p.batch; item += blocks()) {
        Index batch = item;
        const Index i = take_digit(batch, p.m), j = take_digit(batch, p.n);
        if (!p.d.stores(i, j)) continue;
        const Member<T> one(p, batch);
        const T sum = sum_block<DeepProduct>(one.dot(i, j, thread(), p.kernel.threads));
        if (thread() == 0) one.finish(i, j, sum);
    }
}

}  // namespace

KERNELS_WITH_INTEGERS(multiply_tiles, TiledProduct)
KERNELS_WITH_INTEGERS(multiply_rows, NarrowProduct)
KERNELS_WITH_INTEGERS(multiply_dots, DeepProduct)

}  // namespace zluda::maths

#pragma clang force_cuda_host_device end
