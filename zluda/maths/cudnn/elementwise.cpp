// Arithmetic on whole tensors, activations, softmax and dropout.
#include <cmath>

#include "generated/cudnn_api.h"

using namespace zluda::maths;

struct cudnnOpTensorStruct {
    cudnnOpTensorOp_t operation;
    cudnnDataType_t computed;
    cudnnNanPropagation_t nan;
};

Formula cudnnActivationStruct::forward() const {
    const auto clipped_at = [&](double top) {
        return Formula{.kind = Formula::relu, .q = top, .drops_nan = nan != CUDNN_PROPAGATE_NAN};
    };
    switch (mode) {
    case CUDNN_ACTIVATION_SIGMOID: return {Formula::sigmoid};
    case CUDNN_ACTIVATION_RELU: return clipped_at(INFINITY);
    case CUDNN_ACTIVATION_TANH: return {Formula::tanh};
    case CUDNN_ACTIVATION_CLIPPED_RELU: return clipped_at(coefficient);
    case CUDNN_ACTIVATION_ELU: return {Formula::elu, coefficient};
    case CUDNN_ACTIVATION_SWISH: return {Formula::swish, swish_beta};
    default: return {Formula::copy};
    }
}

Formula cudnnActivationStruct::backward() const {
    Formula formula = forward();
    if (formula.kind != Formula::copy)
        formula.kind = static_cast<Formula::Kind>(formula.kind - Formula::relu + Formula::relu_by_input);
    return formula;
}

void cudnnDropoutStruct::draw(Work& work, const Tensor& mask) const {
    require(states, "the dropout descriptor has no states");
    work.launch_threads(Type::f32, mask.count(), Mask{mask.data, address_of(states), mask.count(), rate});
    work.launch(Type::f32, 1, Mask{.state = address_of(states)});
}

void cudnnDropoutStruct::apply(Work& work, const Tensor& x, const Tensor& mask, const Tensor& y) const {
    map(work, {.kind = Formula::multiply, .b_factor = rate < 1 ? 1 / (1.0 - rate) : 0}, {x, mask}, y);
}

namespace zluda::maths {
namespace {

using Shape = cudnnTensorDescriptor_t;

constexpr size_t dropout_state_bytes = 256;

/// One for each set of elements that sum to 1.
Tensor softmax_totals(cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode, Tensor x) {
    require(static_cast<unsigned>(algorithm) <= CUDNN_SOFTMAX_LOG &&
                static_cast<unsigned>(mode) <= CUDNN_SOFTMAX_MODE_CHANNEL,
            "the algorithm or the mode is unknown");
    std::fill(x.size.begin() + 1, mode == CUDNN_SOFTMAX_MODE_CHANNEL ? x.size.begin() + 2 : x.size.end(), 1);
    return x;
}

Tensor mask_in(const void* reserve, size_t bytes, const Tensor& x) {
    Tensor mask = tensor_at(&x, reserve).packed();
    require(bytes >= static_cast<size_t>(x.count()), "the reserve space is too small");
    mask.type = Type::u8;
    return mask;
}

}  // namespace

namespace api {

void cudnnSetTensor(cudnnHandle_t handle, Shape shape, void* y, const void* value) {
    Work work(stream_of(handle));
    map(work, {Formula::constant, scalar_at(value, shape_of(shape).type)}, {}, tensor_at(shape, y));
}

void cudnnAddTensor(cudnnHandle_t handle, const void* alpha, Shape a_shape, const void* a, const void* beta,
                    Shape c_shape, void* c) {
    Work work(stream_of(handle));
    map(work, {Formula::copy}, {tensor_at(a_shape, a)}, tensor_at(c_shape, c),
        blend_for(shape_of(c_shape), alpha, beta));
}

void cudnnScaleTensor(cudnnHandle_t handle, Shape shape, void* y, const void* alpha) {
    constexpr double zero = 0;
    api::cudnnAddTensor(handle, alpha, shape, y, &zero, shape, y);
}

void cudnnTransformTensor(cudnnHandle_t handle, const void* alpha, Shape x_shape, const void* x, const void* beta,
                          Shape y_shape, void* y) {
    require_same_shape(shape_of(x_shape), shape_of(y_shape));
    api::cudnnAddTensor(handle, alpha, x_shape, x, beta, y_shape, y);
}

void cudnnCreateOpTensorDescriptor(cudnnOpTensorDescriptor_t* result) { create(result); }
void cudnnDestroyOpTensorDescriptor(cudnnOpTensorDescriptor_t how) { delete how; }
void cudnnSetOpTensorDescriptor(cudnnOpTensorDescriptor_t how, cudnnOpTensorOp_t operation, cudnnDataType_t computed,
                                cudnnNanPropagation_t nan) {
    require(static_cast<unsigned>(operation) <= CUDNN_OP_TENSOR_NOT, "the operation is unknown");
    required(how) = {operation, computed, nan};
}
void cudnnGetOpTensorDescriptor(cudnnOpTensorDescriptor_t how, cudnnOpTensorOp_t* operation, cudnnDataType_t* computed,
                                cudnnNanPropagation_t* nan) {
    set_if_wanted(operation, required(how).operation), set_if_wanted(computed, how->computed),
        set_if_wanted(nan, how->nan);
}

void cudnnOpTensor(cudnnHandle_t handle, cudnnOpTensorDescriptor_t how, const void* a_factor, Shape a_shape,
                   const void* a, const void* b_factor, Shape b_shape, const void* b, const void* beta, Shape c_shape,
                   void* c) {
    constexpr Formula::Kind kinds[] = {Formula::add,     Formula::multiply, Formula::minimum,
                                       Formula::maximum, Formula::root,     Formula::complement};
    const Tensor result = tensor_at(c_shape, c), first = tensor_at(a_shape, a);
    Formula formula{.kind = kinds[required(how).operation], .a_factor = factor_for(result, a_factor)};
    formula.drops_nan = how->nan != CUDNN_PROPAGATE_NAN;
    const bool is_binary = how->operation < CUDNN_OP_TENSOR_SQRT;
    if (is_binary) formula.b_factor = factor_for(result, b_factor);
    Work work(stream_of(handle));
    map(work, formula, {first, is_binary ? tensor_at(b_shape, b) : first}, result, {1, factor_for(result, beta)});
}

void cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t* result) { create(result); }
void cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t how) { delete how; }
void cudnnSetActivationDescriptor(cudnnActivationDescriptor_t how, cudnnActivationMode_t mode,
                                  cudnnNanPropagation_t nan, double coefficient) {
    require(static_cast<unsigned>(mode) <= CUDNN_ACTIVATION_SWISH, "the activation is unknown");
    required(how).mode = mode, how->nan = nan, how->coefficient = coefficient;
}
void cudnnGetActivationDescriptor(cudnnActivationDescriptor_t how, cudnnActivationMode_t* mode,
                                  cudnnNanPropagation_t* nan, double* coefficient) {
    set_if_wanted(mode, required(how).mode), set_if_wanted(nan, how->nan), set_if_wanted(coefficient, how->coefficient);
}
void cudnnSetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t how, double beta) {
    required(how).swish_beta = beta;
}
void cudnnGetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t how, double* beta) {
    required(beta) = required(how).swish_beta;
}

void cudnnActivationForward(cudnnHandle_t handle, cudnnActivationDescriptor_t how, const void* alpha, Shape x_shape,
                            const void* x, const void* beta, Shape y_shape, void* y) {
    require_same_shape(shape_of(x_shape), shape_of(y_shape));
    Work work(stream_of(handle));
    map(work, required(how).forward(), {tensor_at(x_shape, x)}, tensor_at(y_shape, y),
        blend_for(*y_shape, alpha, beta));
}

void cudnnActivationBackward(cudnnHandle_t handle, cudnnActivationDescriptor_t how, const void* alpha, Shape y_shape,
                             const void* y, Shape dy_shape, const void* dy, Shape x_shape, const void* x,
                             const void* beta, Shape dx_shape, void* dx) {
    require_same_shape(shape_of(dy_shape), shape_of(dx_shape));
    const Tensor known = required(how).is_by_output() ? tensor_at(y_shape, y) : tensor_at(x_shape, x);
    Work work(stream_of(handle));
    map(work, how->backward(), {tensor_at(dy_shape, dy), known}, tensor_at(dx_shape, dx),
        blend_for(*dx_shape, alpha, beta));
}

void cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode,
                         const void* alpha, Shape x_shape, const void* x, const void* beta, Shape y_shape, void* y) {
    require_same_shape(shape_of(x_shape), shape_of(y_shape));
    Work work(stream_of(handle));
    softmax(work, tensor_at(x_shape, x), tensor_at(y_shape, y), softmax_totals(algorithm, mode, *x_shape),
            algorithm == CUDNN_SOFTMAX_LOG, blend_for(*y_shape, alpha, beta));
}

void cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode,
                          const void* alpha, Shape y_shape, const void* y, Shape dy_shape, const void* dy,
                          const void* beta, Shape dx_shape, void* dx) {
    const Tensor output = tensor_at(y_shape, y), gradient = tensor_at(dy_shape, dy), result = tensor_at(dx_shape, dx);
    require_same_shape(output, gradient), require_same_shape(output, result);
    Work work(stream_of(handle));
    Scratch scratch(work);
    const Tensor total = temporary_like(scratch, softmax_totals(algorithm, mode, output));
    const bool is_log = algorithm == CUDNN_SOFTMAX_LOG;
    fold(work, Fold::sum, {is_log ? Formula::copy : Formula::multiply}, {gradient, output}, total);
    map(work, {is_log ? Formula::log_softmax_slope : Formula::centred_product},
        {is_log ? gradient : output, is_log ? output : gradient, total}, result, blend_for(result, alpha, beta));
}

void cudnnCreateDropoutDescriptor(cudnnDropoutDescriptor_t* result) { create(result); }
void cudnnDestroyDropoutDescriptor(cudnnDropoutDescriptor_t how) { delete how; }
void cudnnDropoutGetStatesSize(cudnnHandle_t, size_t* bytes) { required(bytes) = dropout_state_bytes; }
void cudnnDropoutGetReserveSpaceSize(Shape x, size_t* bytes) { required(bytes) = shape_of(x).count(); }

void cudnnRestoreDropoutDescriptor(cudnnDropoutDescriptor_t how, cudnnHandle_t, float rate, void* states, size_t bytes,
                                   unsigned long long seed) {
    require(rate >= 0 && rate <= 1, "the rate is not between 0 and 1");
    require(!states || bytes >= dropout_state_bytes, "the room for the states is too small");
    required(how) = {rate, states, seed};
}
void cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t how, cudnnHandle_t handle, float rate, void* states,
                               size_t bytes, unsigned long long seed) {
    api::cudnnRestoreDropoutDescriptor(how, handle, rate, states ? states : required(how).states,
                                       states ? bytes : dropout_state_bytes, seed);
    if (!states) return;
    // The seed goes into the states, since those who restore them need not give it again.
    Work work(stream_of(handle));
    work.clear(address_of(states), dropout_state_bytes);
    for (const int half : {0, 1}) work.fill(address_of(states) + half * sizeof(int), 1, seed >> 32 * half);
}
void cudnnGetDropoutDescriptor(cudnnDropoutDescriptor_t how, cudnnHandle_t, float* rate, void** states,
                               unsigned long long* seed) {
    set_if_wanted(rate, required(how).rate), set_if_wanted(states, how->states), set_if_wanted(seed, how->seed);
}

void cudnnDropoutForward(cudnnHandle_t handle, cudnnDropoutDescriptor_t how, Shape x_shape, const void* x,
                         Shape y_shape, void* y, void* reserve, size_t bytes) {
    require_same_shape(shape_of(x_shape), shape_of(y_shape));
    Work work(stream_of(handle));
    required(how).draw(work, mask_in(reserve, bytes, *x_shape));
    api::cudnnDropoutBackward(handle, how, x_shape, x, y_shape, y, reserve, bytes);
}

void cudnnDropoutBackward(cudnnHandle_t handle, cudnnDropoutDescriptor_t how, Shape dy_shape, const void* dy,
                          Shape dx_shape, void* dx, void* reserve, size_t bytes) {
    require_same_shape(shape_of(dy_shape), shape_of(dx_shape));
    Work work(stream_of(handle));
    required(how).apply(work, tensor_at(dy_shape, dy), mask_in(reserve, bytes, *dy_shape), tensor_at(dx_shape, dx));
}

}  // namespace api
}  // namespace zluda::maths
