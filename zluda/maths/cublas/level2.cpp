// A matrix and vectors: products and systems with one column.
#include "generated/cublas_api.h"

namespace zluda::maths {
namespace {

using Fill = cublasFillMode_t;
using Operation = cublasOperation_t;
using Diagonal = cublasDiagType_t;

Matrix column(const void* data, Type type, Index n, Index increment) {
    require(increment != 0, "an increment is zero");
    return vector(data, type, n, increment);
}

/// Each column is shifted so that the diagonals lie in rows.
Matrix banded(const void* data, Type type, Index m, Index n, Index below, Index above, Index leading) {
    require(m >= 0 && below >= 0 && above >= 0, "a size is negative");
    Matrix band = matrix(data, type, below + above + 1, n, leading);
    band.column_stride = leading - 1, band.offset = above, band.below = below, band.above = above;
    return band;
}

Matrix half_banded(const void* data, Type type, Fill fill, Index n, Index k, Index leading) {
    return banded(data, type, n, n, is_lower(fill) ? k : 0, is_lower(fill) ? 0 : k, leading);
}

void apply(Form f, cublasHandle_t handle, Index m, Index n, const void* alpha, const Matrix& a, const Matrix& x,
           const void* beta, const Matrix& y, Index batch = 1) {
    Routine work(handle);
    require(batch >= 0, "the batch count is negative");
    if (m == 0 || n == 0) return;
    const Type computed = computed_in(f.type);
    multiply(work, computed, {m, 1, n, work.scalar(alpha, computed), a, x, work.scalar(beta, computed), y, y, batch});
}

/// The operands of gemv and its kin, whose m and n are those of the stored matrix.
struct General {
    General(Form f, Operation operation, Index m, Index n, const Matrix& stored, const void* x_data, Index incx,
            const void* y_data, Index incy)
        : rows(operation == CUBLAS_OP_N ? m : n),
          columns(m + n - rows),
          a(operated(stored, operation)),
          x(column(x_data, f.type, columns, incx)),
          y(column(y_data, f.result, rows, incy)) {}

    Index rows, columns;
    Matrix a, x, y;
};

void apply_mirrored(Form f, cublasHandle_t handle, Fill fill, Index n, const void* alpha, const Matrix& a,
                    const void* x, Index incx, const void* beta, void* y, Index incy) {
    apply(f, handle, n, n, alpha, mirrored(a, fill, f.conjugates), column(x, f.type, n, incx), beta,
          column(y, f.type, n, incy));
}

void apply_triangle(cublasHandle_t handle, bool solves, Fill fill, Operation operation, Diagonal diagonal, Index n,
                    const Matrix& stored, void* x_data, Index incx) {
    Routine work(handle);
    const Matrix a = operated(triangle(stored, is_lower(fill), is_unit(diagonal)), operation);
    const Matrix x = column(x_data, a.type, n, incx);
    if (solves) return solve(work, {n, 1, a, x});
    Scratch scratch(work);
    const Matrix before = temporary(scratch, a.type, n, 1);
    copy(work, n, 1, x, before);
    multiply(work, a.type, {n, 1, n, 1, a, before, 0, x, x});
}

void update(Form f, cublasHandle_t handle, Fill fill, Index n, const void* alpha, const void* x, Index incx,
            const void* y, Index incy, const Matrix& a, bool is_rank_2) {
    Routine work(handle);
    const Scalar factor = work.scalar(alpha, f.conjugates && !is_rank_2 ? real_type(f.type) : f.type);
    update_triangle(work, f, n, 1, factor, column(x, f.type, n, incx), column(y, f.type, n, incy), 1,
                    mirrored(a, fill, f.conjugates), is_rank_2);
}

}  // namespace

namespace api {

void gemv(Form f, cublasHandle_t handle, Operation operation, Index m, Index n, const void* alpha, const void* a,
          Index lda, const void* x, Index incx, const void* beta, void* y, Index incy) {
    gemv_strided(f, handle, operation, m, n, alpha, a, lda, 0, x, incx, 0, beta, y, incy, 0, 1);
}

void gemv_strided(Form f, cublasHandle_t handle, Operation operation, Index m, Index n, const void* alpha,
                  const void* a, Index lda, Index a_stride, const void* x, Index incx, Index x_stride, const void* beta,
                  void* y, Index incy, Index y_stride, Index batch) {
    const General g(f, operation, m, n, matrix(a, f.type, m, n, lda), x, incx, y, incy);
    apply(f, handle, g.rows, g.columns, alpha, by_stride(g.a, a_stride), by_stride(g.x, x_stride), beta,
          by_stride(g.y, y_stride), batch);
}

void gemv_batched(Form f, cublasHandle_t handle, Operation operation, Index m, Index n, const void* alpha,
                  const void* a, Index lda, const void* x, Index incx, const void* beta, const void* y, Index incy,
                  Index batch) {
    const General g(f, operation, m, n, matrix(a, f.type, m, n, lda), x, incx, y, incy);
    apply(f, handle, g.rows, g.columns, alpha, by_pointers(g.a), by_pointers(g.x), beta, by_pointers(g.y), batch);
}

void gbmv(Form f, cublasHandle_t handle, Operation operation, Index m, Index n, Index below, Index above,
          const void* alpha, const void* a, Index lda, const void* x, Index incx, const void* beta, void* y,
          Index incy) {
    const General g(f, operation, m, n, banded(a, f.type, m, n, below, above, lda), x, incx, y, incy);
    apply(f, handle, g.rows, g.columns, alpha, g.a, g.x, beta, g.y);
}

void symv(Form f, cublasHandle_t handle, Fill fill, Index n, const void* alpha, const void* a, Index lda, const void* x,
          Index incx, const void* beta, void* y, Index incy) {
    apply_mirrored(f, handle, fill, n, alpha, matrix(a, f.type, n, n, lda), x, incx, beta, y, incy);
}
void sbmv(Form f, cublasHandle_t handle, Fill fill, Index n, Index k, const void* alpha, const void* a, Index lda,
          const void* x, Index incx, const void* beta, void* y, Index incy) {
    apply_mirrored(f, handle, fill, n, alpha, half_banded(a, f.type, fill, n, k, lda), x, incx, beta, y, incy);
}
void spmv(Form f, cublasHandle_t handle, Fill fill, Index n, const void* alpha, const void* a, const void* x,
          Index incx, const void* beta, void* y, Index incy) {
    apply_mirrored(f, handle, fill, n, alpha, packed(a, f.type, fill, n), x, incx, beta, y, incy);
}

void trmv(Form f, cublasHandle_t handle, Fill fill, Operation operation, Diagonal diagonal, Index n, const void* a,
          Index lda, void* x, Index incx) {
    apply_triangle(handle, false, fill, operation, diagonal, n, matrix(a, f.type, n, n, lda), x, incx);
}
void trsv(Form f, cublasHandle_t handle, Fill fill, Operation operation, Diagonal diagonal, Index n, const void* a,
          Index lda, void* x, Index incx) {
    apply_triangle(handle, true, fill, operation, diagonal, n, matrix(a, f.type, n, n, lda), x, incx);
}
void tbmv(Form f, cublasHandle_t handle, Fill fill, Operation operation, Diagonal diagonal, Index n, Index k,
          const void* a, Index lda, void* x, Index incx) {
    apply_triangle(handle, false, fill, operation, diagonal, n, half_banded(a, f.type, fill, n, k, lda), x, incx);
}
void tbsv(Form f, cublasHandle_t handle, Fill fill, Operation operation, Diagonal diagonal, Index n, Index k,
          const void* a, Index lda, void* x, Index incx) {
    apply_triangle(handle, true, fill, operation, diagonal, n, half_banded(a, f.type, fill, n, k, lda), x, incx);
}
void tpmv(Form f, cublasHandle_t handle, Fill fill, Operation operation, Diagonal diagonal, Index n, const void* a,
          void* x, Index incx) {
    apply_triangle(handle, false, fill, operation, diagonal, n, packed(a, f.type, fill, n), x, incx);
}
void tpsv(Form f, cublasHandle_t handle, Fill fill, Operation operation, Diagonal diagonal, Index n, const void* a,
          void* x, Index incx) {
    apply_triangle(handle, true, fill, operation, diagonal, n, packed(a, f.type, fill, n), x, incx);
}

void ger(Form f, cublasHandle_t handle, Index m, Index n, const void* alpha, const void* x, Index incx, const void* y,
         Index incy, void* a, Index lda) {
    Routine work(handle);
    const Matrix sum = matrix(a, f.type, m, n, lda);
    const Matrix row = operated(column(y, f.type, n, incy), f.conjugates ? CUBLAS_OP_C : CUBLAS_OP_T);
    multiply(work, f.type, {m, n, 1, work.scalar(alpha, f.type), column(x, f.type, m, incx), row, 1, sum, sum});
}

void syr(Form f, cublasHandle_t handle, Fill fill, Index n, const void* alpha, const void* x, Index incx, void* a,
         Index lda) {
    update(f, handle, fill, n, alpha, x, incx, x, incx, matrix(a, f.type, n, n, lda), false);
}
void spr(Form f, cublasHandle_t handle, Fill fill, Index n, const void* alpha, const void* x, Index incx, void* a) {
    update(f, handle, fill, n, alpha, x, incx, x, incx, packed(a, f.type, fill, n), false);
}
void syr2(Form f, cublasHandle_t handle, Fill fill, Index n, const void* alpha, const void* x, Index incx,
          const void* y, Index incy, void* a, Index lda) {
    update(f, handle, fill, n, alpha, x, incx, y, incy, matrix(a, f.type, n, n, lda), true);
}
void spr2(Form f, cublasHandle_t handle, Fill fill, Index n, const void* alpha, const void* x, Index incx,
          const void* y, Index incy, void* a) {
    update(f, handle, fill, n, alpha, x, incx, y, incy, packed(a, f.type, fill, n), true);
}

}  // namespace api
}  // namespace zluda::maths
