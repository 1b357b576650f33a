// General products, in all their types and batches.
#include "generated/cublas_api.h"

namespace zluda::maths {
namespace {

using Operation = cublasOperation_t;

struct Stored {
    const void* data;
    Type type;
    Index leading;
    Index stride = 0;
};

struct Shape {
    Operation a, b;
    Index m, n, k;
};

struct Batch {
    Index count = 1;
    bool is_indirect = false;
};

void general_product(cublasHandle_t handle, Arithmetic arithmetic, const Shape& s, const void* alpha, const Stored& a,
                     const Stored& b, const void* beta, const Stored& c, Batch batch = {}) {
    Routine work(handle);
    require(batch.count >= 0, "the batch count is negative");
    const auto view = [&](const Stored& stored, Operation operation, Index rows, Index columns) {
        const Matrix one = operand(stored.data, stored.type, operation, rows, columns, stored.leading);
        return batch.is_indirect ? by_pointers(one) : by_stride(one, stored.stride);
    };
    const Matrix left = view(a, s.a, s.m, s.k), right = view(b, s.b, s.k, s.n), result = view(c, CUBLAS_OP_N, s.m, s.n);
    if (s.m == 0 || s.n == 0 || batch.count == 0) return;
    multiply(work, arithmetic.computed,
             {s.m, s.n, s.k, work.scalar(alpha, arithmetic.factors), left, right, work.scalar(beta, arithmetic.factors),
              result, result, batch.count});
}

Arithmetic arithmetic_of(Form f) { return {computed_in(f.type), f.type}; }

Arithmetic arithmetic_of(cublasComputeType_t compute, cudaDataType a, cudaDataType b, cudaDataType c) {
    // Programs written before CUDA 11 give a data type, and C does not stop them.
    switch (static_cast<int>(compute)) {
    case CUDA_R_16F: compute = CUBLAS_COMPUTE_16F; break;
    case CUDA_R_32I: compute = CUBLAS_COMPUTE_32I; break;
    case CUDA_R_32F:
    case CUDA_C_32F: compute = CUBLAS_COMPUTE_32F; break;
    case CUDA_R_64F:
    case CUDA_C_64F: compute = CUBLAS_COMPUTE_64F; break;
    default: break;
    }
    return arithmetic_for(compute, element_type(a), element_type(b), element_type(c));
}

/// Each array has an entry for each group, but the three of pointers have one for each product.
struct Groups {
    const Operation *op_a, *op_b;
    Integers m, n, k, lda, ldb, ldc, sizes;
    Index count;
};

void grouped_products(cublasHandle_t handle, Arithmetic arithmetic, const Groups& g, const void* alphas, const void* a,
                      const void* b, Type input, const void* betas, const void* c, Type output) {
    require_support(state_of(handle).pointer_mode == CUBLAS_POINTER_MODE_HOST,
                    "grouped products take their factors from the host");
    require(g.count >= 0, "the group count is negative");
    require(g.count == 0 || (g.op_a && g.op_b && g.m.data && g.n.data && g.k.data && g.lda.data && g.ldb.data &&
                             g.ldc.data && g.sizes.data && alphas && betas),
            "an array argument is null");
    for (Index i = 0, done = 0; i < g.count; done += g.sizes[i++]) {
        const auto factor = [&](const void* all) {
            return static_cast<const char*>(all) + i * size_of(arithmetic.factors);
        };
        const auto pointers = [&](const void* all) { return all ? static_cast<const Address*>(all) + done : nullptr; };
        general_product(handle, arithmetic, {g.op_a[i], g.op_b[i], g.m[i], g.n[i], g.k[i]}, factor(alphas),
                        {pointers(a), input, g.lda[i]}, {pointers(b), input, g.ldb[i]}, factor(betas),
                        {pointers(c), output, g.ldc[i]}, {g.sizes[i], true});
    }
}

}  // namespace

namespace api {

void gemm(Form f, cublasHandle_t handle, Operation op_a, Operation op_b, Index m, Index n, Index k, const void* alpha,
          const void* a, Index lda, const void* b, Index ldb, const void* beta, void* c, Index ldc) {
    gemm_strided(f, handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

void gemm_strided(Form f, cublasHandle_t handle, Operation op_a, Operation op_b, Index m, Index n, Index k,
                  const void* alpha, const void* a, Index lda, Index a_stride, const void* b, Index ldb, Index b_stride,
                  const void* beta, void* c, Index ldc, Index c_stride, Index batch) {
    general_product(handle, arithmetic_of(f), {op_a, op_b, m, n, k}, alpha, {a, f.type, lda, a_stride},
                    {b, f.type, ldb, b_stride}, beta, {c, f.type, ldc, c_stride}, {batch});
}

void gemm_batched(Form f, cublasHandle_t handle, Operation op_a, Operation op_b, Index m, Index n, Index k,
                  const void* alpha, const void* a, Index lda, const void* b, Index ldb, const void* beta,
                  const void* c, Index ldc, Index batch) {
    general_product(handle, arithmetic_of(f), {op_a, op_b, m, n, k}, alpha, {a, f.type, lda}, {b, f.type, ldb}, beta,
                    {c, f.type, ldc}, {batch, true});
}

void gemm_mixed(Form f, cublasHandle_t handle, Operation op_a, Operation op_b, Index m, Index n, Index k,
                const void* alpha, const void* a, cudaDataType a_type, Index lda, const void* b, cudaDataType b_type,
                Index ldb, const void* beta, void* c, cudaDataType c_type, Index ldc) {
    require_support(computed_in(element_type(c_type)) == f.type, "the matrices' types do not go with the routine's");
    api::cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
                      CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

void cublasGemmEx(cublasHandle_t handle, Operation op_a, Operation op_b, Index m, Index n, Index k, const void* alpha,
                  const void* a, cudaDataType a_type, Index lda, const void* b, cudaDataType b_type, Index ldb,
                  const void* beta, void* c, cudaDataType c_type, Index ldc, cublasComputeType_t compute,
                  cublasGemmAlgo_t algorithm) {
    api::cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta, c,
                                    c_type, ldc, 0, 1, compute, algorithm);
}

void cublasGemmStridedBatchedEx(cublasHandle_t handle, Operation op_a, Operation op_b, Index m, Index n, Index k,
                                const void* alpha, const void* a, cudaDataType a_type, Index lda, Index a_stride,
                                const void* b, cudaDataType b_type, Index ldb, Index b_stride, const void* beta,
                                void* c, cudaDataType c_type, Index ldc, Index c_stride, Index batch,
                                cublasComputeType_t compute, cublasGemmAlgo_t) {
    general_product(handle, arithmetic_of(compute, a_type, b_type, c_type), {op_a, op_b, m, n, k}, alpha,
                    {a, element_type(a_type), lda, a_stride}, {b, element_type(b_type), ldb, b_stride}, beta,
                    {c, element_type(c_type), ldc, c_stride}, {batch});
}

void cublasGemmBatchedEx(cublasHandle_t handle, Operation op_a, Operation op_b, Index m, Index n, Index k,
                         const void* alpha, const void* a, cudaDataType a_type, Index lda, const void* b,
                         cudaDataType b_type, Index ldb, const void* beta, const void* c, cudaDataType c_type,
                         Index ldc, Index batch, cublasComputeType_t compute, cublasGemmAlgo_t) {
    general_product(handle, arithmetic_of(compute, a_type, b_type, c_type), {op_a, op_b, m, n, k}, alpha,
                    {a, element_type(a_type), lda}, {b, element_type(b_type), ldb}, beta,
                    {c, element_type(c_type), ldc}, {batch, true});
}

void gemm_grouped(Form f, cublasHandle_t handle, const Operation* op_a, const Operation* op_b, Integers m, Integers n,
                  Integers k, const void* alphas, const void* a, Integers lda, const void* b, Integers ldb,
                  const void* betas, const void* c, Integers ldc, Index count, Integers sizes) {
    grouped_products(handle, arithmetic_of(f), {op_a, op_b, m, n, k, lda, ldb, ldc, sizes, count}, alphas, a, b, f.type,
                     betas, c, f.type);
}

void cublasGemmGroupedBatchedEx(cublasHandle_t handle, const Operation* op_a, const Operation* op_b, Integers m,
                                Integers n, Integers k, const void* alphas, const void* a, cudaDataType a_type,
                                Integers lda, const void* b, cudaDataType b_type, Integers ldb, const void* betas,
                                const void* c, cudaDataType c_type, Integers ldc, Index count, Integers sizes,
                                cublasComputeType_t compute) {
    grouped_products(handle, arithmetic_of(compute, a_type, b_type, c_type),
                     {op_a, op_b, m, n, k, lda, ldb, ldc, sizes, count}, alphas, a, b, element_type(a_type), betas, c,
                     element_type(c_type));
}

}  // namespace api
}  // namespace zluda::maths
