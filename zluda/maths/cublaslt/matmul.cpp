// The product with its epilogues, the one algorithm that does it, and the transformation of matrices.
#include <algorithm>

#include "generated/cublasLt_api.h"
#include "zluda/maths/cublaslt/operand.h"

namespace zluda::maths {
namespace {

using Activation = Epilogue::Activation;

void require_handle(cublasLtHandle_t handle) {
    if (!handle) throw Refusal(CUBLAS_STATUS_NOT_INITIALIZED, "the handle is null");
}

/// What an epilogue's bits ask for.
struct Steps {
    explicit Steps(uint32_t bits) {
        constexpr uint32_t known[] = {1, 2, 4, 6, 32, 36, 130, 134, 136, 152, 160, 164, 192, 208, 256, 512};
        require(std::ranges::count(known, bits), "the epilogue is unknown");
        constexpr uint32_t auxiliary = CUBLASLT_EPILOGUE_RELU_AUX ^ CUBLASLT_EPILOGUE_RELU;
        const auto has = [&](uint32_t wanted) { return (bits & wanted) == wanted; };
        activation = has(CUBLASLT_EPILOGUE_RELU)    ? Activation::relu
                     : has(CUBLASLT_EPILOGUE_GELU)  ? Activation::gelu
                     : has(CUBLASLT_EPILOGUE_DRELU) ? Activation::relu_gradient
                     : has(CUBLASLT_EPILOGUE_DGELU) ? Activation::gelu_gradient
                                                    : Activation::none;
        adds_bias = has(CUBLASLT_EPILOGUE_BIAS), has_auxiliary = has(auxiliary);
        sums_d = has(CUBLASLT_EPILOGUE_DRELU_BGRAD) || has(CUBLASLT_EPILOGUE_DGELU_BGRAD);
        sums_a = has(CUBLASLT_EPILOGUE_BGRADA), sums_b = has(CUBLASLT_EPILOGUE_BGRADB);
    }

    Activation activation;
    bool adds_bias, has_auxiliary, sums_a, sums_b, sums_d;
};

Arithmetic arithmetic_of(cublasComputeType_t compute, cudaDataType scale_type, Type a, Type b, Type c, Type d) {
    // Integers may be scaled by floats and stored in 8 bits.
    const bool narrows = a == Type::i8 && d == Type::i8;
    Arithmetic arithmetic = arithmetic_for(compute, a, b, narrows ? Type::i32 : d);
    const Type given = element_type(scale_type);
    require_support(c == d && (given == arithmetic.factors || given == real_type(arithmetic.computed) ||
                               (arithmetic.computed == Type::i32 && given == Type::f32)),
                    "the types of the result and of the factors do not go with those of the operands");
    return {arithmetic.computed, given};
}

/// A product whose descriptors have been checked.
class Plan {
public:
    Plan(cublasLtMatmulDesc_t descriptor, const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
         cublasLtMatrixLayout_t b_layout, const void* c, cublasLtMatrixLayout_t c_layout, const void* d,
         cublasLtMatrixLayout_t d_layout)
        : how_(as<Multiplication>(descriptor)),
          steps_(how_.epilogue),
          a_(a_layout, a, how_.op_a),
          b_(b_layout, b, how_.op_b),
          c_(c_layout ? c_layout : d_layout, c, how_.op_c),
          d_(d_layout, d),
          arithmetic_(arithmetic_of(how_.compute, how_.scale_type, a_.matrix.type, b_.matrix.type, c_.matrix.type,
                                    d_.matrix.type)),
          m_(d_.rows),
          n_(d_.columns),
          k_(a_.columns),
          batch_(d_.batch) {
        require(a_.suits(m_, k_, batch_) && b_.suits(k_, n_, batch_) && c_.suits(m_, n_, batch_),
                "the matrices' sizes do not agree");
        require(as<Layout>(d_layout).leading != 0 || m_ * n_ == 0, "the result's leading dimension is zero");
        require(static_cast<unsigned>(how_.pointer_mode) <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST,
                "the pointer mode is unknown");
        require_support(std::ranges::count(how_.scales, 0) == std::ssize(how_.scales),
                        "scales are for 8-bit floats, which are not supported");
        require_support(
            !is_complex(arithmetic_.computed) || (how_.epilogue == CUBLASLT_EPILOGUE_DEFAULT && !has_vectors()),
            "complex products have no epilogues or vectors of factors");
        if (how_.fill != CUBLAS_FILL_MODE_FULL) {
            require_support(
                how_.epilogue == CUBLASLT_EPILOGUE_DEFAULT && !has_vectors() && arithmetic_.computed != Type::i32,
                "a triangular result has no epilogue");
        }
    }

    void run(Work& work, const void* alpha, const void* beta);

private:
    bool has_vectors() const { return how_.pointer_mode >= CUBLASLT_POINTER_MODE_DEVICE_VECTOR; }
    Epilogue epilogue_for(const void* alpha, const void* beta) const;
    Matrix bias() const;
    void run_in_steps(Work& work, Epilogue epilogue) const;

    Multiplication how_;
    Steps steps_;
    Operand a_, b_, c_, d_;
    Arithmetic arithmetic_;
    Index m_, n_, k_, batch_;
};

Matrix Plan::bias() const {
    require(how_.bias, "the epilogue needs a bias pointer");
    const Type usual = d_.matrix.type == Type::i8 ? arithmetic_.factors : d_.matrix.type;
    return dense(how_.bias, how_.bias_type < 0 ? usual : element_type(static_cast<cudaDataType>(how_.bias_type)), 0,
                 how_.bias_stride);
}

Epilogue Plan::epilogue_for(const void* alpha, const void* beta) const {
    Epilogue p{.m = m_, .n = n_, .batch = batch_, .c = c_.matrix, .d = d_.matrix, .activation = steps_.activation};
    const Type factors = arithmetic_.factors;
    const bool on_device = how_.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE;
    if (has_vectors()) {
        require(alpha, "the pointer to alpha is null");
        p.alphas = dense(address_of(alpha), factors, 0, how_.alpha_stride);
    } else {
        p.alpha = scalar_at(alpha, factors, on_device);
    }
    if (how_.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR) {
        require(beta, "the pointer to beta is null");
        p.betas = dense(address_of(beta), factors, 0);
    } else if (how_.pointer_mode != CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO) {
        p.beta = scalar_at(beta, factors, on_device);
    }
    require(p.d.data && (p.c.data || (p.beta.is(0) && !p.betas.data)), "the pointer to a matrix is null");
    if (steps_.adds_bias) p.bias = bias();
    if (steps_.has_auxiliary) {
        require(how_.auxiliary && how_.auxiliary_leading >= m_,
                "the auxiliary matrix is null, or its leading dimension too small");
        require(steps_.activation != Activation::relu || (how_.auxiliary_leading | how_.auxiliary_stride) % 8 == 0,
                "the columns of the auxiliary bits do not start at whole bytes");
        const Type type =
            how_.auxiliary_type < 0 ? p.d.type : element_type(static_cast<cudaDataType>(how_.auxiliary_type));
        p.auxiliary = dense(how_.auxiliary, type, how_.auxiliary_leading, how_.auxiliary_stride);
    }
    return p;
}

void Plan::run_in_steps(Work& work, Epilogue p) const {
    Scratch scratch(work);
    p.product = temporary(scratch, arithmetic_.computed, m_, n_, batch_);
    multiply(work, arithmetic_.computed, {m_, n_, k_, 1, a_.matrix, b_.matrix, 0, p.product, p.product, batch_});
    const Type real = arithmetic_.computed == Type::f64 ? Type::f64 : Type::f32;
    work.launch(real, blocks_for_rows(m_, n_ * batch_), p);
    if (p.activation == Activation::relu && steps_.has_auxiliary)
        work.launch(real, blocks_for_rows(parts_of(m_, 8), n_ * batch_), SignPacking{m_, n_, batch_, p.d, p.auxiliary});
}

void Plan::run(Work& work, const void* alpha, const void* beta) {
    if (m_ == 0 || n_ == 0) return;
    Scratch scratch(work);
    for (Operand* operand : {&a_, &b_, &c_, &d_}) operand->untile(work, scratch);
    if (how_.fill != CUBLAS_FILL_MODE_FULL) d_.matrix = triangle(d_.matrix, how_.fill == CUBLAS_FILL_MODE_LOWER);
    const Epilogue p = epilogue_for(alpha, beta);
    const bool scales_integers =
        arithmetic_.computed == Type::i32 && (arithmetic_.factors != Type::i32 || p.d.type != Type::i32);
    if (p.activation != Activation::none || has_vectors() || scales_integers || (p.bias.data && !p.beta.is(0))) {
        run_in_steps(work, p);
    } else {
        // A bias alone is a matrix c whose columns are all the same.
        multiply(work, arithmetic_.computed,
                 {m_, n_, k_, p.alpha, a_.matrix, b_.matrix, p.bias.data ? Scalar(1) : p.beta,
                  p.bias.data ? p.bias : p.c, p.d, batch_});
    }
    if (steps_.sums_a) sum_rows(work, m_, k_, a_.matrix, bias(), batch_);
    if (steps_.sums_b) sum_rows(work, n_, k_, b_.matrix.transposed(), bias(), batch_);
    if (steps_.sums_d) sum_rows(work, m_, n_, p.d, bias(), batch_);
    d_.write_back(work);
}

cublasLtMatmulHeuristicResult_t the_algorithm() {
    cublasLtMatmulHeuristicResult_t result{.state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
    as<Algorithm>(&result.algo) = {};
    return result;
}

}  // namespace

namespace api {

void cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor, const void* alpha, const void* a,
                    cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                    const void* c, cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                    const cublasLtMatmulAlgo_t*, void* workspace, size_t workspace_bytes, cudaStream_t stream) {
    require_handle(handle);
    Work work(stream, {workspace, workspace_bytes});
    Plan(descriptor, a, a_layout, b, b_layout, c, c_layout, d, d_layout).run(work, alpha, beta);
}

void cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor, cublasLtMatrixLayout_t a,
                             cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                             const cublasLtMatmulAlgo_t* algorithm, cublasLtMatmulHeuristicResult_t* result) {
    require_handle(handle);
    const Plan checked(descriptor, nullptr, a, nullptr, b, nullptr, c, nullptr, d);
    const cublasLtMatmulAlgo_t kept = required(algorithm);
    required(result) = the_algorithm();
    result->algo = kept;
}

void cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor, cublasLtMatrixLayout_t a,
                                    cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                    cublasLtMatmulPreference_t, int wanted, cublasLtMatmulHeuristicResult_t* results,
                                    int* count) {
    require_handle(handle);
    required(count) = 0;
    require(wanted > 0 && results, "there is no room for a result");
    const Plan checked(descriptor, nullptr, a, nullptr, b, nullptr, c, nullptr, d);
    std::fill_n(results, wanted, cublasLtMatmulHeuristicResult_t{.state = CUBLAS_STATUS_NOT_SUPPORTED});
    results[0] = the_algorithm();
    *count = 1;
}

void cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t compute, cudaDataType_t scale,
                            cudaDataType_t a, cudaDataType_t b, cudaDataType_t c, cudaDataType_t d, int id,
                            cublasLtMatmulAlgo_t* algorithm) {
    require_handle(handle);
    arithmetic_of(compute, scale, element_type(a), element_type(b), element_type(c), element_type(d));
    require(id >= 0, "the algorithm's id is negative");
    as<Algorithm>(algorithm) = {.id = id};
}

void cublasLtMatmulAlgoGetIds(cublasLtHandle_t handle, cublasComputeType_t compute, cudaDataType_t scale,
                              cudaDataType_t a, cudaDataType_t b, cudaDataType_t c, cudaDataType_t d, int wanted,
                              int* ids, int* count) {
    required(count) = 0;
    require(wanted > 0 && ids, "there is no room for a result");
    cublasLtMatmulAlgo_t checked;
    api::cublasLtMatmulAlgoInit(handle, compute, scale, a, b, c, d, 0, &checked);
    ids[0] = 0, *count = 1;
}

void cublasLtMatrixTransform(cublasLtHandle_t handle, cublasLtMatrixTransformDesc_t descriptor, const void* alpha,
                             const void* a, cublasLtMatrixLayout_t a_layout, const void* beta, const void* b,
                             cublasLtMatrixLayout_t b_layout, void* c, cublasLtMatrixLayout_t c_layout,
                             cudaStream_t stream) {
    require_handle(handle);
    const Transformation& how = as<Transformation>(descriptor);
    require_support(static_cast<unsigned>(how.pointer_mode) <= CUBLASLT_POINTER_MODE_DEVICE,
                    "vectors of factors are not supported here");
    Work work(stream);
    Scratch scratch(work);
    Operand result(c_layout, c);
    result.untile(work, scratch);
    const Type factors = element_type(how.scale_type);
    Combination p{.m = result.rows, .n = result.columns, .d = result.matrix, .batch = result.batch};
    Type computed = computed_in(factors);
    const auto accept = [&](Type type) {
        require_support(is_complex(type) || is_complex(computed)
                            ? type == computed
                            : computed != Type::i32 || type == Type::i8 || type == Type::i32,
                        "the matrices' types do not go with that of the factors");
        if (type == Type::f64) computed = type;
    };
    const auto term = [&](Scalar& factor, Matrix& matrix, const void* pointer, const void* data,
                          cublasLtMatrixLayout_t layout, cublasOperation_t operation) {
        if (pointer) factor = scalar_at(pointer, factors, how.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE);
        if (factor.is(0) || (factor.address && !layout)) return void(factor = 0);
        Operand operand(layout, data, operation);
        require(operand.suits(p.m, p.n, p.batch), "the matrices' sizes do not agree");
        operand.untile(work, scratch);
        accept((matrix = operand.matrix).type);
    };
    accept(p.d.type);
    term(p.alpha, p.a, alpha, a, a_layout, how.op_a);
    term(p.beta, p.b, beta, b, b_layout, how.op_b);
    combine(work, computed, p);
    result.write_back(work);
}

}  // namespace api
}  // namespace zluda::maths
