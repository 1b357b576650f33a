// LU and QR of batches, each given as an array of pointers.
#include "generated/cublas_api.h"

namespace zluda::maths {
namespace {

Matrix batch_of(const void* pointers, Type type, Index rows, Index columns, Index leading, Index count) {
    require(count >= 0, "the batch count is negative");
    require(pointers || rows == 0 || columns == 0 || count == 0, "the array of pointers is null");
    return by_pointers(matrix(pointers, type, rows, columns, leading));
}

/// As in LAPACK, `info` gets minus the number of the first argument that is not valid.
void report_arguments(int* info, std::initializer_list<std::pair<int, bool>> checks) {
    required(info) = 0;
    for (const auto& [number, is_valid] : checks) {
        if (is_valid) continue;
        *info = -number;
        fail(Status::invalid_value, "argument {} after the handle is out of range", number);
    }
}

bool holds(Index leading, Index rows) { return leading >= greatest<Index>(rows, 1); }

void solve_factored(Work& work, cublasOperation_t operation, Index n, Index columns, const Matrix& lu, Address pivots,
                    const Matrix& b, Index batch) {
    const bool is_transposed = operation != CUBLAS_OP_N;
    const auto exchange_rows = [&] {
        if (pivots && n > 0)
            work.launch_threads(b.type, columns * batch, Pivoting{n, columns, b, pivots, is_transposed, batch});
    };
    if (!is_transposed) exchange_rows();
    for (const bool is_lower : {!is_transposed, is_transposed})
        solve(work, {n, columns, operated(triangle(lu, is_lower, is_lower), operation), b, batch});
    if (is_transposed) exchange_rows();
}

void invert_factored(Work& work, Index n, const Matrix& lu, Address pivots, const Matrix& inverse, int* info,
                     Index batch) {
    require(info || batch == 0, "the pointer to the results is null");
    work.launch_threads(lu.type, batch, SingularityCheck{n, lu, address_of(info), batch});
    copy(work, n, n, identity(), inverse, batch);
    solve_factored(work, CUBLAS_OP_N, n, n, lu, pivots, inverse, batch);
}

}  // namespace

namespace api {

void getrf(Form f, cublasHandle_t handle, Index n, const void* a, Index lda, int* pivots, int* info, Index batch) {
    Routine work(handle);
    const Matrix matrices = batch_of(a, f.type, n, n, lda, batch);
    if (n == 0) return info ? work.clear(address_of(info), batch * sizeof(int)) : void();
    work.launch(f.type, batch, Elimination{n, matrices, address_of(pivots), address_of(info), batch});
}

void getrs(Form f, cublasHandle_t handle, cublasOperation_t operation, Index n, Index columns, const void* a, Index lda,
           const int* pivots, const void* b, Index ldb, int* info, Index batch) {
    Routine work(handle);
    report_arguments(info, {{1, static_cast<unsigned>(operation) <= CUBLAS_OP_C},
                            {2, n >= 0},
                            {3, columns >= 0},
                            {5, holds(lda, n)},
                            {8, holds(ldb, n)},
                            {10, batch >= 0}});
    solve_factored(work, operation, n, columns, batch_of(a, f.type, n, n, lda, batch), address_of(pivots),
                   batch_of(b, f.type, n, columns, ldb, batch), batch);
}

void getri(Form f, cublasHandle_t handle, Index n, const void* a, Index lda, const int* pivots, const void* c,
           Index ldc, int* info, Index batch) {
    Routine work(handle);
    const Matrix lu = batch_of(a, f.type, n, n, lda, batch), inverse = batch_of(c, f.type, n, n, ldc, batch);
    if (n > 0) invert_factored(work, n, lu, address_of(pivots), inverse, info, batch);
}

void matinv(Form f, cublasHandle_t handle, Index n, const void* a, Index lda, const void* c, Index ldc, int* info,
            Index batch) {
    Routine work(handle);
    require(n <= 32, "the matrices are larger than 32 by 32");
    const Matrix given = batch_of(a, f.type, n, n, lda, batch), inverse = batch_of(c, f.type, n, n, ldc, batch);
    if (n == 0) return;
    Scratch scratch(work);
    const Matrix lu = temporary(scratch, f.type, n, n, batch);
    const Address pivots = scratch.take(n * batch, Type::i32);
    copy(work, n, n, given, lu, batch);
    work.launch(f.type, batch, Elimination{n, lu, pivots, 0, batch});
    invert_factored(work, n, lu, pivots, inverse, info, batch);
}

void geqrf(Form f, cublasHandle_t handle, Index m, Index n, const void* a, Index lda, const void* tau, int* info,
           Index batch) {
    Routine work(handle);
    report_arguments(info, {{1, m >= 0}, {2, n >= 0}, {4, holds(lda, m)}, {7, batch >= 0}});
    if (m == 0 || n == 0) return;
    work.launch(
        f.type, batch,
        Reflection{m, n, 0, batch_of(a, f.type, m, n, lda, batch), {}, batch_of(tau, f.type, 1, 1, 1, batch), batch});
}

void gels(Form f, cublasHandle_t handle, cublasOperation_t operation, Index m, Index n, Index columns, const void* a,
          Index lda, const void* c, Index ldc, int* info, int* singular, Index batch) {
    Routine work(handle);
    report_arguments(
        info, {{2, m >= 0}, {3, n >= 0}, {4, columns >= 0}, {6, holds(lda, m)}, {8, holds(ldc, m)}, {11, batch >= 0}});
    require_support(operation == CUBLAS_OP_N && m >= n,
                    "only systems that are neither transposed nor underdetermined are solved");
    if (n == 0 || columns == 0) return;
    const Matrix matrices = batch_of(a, f.type, m, n, lda, batch), sides = batch_of(c, f.type, m, columns, ldc, batch);
    work.launch(f.type, batch, Reflection{m, n, columns, matrices, sides, {}, batch});
    if (singular) work.launch_threads(f.type, batch, SingularityCheck{n, matrices, address_of(singular), batch});
    solve(work, {n, columns, triangle(matrices, false), sides, batch});
}

}  // namespace api
}  // namespace zluda::maths
