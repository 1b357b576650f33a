#include "zluda/maths/cublas/common.h"

namespace zluda::maths {

const Statuses statuses{CUBLAS_STATUS_NOT_INITIALIZED,
                        CUBLAS_STATUS_INVALID_VALUE,
                        CUBLAS_STATUS_NOT_SUPPORTED,
                        CUBLAS_STATUS_ALLOC_FAILED,
                        CUBLAS_STATUS_EXECUTION_FAILED,
                        CUBLAS_STATUS_INTERNAL_ERROR,
                        status_name};

int version_part(libraryPropertyType part) {
    require(part == MAJOR_VERSION || part == MINOR_VERSION || part == PATCH_LEVEL, "the property is unknown");
    return part == MAJOR_VERSION   ? blas_version / 10000
           : part == MINOR_VERSION ? blas_version / 100 % 100
                                   : blas_version % 100;
}

const char* status_text(cublasStatus_t status) {
    switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "there is no handle, or no device";
    case CUBLAS_STATUS_ALLOC_FAILED: return "there is not enough memory";
    case CUBLAS_STATUS_INVALID_VALUE: return "an argument is invalid";
    case CUBLAS_STATUS_MAPPING_ERROR: return "device memory cannot be reached";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "the work could not be run on the device";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "this is not supported";
    default: return status_name(status);
    }
}

Type element_type(cudaDataType type) {
    switch (type) {
    case CUDA_R_32F: return Type::f32;
    case CUDA_R_64F: return Type::f64;
    case CUDA_C_32F: return Type::c32;
    case CUDA_C_64F: return Type::c64;
    case CUDA_R_16F: return Type::f16;
    case CUDA_R_16BF: return Type::bf16;
    case CUDA_R_8I: return Type::i8;
    case CUDA_R_32I: return Type::i32;
    default: fail(Status::not_supported, "elements of cudaDataType {} are not supported", static_cast<int>(type));
    }
}

Arithmetic arithmetic_for(cublasComputeType_t compute, Type a, Type b, Type c) {
    const auto only_if = [&](bool is_allowed, Type computed, Type factors) {
        require_support(is_allowed && a == b, "the matrices' types and the type to compute in do not go together");
        return Arithmetic{computed, factors};
    };
    switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return only_if(a == Type::f16 && c == a, Type::f32, Type::f16);
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC: return only_if(a == Type::i8 && c == Type::i32, c, c);
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT: return only_if(real_type(a) == Type::f64 && c == a, c, c);
    // The faster modes allow less precision, and do not demand it.
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
        if (is_half(a) || a == Type::i8) return only_if(c == Type::f32 || (is_half(a) && c == a), Type::f32, Type::f32);
        return only_if(real_type(a) == Type::f32 && c == a, c, c);
    }
    fail(Status::not_supported, "cublasComputeType_t {} is unknown", static_cast<int>(compute));
}

Matrix operated(const Matrix& matrix, cublasOperation_t operation) {
    require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C,
            "the operation is unknown");
    return operation == CUBLAS_OP_N ? matrix : operation == CUBLAS_OP_T ? matrix.transposed() : matrix.adjoint();
}

}  // namespace zluda::maths
