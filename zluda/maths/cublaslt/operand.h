// The matrices that cuBLASLt's layouts describe.
#pragma once

#include <optional>

#include "zluda/maths/cublaslt/descriptors.h"

namespace zluda::maths {

/// A matrix after its operation, with its size.
class Operand {
public:
    Operand(cublasLtMatrixLayout_t descriptor, const void* data, cublasOperation_t operation = CUBLAS_OP_N);

    bool suits(Index its_rows, Index its_columns, Index count) const {
        return rows == its_rows && columns == its_columns && (batch == count || (batch == 1 && !matrix.indirect));
    }

    /// A matrix in tiles is worked on through a plain copy, which `matrix` is from here on.
    void untile(Work& work, Scratch& scratch);
    void write_back(Work& work);

    Matrix matrix;
    Index rows, columns, batch;

private:
    cublasOperation_t operation_;
    std::optional<Retiling> tiles_;
};

}  // namespace zluda::maths
