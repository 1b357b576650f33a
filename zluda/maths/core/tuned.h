// The vendors' libraries, which are opened at run time. Each function returns false if it leaves the work to others.
#pragma once

#include <optional>
#include <string>

#include "support/os/library.h"
#include "zluda/maths/core/work.h"
#include "zluda/maths/kernels/matrix.h"

namespace zluda::maths {

bool multiply_with_openblas(Work& work, Type computed, const Product& product);
bool solve_with_openblas(Work& work, const Substitution& system);
bool multiply_with_rocblas(Work& work, Type computed, const Product& product);

/// The first of `files` that loads, unless ZLUDA_BLAS says otherwise. If there is none, the user is told `remedy`.
struct TunedLibrary {
    os::Library library;
    std::string file;
};
std::optional<TunedLibrary> open_tuned_library(const std::vector<std::string>& files, const char* remedy);

/// How a plain matrix is handed to a BLAS.
struct BlasOperand {
    /// CBLAS and rocBLAS agree on these, but only OpenBLAS has the last.
    enum Operation : int { as_is = 111, transposed, adjoint, conjugated };

    Operation operation;
    int leading;

    bool is_transposed() const { return operation == transposed || operation == adjoint; }
};
std::optional<BlasOperand> as_blas_operand(const Matrix& matrix, Index rows, Index columns);

}  // namespace zluda::maths
