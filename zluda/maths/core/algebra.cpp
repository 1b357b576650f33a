#include "zluda/maths/core/algebra.h"

#include "zluda/maths/core/tuned.h"

namespace zluda::maths {
namespace {

/// Below this, a side of a product is too thin for tiles, and a triangle is solved by one thread.
constexpr Index narrow = 16;

void multiply_portably(Work& work, Type computed, Product p) {
    if (p.m >= narrow && p.n >= narrow && p.k >= narrow / 2) {
        const Index tiles = parts_of(p.m, TiledProduct::tile) * parts_of(p.n, TiledProduct::tile);
        return work.launch(computed, tiles * p.batch, TiledProduct{p});
    }
    // Threads go down the columns of the result, and skip what lies outside the band of a.
    if (p.a.is_plain() && (!p.b.is_plain() || (p.m < narrow && p.n > p.m))) p = p.transposed();
    if (p.k >= 4 * narrow && (p.a.column_stride == 1 || p.m < narrow))
        return work.launch(computed, p.m * p.n * p.batch, DeepProduct{p});
    work.launch(computed, parts_of(p.m, NarrowProduct::kernel.threads) * p.n * p.batch, NarrowProduct{p});
}

}  // namespace

Matrix identity() { return {.below = 0, .above = 0, .unit_diagonal = true}; }

Matrix triangle(Matrix matrix, bool is_lower, bool has_unit_diagonal) {
    (is_lower ? matrix.above : matrix.below) = 0;
    matrix.unit_diagonal = has_unit_diagonal;
    return matrix;
}

void multiply(Work& work, Type computed, Product p) {
    if (p.m == 0 || p.n == 0 || p.batch == 0) return;
    if (p.k == 0 || p.alpha.is(0)) return combine(work, computed, {p.m, p.n, p.beta, p.c, 0, {}, p.d, p.batch});
    require(p.a.data && p.b.data && p.d.data && (p.c.data || p.beta.is(0)), "the pointer to a matrix is null");
    if (p.d.row_stride != 1 && p.d.column_stride == 1) p = p.transposed();
    const Backend backend = work.backend();
    if (backend == Backend::cpu && multiply_with_openblas(work, computed, p)) return;
    if (backend == Backend::hip && multiply_with_rocblas(work, computed, p)) return;
    multiply_portably(work, computed, p);
}

void combine(Work& work, Type computed, Combination p) {
    if (p.m == 0 || p.n == 0 || p.batch == 0) return;
    const auto is_there = [](const Matrix& matrix) { return matrix.data || matrix.unit_diagonal; };
    require(p.d.data && (is_there(p.a) || (p.alpha.is(0) && !p.reads_always)) && (is_there(p.b) || p.beta.is(0)),
            "the pointer to a matrix or vector is null");
    if (p.m < narrow ? p.n > p.m : p.d.column_stride == 1 && p.n >= narrow) {
        std::swap(p.m, p.n);
        for (Matrix* matrix : {&p.a, &p.b, &p.d}) *matrix = matrix->transposed();
    }
    work.launch(computed, blocks_for_rows(p.m, p.n * p.batch), p);
}

void copy(Work& work, Index m, Index n, const Matrix& from, const Matrix& to, Index batch) {
    combine(work, from.type == Type::f64 ? Type::f64 : computed_in(to.type), {m, n, 1, from, 0, {}, to, batch});
}

void solve(Work& work, const Substitution& p) {
    if (p.m == 0 || p.n == 0 || p.batch == 0) return;
    require(p.a.data && p.b.data, "the pointer to a matrix or vector is null");
    if (work.backend() == Backend::cpu && solve_with_openblas(work, p)) return;
    if (p.m <= 2 * narrow) return work.launch_threads(p.b.type, p.n * p.batch, p);

    // One half is solved, taken out of the other as far as the band reaches, and then the other is solved.
    const Index half = parts_of(p.m / 2, narrow) * narrow, band = greatest(p.a.below, p.a.above);
    const Substitution top{half, p.n, p.a, p.b, p.batch};
    const Substitution bottom{p.m - half, p.n, p.a.from(half, half), p.b.from(half, 0), p.batch};
    const Index before = least(half, band), after = least(p.m - half, band);
    const auto take_out = [&](Index row, Index rows, Index known, Index count) {
        const Matrix rest = p.b.from(row, 0), block = p.a.from(row, known).simplified(rows, count);
        multiply(work, p.b.type, {rows, p.n, count, -1, block, p.b.from(known, 0), 1, rest, rest, p.batch});
    };
    solve(work, p.is_lower() ? top : bottom);
    p.is_lower() ? take_out(half, after, half - before, before) : take_out(half - before, before, half, after);
    solve(work, p.is_lower() ? bottom : top);
}

void sum_rows(Work& work, Index m, Index n, const Matrix& a, const Matrix& sums, Index batch, Scalar beta) {
    Scratch scratch(work);
    Matrix one = temporary(scratch, a.type, 1, 1);
    copy(work, 1, 1, identity(), one);
    one.row_stride = one.column_stride = one.batch_stride = 0;
    multiply(work, computed_in(a.type), {m, 1, n, 1, a, one, beta, sums, sums, batch});
}

}  // namespace zluda::maths
