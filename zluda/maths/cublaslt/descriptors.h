// cuBLASLt's descriptors. A program may keep them in its own memory, so each fits the opaque structure of the header.
#pragma once

#include "zluda/maths/cublas/common.h"
// It needs the macro that the header above defines.
#include <cublasLt.h>

namespace zluda::maths {

struct Layout {
    cudaDataType type;
    cublasLtOrder_t order = CUBLASLT_ORDER_COL;
    uint64_t rows, columns;
    int64_t leading;
    int32_t batch = 1;
    uint32_t batch_mode = CUBLASLT_BATCH_MODE_STRIDED;
    int64_t batch_stride = 0, plane_offset = 0;
};

struct Multiplication {
    cublasComputeType_t compute;
    cudaDataType scale_type;
    cublasLtPointerMode_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
    cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N, op_c = CUBLAS_OP_N;
    cublasFillMode_t fill = CUBLAS_FILL_MODE_FULL;
    uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    Address bias = 0, auxiliary = 0;
    int64_t bias_stride = 0, auxiliary_leading = 0, auxiliary_stride = 0, alpha_stride = 0;
    int32_t bias_type = -1, auxiliary_type = -1, multiprocessor_target = 0;
    int8_t fast_accumulation = 0;
    // For 8-bit floats, which compute capability 8.0 does not have.
    Address scales[8] = {};
    int32_t scale_modes[6] = {};
};

struct Transformation {
    cudaDataType scale_type;
    cublasLtPointerMode_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
    cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
};

/// There is one algorithm, which suits every preference, so these are only kept.
struct Preference {
    uint32_t search_mode = 0, reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
    uint64_t workspace_bytes = 0, implementations = ~uint64_t{0};
    uint32_t alignments[4] = {256, 256, 256, 256};
    float waves = 0;
};

struct Algorithm {
    int32_t id = 0;
    uint32_t tile = 0, split = 1, reduction_scheme = 0, swizzling = 0, option = 0, stages = 0;
    uint16_t inner_shape = 0, cluster_shape = 0;
};

template <typename Ours, typename Opaque>
Ours& as(Opaque* opaque) {
    static_assert(sizeof(Ours) <= sizeof(Opaque));
    require(opaque, "a descriptor is null");
    return *reinterpret_cast<Ours*>(opaque);
}

}  // namespace zluda::maths
