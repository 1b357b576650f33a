// The operations that all routines come down to. Each picks the tuned library if it can, and our kernels otherwise.
#pragma once

#include "zluda/maths/core/work.h"
#include "zluda/maths/kernels/matrix.h"

namespace zluda::maths {

/// Stored by columns.
inline Matrix dense(Address data, Type type, Index leading, Index batch_stride = 0) {
    return {.data = data, .type = type, .column_stride = leading, .batch_stride = batch_stride};
}

inline Matrix temporary(Scratch& scratch, Type type, Index rows, Index columns, Index batch = 1) {
    return dense(scratch.take(rows * columns * batch, type), type, greatest<Index>(rows, 1), rows * columns);
}

/// It reads no memory.
Matrix identity();
Matrix triangle(Matrix matrix, bool is_lower, bool has_unit_diagonal = false);

void multiply(Work& work, Type computed, Product product);
void combine(Work& work, Type computed, Combination combination);
/// Converts, if the types differ.
void copy(Work& work, Index m, Index n, const Matrix& from, const Matrix& to, Index batch = 1);
void solve(Work& work, const Substitution& system);
/// sums(i) = the sum of row i of a, plus beta times sums(i).
void sum_rows(Work& work, Index m, Index n, const Matrix& a, const Matrix& sums, Index batch = 1, Scalar beta = 0);

}  // namespace zluda::maths
