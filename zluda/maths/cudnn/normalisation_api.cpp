// The cudnnNormalization functions, which are batch normalisation under other names.
#include "generated/cudnn_api.h"

namespace zluda::maths {
namespace {

using Shape = cudnnTensorDescriptor_t;
using Mode = cudnnNormMode_t;
using Steps = cudnnNormOps_t;
using Algorithm = cudnnNormAlgo_t;
using Activation = cudnnActivationDescriptor_t;

cudnnBatchNormMode_t batch_mode(Mode mode, int groups) {
    require(mode == CUDNN_NORM_PER_ACTIVATION || mode == CUDNN_NORM_PER_CHANNEL, "the mode is unknown");
    require_support(groups == 1, "the group count must be 1");
    return mode == CUDNN_NORM_PER_CHANNEL ? CUDNN_BATCHNORM_SPATIAL : CUDNN_BATCHNORM_PER_ACTIVATION;
}

/// The two enumerations count alike.
cudnnBatchNormOps_t batch_steps(Steps steps) { return static_cast<cudnnBatchNormOps_t>(steps); }

void tell_no_bytes(Mode mode, int groups, size_t* bytes) {
    batch_mode(mode, groups);
    required(bytes) = 0;
}

}  // namespace

namespace api {

void cudnnDeriveNormTensorDescriptor(Shape parameters, Shape statistics, Shape x, Mode mode, int groups) {
    for (Shape result : {parameters, statistics})
        api::cudnnDeriveBNTensorDescriptor(result, x, batch_mode(mode, groups));
}

void cudnnGetNormalizationForwardTrainingWorkspaceSize(cudnnHandle_t, Mode mode, Steps, Algorithm, Shape, Shape, Shape,
                                                       Shape, Activation, Shape, size_t* bytes, int groups) {
    tell_no_bytes(mode, groups, bytes);
}
void cudnnGetNormalizationBackwardWorkspaceSize(cudnnHandle_t, Mode mode, Steps, Algorithm, Shape, Shape, Shape, Shape,
                                                Shape, Shape, Activation, Shape, size_t* bytes, int groups) {
    tell_no_bytes(mode, groups, bytes);
}
void cudnnGetNormalizationTrainingReserveSpaceSize(cudnnHandle_t, Mode mode, Steps, Algorithm, Activation, Shape,
                                                   size_t* bytes, int groups) {
    tell_no_bytes(mode, groups, bytes);
}

void cudnnNormalizationForwardInference(cudnnHandle_t handle, Mode mode, Steps steps, Algorithm, const void* alpha,
                                        const void* beta, Shape x_shape, const void* x, Shape parameters,
                                        const void* scale, const void* bias, Shape, const void* mean,
                                        const void* variance, Shape, const void*, Activation, Shape y_shape, void* y,
                                        double epsilon, int groups) {
    require_support(steps == CUDNN_NORM_OPS_NORM, "inference has no addition or activation");
    api::cudnnBatchNormalizationForwardInference(handle, batch_mode(mode, groups), alpha, beta, x_shape, x, y_shape, y,
                                                 parameters, scale, bias, mean, variance, epsilon);
}

void cudnnNormalizationForwardTraining(cudnnHandle_t handle, Mode mode, Steps steps, Algorithm, const void* alpha,
                                       const void* beta, Shape x_shape, const void* x, Shape parameters,
                                       const void* scale, const void* bias, double momentum, Shape, void* running_mean,
                                       void* running_variance, double epsilon, void* saved_mean, void* saved_inverse,
                                       Activation activation, Shape z_shape, const void* z, Shape y_shape, void* y,
                                       void*, size_t, void*, size_t, int groups) {
    api::cudnnBatchNormalizationForwardTrainingEx(handle, batch_mode(mode, groups), batch_steps(steps), alpha, beta,
                                                  x_shape, x, z_shape, z, y_shape, y, parameters, scale, bias, momentum,
                                                  running_mean, running_variance, epsilon, saved_mean, saved_inverse,
                                                  activation, nullptr, 0, nullptr, 0);
}

void cudnnNormalizationBackward(cudnnHandle_t handle, Mode mode, Steps steps, Algorithm, const void* data_alpha,
                                const void* data_beta, const void* parameter_alpha, const void* parameter_beta,
                                Shape x_shape, const void* x, Shape y_shape, const void* y, Shape dy_shape,
                                const void* dy, Shape dz_shape, void* dz, Shape dx_shape, void* dx, Shape parameters,
                                const void* scale, const void* bias, void* d_scale, void* d_bias, double epsilon, Shape,
                                const void* saved_mean, const void* saved_inverse, Activation activation, void*, size_t,
                                void*, size_t, int groups) {
    api::cudnnBatchNormalizationBackwardEx(handle, batch_mode(mode, groups), batch_steps(steps), data_alpha, data_beta,
                                           parameter_alpha, parameter_beta, x_shape, x, y_shape, y, dy_shape, dy,
                                           dz_shape, dz, dx_shape, dx, parameters, scale, bias, d_scale, d_bias,
                                           epsilon, saved_mean, saved_inverse, activation, nullptr, 0, nullptr, 0);
}

}  // namespace api
}  // namespace zluda::maths
