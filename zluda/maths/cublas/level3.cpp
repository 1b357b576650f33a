// Products and systems with symmetric and triangular matrices, and cuBLAS's own additions to BLAS.
#include "generated/cublas_api.h"

namespace zluda::maths {
namespace {

using Fill = cublasFillMode_t;
using Operation = cublasOperation_t;
using Diagonal = cublasDiagType_t;
using Side = cublasSideMode_t;

enum class Rank : uint8_t { k, k_of_two, twice_k };

void update_by_rank(Form f, cublasHandle_t handle, Rank rank, Fill fill, Operation operation, Index n, Index k,
                    const void* alpha, const void* a, Index lda, const void* b, Index ldb, const void* beta, void* c,
                    Index ldc) {
    Routine work(handle);
    require(!is_complex(f.type) || operation != (f.conjugates ? CUBLAS_OP_T : CUBLAS_OP_C),
            "the operation does not suit a symmetric or a Hermitian result");
    const Type real = f.conjugates ? real_type(f.type) : f.type;
    update_triangle(work, f, n, k, work.scalar(alpha, rank == Rank::k ? real : f.type),
                    operand(a, f.type, operation, n, k, lda), operand(b, f.type, operation, n, k, ldb),
                    work.scalar(beta, real), mirrored(matrix(c, f.type, n, n, ldc), fill, f.conjugates),
                    rank == Rank::twice_k);
}

Matrix triangular(Form f, Side side, Fill fill, Operation operation, Diagonal diagonal, Index m, Index n, const void* a,
                  Index lda) {
    const Index order = is_left(side) ? m : n;
    return operated(triangle(matrix(a, f.type, order, order, lda), is_lower(fill), is_unit(diagonal)), operation);
}

void solve_from_side(cublasHandle_t handle, Side side, Index m, Index n, const void* alpha, const Matrix& a,
                     const Matrix& b, Index batch) {
    Routine work(handle);
    require(batch >= 0, "the batch count is negative");
    const Scalar factor = work.scalar(alpha, b.type);
    if (!factor.is(1)) combine(work, b.type, {m, n, factor, b, 0, {}, b, batch});
    if (factor.is(0)) return;
    solve(work,
          is_left(side) ? Substitution{m, n, a, b, batch} : Substitution{n, m, a.transposed(), b.transposed(), batch});
}

}  // namespace

Product from_side(Side side, Index m, Index n, Scalar alpha, const Matrix& square, const Matrix& b, Scalar beta,
                  const Matrix& c) {
    return is_left(side) ? Product{m, n, m, alpha, square, b, beta, c, c}
                         : Product{m, n, n, alpha, b, square, beta, c, c};
}

void update_triangle(Work& work, Form f, Index n, Index k, Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta,
                     const Matrix& c, bool is_rank_2) {
    if ((k == 0 || alpha.is(0)) && beta.is(1)) return;
    const Operation mirror = f.conjugates ? CUBLAS_OP_C : CUBLAS_OP_T;
    multiply(work, f.type, {n, n, k, alpha, a, operated(b, mirror), beta, c, c});
    alpha.conjugated = f.conjugates;
    if (is_rank_2) multiply(work, f.type, {n, n, k, alpha, b, operated(a, mirror), 1, c, c});
}

namespace api {

void symm(Form f, cublasHandle_t handle, Side side, Fill fill, Index m, Index n, const void* alpha, const void* a,
          Index lda, const void* b, Index ldb, const void* beta, void* c, Index ldc) {
    Routine work(handle);
    const Index order = is_left(side) ? m : n;
    multiply(work, f.type,
             from_side(side, m, n, work.scalar(alpha, f.type),
                       mirrored(matrix(a, f.type, order, order, lda), fill, f.conjugates), matrix(b, f.type, m, n, ldb),
                       work.scalar(beta, f.type), matrix(c, f.type, m, n, ldc)));
}

void syrk(Form f, cublasHandle_t handle, Fill fill, Operation operation, Index n, Index k, const void* alpha,
          const void* a, Index lda, const void* beta, void* c, Index ldc) {
    update_by_rank(f, handle, Rank::k, fill, operation, n, k, alpha, a, lda, a, lda, beta, c, ldc);
}
void syrk_mixed(Form f, cublasHandle_t handle, Fill fill, Operation operation, Index n, Index k, const void* alpha,
                const void* a, cudaDataType a_type, Index lda, const void* beta, void* c, cudaDataType c_type,
                Index ldc) {
    require_support(element_type(a_type) == f.type && c_type == a_type,
                    "the matrices' types do not go with the routine's");
    syrk(f, handle, fill, operation, n, k, alpha, a, lda, beta, c, ldc);
}
void syrkx(Form f, cublasHandle_t handle, Fill fill, Operation operation, Index n, Index k, const void* alpha,
           const void* a, Index lda, const void* b, Index ldb, const void* beta, void* c, Index ldc) {
    update_by_rank(f, handle, Rank::k_of_two, fill, operation, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
void syr2k(Form f, cublasHandle_t handle, Fill fill, Operation operation, Index n, Index k, const void* alpha,
           const void* a, Index lda, const void* b, Index ldb, const void* beta, void* c, Index ldc) {
    update_by_rank(f, handle, Rank::twice_k, fill, operation, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

void trmm(Form f, cublasHandle_t handle, Side side, Fill fill, Operation operation, Diagonal diagonal, Index m, Index n,
          const void* alpha, const void* a, Index lda, const void* b, Index ldb, void* c, Index ldc) {
    Routine work(handle);
    const Matrix square = triangular(f, side, fill, operation, diagonal, m, n, a, lda);
    const Matrix given = matrix(b, f.type, m, n, ldb), result = matrix(c, f.type, m, n, ldc);
    Scratch scratch(work);
    const Matrix source = b == c ? temporary(scratch, f.type, m, n) : given;
    if (b == c) copy(work, m, n, given, source);
    multiply(work, f.type, from_side(side, m, n, work.scalar(alpha, f.type), square, source, 0, result));
}

void trsm(Form f, cublasHandle_t handle, Side side, Fill fill, Operation operation, Diagonal diagonal, Index m, Index n,
          const void* alpha, const void* a, Index lda, void* b, Index ldb) {
    solve_from_side(handle, side, m, n, alpha, triangular(f, side, fill, operation, diagonal, m, n, a, lda),
                    matrix(b, f.type, m, n, ldb), 1);
}
void trsm_batched(Form f, cublasHandle_t handle, Side side, Fill fill, Operation operation, Diagonal diagonal, Index m,
                  Index n, const void* alpha, const void* a, Index lda, const void* b, Index ldb, Index batch) {
    solve_from_side(handle, side, m, n, alpha,
                    by_pointers(triangular(f, side, fill, operation, diagonal, m, n, a, lda)),
                    by_pointers(matrix(b, f.type, m, n, ldb)), batch);
}

void geam(Form f, cublasHandle_t handle, Operation op_a, Operation op_b, Index m, Index n, const void* alpha,
          const void* a, Index lda, const void* beta, const void* b, Index ldb, void* c, Index ldc) {
    Routine work(handle);
    // cuSOLVER leaves a term out by giving no factor for it.
    require(alpha || beta, "the pointers to both factors are null");
    const Scalar first = alpha ? work.scalar(alpha, f.type) : 0, second = beta ? work.scalar(beta, f.type) : 0;
    const auto term = [&](const Scalar& factor, const void* data, Operation operation, Index leading) {
        if (factor.is(0)) return Matrix{};
        require(!c || data != c || (operation == CUBLAS_OP_N && leading == ldc),
                "a matrix that is also the result must lie as it does");
        return operand(data, f.type, operation, m, n, leading);
    };
    combine(work, f.type,
            {m, n, first, term(first, a, op_a, lda), second, term(second, b, op_b, ldb), matrix(c, f.type, m, n, ldc)});
}

void dgmm(Form f, cublasHandle_t handle, Side side, Index m, Index n, const void* a, Index lda, const void* x,
          Index incx, void* c, Index ldc) {
    Routine work(handle);
    const Matrix factors = is_left(side) ? vector(x, f.type, m, incx) : vector(x, f.type, n, incx).transposed();
    combine(work, f.type, {m, n, 1, matrix(a, f.type, m, n, lda), 1, factors, matrix(c, f.type, m, n, ldc), 1, true});
}

void tpttr(Form f, cublasHandle_t handle, Fill fill, Index n, const void* from, void* to, Index leading) {
    Routine work(handle);
    copy(work, n, n, packed(from, f.type, fill, n), triangle(matrix(to, f.type, n, n, leading), is_lower(fill)));
}
void trttp(Form f, cublasHandle_t handle, Fill fill, Index n, const void* from, Index leading, void* to) {
    Routine work(handle);
    copy(work, n, n, matrix(from, f.type, n, n, leading), triangle(packed(to, f.type, fill, n), is_lower(fill)));
}

}  // namespace api
}  // namespace zluda::maths
