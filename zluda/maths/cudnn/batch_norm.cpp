// Batch normalisation. It needs no workspace and keeps nothing in reserve.
#include <algorithm>

#include "generated/cudnn_api.h"

namespace zluda::maths {
namespace {

using Shape = cudnnTensorDescriptor_t;
using Mode = cudnnBatchNormMode_t;
using Steps = cudnnBatchNormOps_t;
using Activation = cudnnActivationDescriptor_t;

/// The shape of the scale, the bias and the statistics.
Tensor parameter_shape(Tensor x, Mode mode) {
    require(static_cast<unsigned>(mode) <= CUDNN_BATCHNORM_SPATIAL_PERSISTENT, "the mode is unknown");
    x.size[0] = 1;
    if (mode != CUDNN_BATCHNORM_PER_ACTIVATION) std::fill(x.size.begin() + 2, x.size.end(), 1);
    x.type = x.type == Type::f64 ? Type::f64 : Type::f32;
    return x.packed();
}

class Normalisation {
public:
    Normalisation(cudnnHandle_t handle, Mode mode, const Tensor& input, Shape parameters, double its_epsilon)
        : work(stream_of(handle)), scratch(work), x(input), epsilon(its_epsilon), shape_(shape_of(parameters)) {
        const Tensor expected = parameter_shape(x, mode);
        require(shape_.size == expected.size && shape_.type == expected.type,
                "the parameters' shape or type does not suit the input");
        require(epsilon >= CUDNN_BN_MIN_EPSILON, "epsilon is negative");
    }

    Tensor parameter(const void* data) const { return tensor_at(&shape_, data); }
    Tensor temporary() { return temporary_like(scratch, shape_); }
    double samples() const { return static_cast<double>(x.count()) / static_cast<double>(shape_.count()); }

    /// In two passes, since the difference of two large sums would lose the variance.
    void measure(const Tensor& mean, const Tensor& variance) {
        fold(work, Fold::sum, {Formula::copy}, {x}, mean, {1 / samples()});
        fold(work, Fold::sum, {Formula::square}, {x, mean}, variance, {1 / samples()});
    }

    void apply(const Tensor& mean, const Tensor& variance, const void* scale, const void* bias, const Tensor& y,
               Blend blend) {
        require_same_shape(x, y);
        map(work, {Formula::normalise, epsilon}, {x, mean, mean, parameter(scale), variance, parameter(bias)}, y,
            blend);
    }

    Work work;
    Scratch scratch;
    const Tensor x;
    const double epsilon;

private:
    const Tensor shape_;
};

bool activates(Steps steps) {
    require(static_cast<unsigned>(steps) <= CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION, "the operations are unknown");
    return steps != CUDNN_BATCHNORM_OPS_BN;
}

}  // namespace

namespace api {

void cudnnDeriveBNTensorDescriptor(Shape result, Shape x, Mode mode) {
    required(result) = {parameter_shape(shape_of(x), mode)};
}

void cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(cudnnHandle_t, Mode, Steps, Shape, Shape, Shape, Shape,
                                                              Activation, size_t* bytes) {
    required(bytes) = 0;
}
void cudnnGetBatchNormalizationBackwardExWorkspaceSize(cudnnHandle_t, Mode, Steps, Shape, Shape, Shape, Shape, Shape,
                                                       Shape, Activation, size_t* bytes) {
    required(bytes) = 0;
}
void cudnnGetBatchNormalizationTrainingExReserveSpaceSize(cudnnHandle_t, Mode, Steps, Activation, Shape,
                                                          size_t* bytes) {
    required(bytes) = 0;
}

void cudnnBatchNormalizationForwardInference(cudnnHandle_t handle, Mode mode, const void* alpha, const void* beta,
                                             Shape x_shape, const void* x, Shape y_shape, void* y, Shape parameters,
                                             const void* scale, const void* bias, const void* mean,
                                             const void* variance, double epsilon) {
    Normalisation n(handle, mode, tensor_at(x_shape, x), parameters, epsilon);
    n.apply(n.parameter(mean), n.parameter(variance), scale, bias, tensor_at(y_shape, y), blend_for(n.x, alpha, beta));
}

void cudnnBatchNormalizationForwardTrainingEx(cudnnHandle_t handle, Mode mode, Steps steps, const void* alpha,
                                              const void* beta, Shape x_shape, const void* x, Shape z_shape,
                                              const void* z, Shape y_shape, void* y, Shape parameters,
                                              const void* scale, const void* bias, double momentum, void* running_mean,
                                              void* running_variance, double epsilon, void* saved_mean,
                                              void* saved_inverse, Activation activation, void*, size_t, void*,
                                              size_t) {
    require(!running_mean == !running_variance && !saved_mean == !saved_inverse, "one of a pair of statistics is null");
    Normalisation n(handle, mode, tensor_at(x_shape, x), parameters, epsilon);
    const Tensor result = tensor_at(y_shape, y), mean = saved_mean ? n.parameter(saved_mean) : n.temporary(),
                 variance = n.temporary();
    const Blend blend = blend_for(result, alpha, beta);
    n.measure(mean, variance);
    if (activates(steps)) {
        const Tensor normal = temporary_like(n.scratch, result);
        n.apply(mean, variance, scale, bias, normal, {});
        if (steps == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION)
            map(n.work, {Formula::copy}, {tensor_at(z_shape, z)}, normal, {1, 1});
        map(n.work, required(activation).forward(), {normal}, result, blend);
    } else {
        n.apply(mean, variance, scale, bias, result, blend);
    }
    if (saved_inverse) map(n.work, {Formula::inverse_root, epsilon}, {variance}, n.parameter(saved_inverse));
    if (!running_mean) return;
    const double unbiased = n.samples() / greatest(n.samples() - 1, 1.0);
    map(n.work, {Formula::copy}, {mean}, n.parameter(running_mean), {momentum, 1 - momentum});
    map(n.work, {Formula::copy}, {variance}, n.parameter(running_variance), {momentum * unbiased, 1 - momentum});
}

void cudnnBatchNormalizationForwardTraining(cudnnHandle_t handle, Mode mode, const void* alpha, const void* beta,
                                            Shape x_shape, const void* x, Shape y_shape, void* y, Shape parameters,
                                            const void* scale, const void* bias, double momentum, void* running_mean,
                                            void* running_variance, double epsilon, void* saved_mean,
                                            void* saved_inverse) {
    api::cudnnBatchNormalizationForwardTrainingEx(handle, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, x_shape, x,
                                                  nullptr, nullptr, y_shape, y, parameters, scale, bias, momentum,
                                                  running_mean, running_variance, epsilon, saved_mean, saved_inverse,
                                                  nullptr, nullptr, 0, nullptr, 0);
}

void cudnnBatchNormalizationBackwardEx(cudnnHandle_t handle, Mode mode, Steps steps, const void* data_alpha,
                                       const void* data_beta, const void* parameter_alpha, const void* parameter_beta,
                                       Shape x_shape, const void* x, Shape y_shape, const void* y, Shape dy_shape,
                                       const void* dy, Shape dz_shape, void* dz, Shape dx_shape, void* dx,
                                       Shape parameters, const void* scale, const void*, void* d_scale, void* d_bias,
                                       double epsilon, const void* saved_mean, const void* saved_inverse,
                                       Activation activation, void*, size_t, void*, size_t) {
    require(!saved_mean == !saved_inverse, "one of a pair of statistics is null");
    Normalisation n(handle, mode, tensor_at(x_shape, x), parameters, epsilon);
    Tensor gradient = tensor_at(dy_shape, dy);
    const Tensor result = tensor_at(dx_shape, dx);
    require_same_shape(n.x, gradient), require_same_shape(n.x, result);
    const Blend for_data = blend_for(n.x, data_alpha, data_beta),
                for_parameters = blend_for(n.x, parameter_alpha, parameter_beta);
    if (activates(steps)) {
        require_support(required(activation).mode != CUDNN_ACTIVATION_ELU && activation->mode != CUDNN_ACTIVATION_SWISH,
                        "this activation's gradient cannot be told from its output");
        const Tensor outer = std::exchange(gradient, temporary_like(n.scratch, n.x));
        map(n.work, activation->backward(), {outer, tensor_at(y_shape, y)}, gradient);
        if (steps == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION)
            map(n.work, {Formula::copy}, {gradient}, tensor_at(dz_shape, dz), for_data);
    }

    const Tensor mean = saved_mean ? n.parameter(saved_mean) : n.temporary();
    const Tensor inverse = saved_mean ? n.parameter(saved_inverse) : n.temporary();
    if (!saved_mean) n.measure(mean, inverse), map(n.work, {Formula::inverse_root, epsilon}, {inverse}, inverse);

    const Tensor shift = n.temporary(), tilt = n.temporary(), gain = n.temporary();
    fold(n.work, Fold::sum, {Formula::copy}, {gradient}, shift, {1 / n.samples()});
    fold(n.work, Fold::sum, {Formula::centred_product}, {gradient, n.x, mean}, tilt);
    map(n.work, {Formula::multiply}, {tilt, inverse}, tilt);
    map(n.work, {Formula::copy}, {tilt}, n.parameter(d_scale), for_parameters);
    map(n.work, {.kind = Formula::copy, .a_factor = n.samples()}, {shift}, n.parameter(d_bias), for_parameters);
    map(n.work, {Formula::multiply}, {tilt, inverse}, tilt, {1 / n.samples()});
    map(n.work, {Formula::multiply}, {n.parameter(scale), inverse}, gain);
    map(n.work, {Formula::normalise_slope}, {gradient, n.x, mean, gain, tilt, shift}, result, for_data);
}

void cudnnBatchNormalizationBackward(cudnnHandle_t handle, Mode mode, const void* data_alpha, const void* data_beta,
                                     const void* parameter_alpha, const void* parameter_beta, Shape x_shape,
                                     const void* x, Shape dy_shape, const void* dy, Shape dx_shape, void* dx,
                                     Shape parameters, const void* scale, void* d_scale, void* d_bias, double epsilon,
                                     const void* saved_mean, const void* saved_inverse) {
    api::cudnnBatchNormalizationBackwardEx(handle, mode, CUDNN_BATCHNORM_OPS_BN, data_alpha, data_beta, parameter_alpha,
                                           parameter_beta, x_shape, x, nullptr, nullptr, dy_shape, dy, nullptr, nullptr,
                                           dx_shape, dx, parameters, scale, nullptr, d_scale, d_bias, epsilon,
                                           saved_mean, saved_inverse, nullptr, nullptr, 0, nullptr, 0);
}

}  // namespace api
}  // namespace zluda::maths
