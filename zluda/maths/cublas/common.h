// What cuBLAS and cuBLASLt share.
#pragma once

#ifndef CUBLASAPI
#define CUBLASAPI
#endif
#include <cublas_api.h>

#include "zluda/maths/core/algebra.h"

namespace zluda::maths {

/// As CUBLAS_VERSION and CUDART_VERSION count. They differ between the two builds of each library.
extern const int blas_version, runtime_version;
int version_part(libraryPropertyType part);

const char* status_name(int status);
const char* status_text(cublasStatus_t status);

Type element_type(cudaDataType type);

/// What a product's sums are computed in, and what its factors are stored in.
struct Arithmetic {
    Type computed, factors;
};
/// Throws unless cuBLAS allows the combination.
Arithmetic arithmetic_for(cublasComputeType_t compute, Type a, Type b, Type c);

Matrix operated(const Matrix& matrix, cublasOperation_t operation);

}  // namespace zluda::maths
