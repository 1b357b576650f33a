// The loss of connectionist temporal classification.
#include "generated/cudnn_api.h"

struct cudnnCTCLossStruct {
    cudnnDataType_t computed = CUDNN_DATA_FLOAT;
    cudnnLossNormalizationMode_t normalisation = CUDNN_LOSS_NORMALIZATION_NONE;
    int gradient_mode = 0;  ///< labels that do not fit always get zero gradients
    int max_label_length = 255;
};

namespace zluda::maths {
namespace {

using Shape = cudnnTensorDescriptor_t;
using Described = cudnnCTCLossDescriptor_t;
using Normalisation = cudnnLossNormalizationMode_t;

/// `p` has the labels, the lengths and the costs.
void align(Work& work, const cudnnCTCLossStruct& how, const Tensor& input, Shape gradient_shape, void* gradients,
           Alignment p) {
    require(input.rank == 3 && p.labels && p.label_lengths && p.lengths && p.costs,
            "a pointer is null, or the input is not of three dimensions");
    require_support(input.type == Type::f32 || input.type == Type::f64, "the CTC loss takes floats or doubles");
    Scratch scratch(work);
    const Tensor logs = temporary_like(scratch, input), slopes = temporary_like(scratch, input);
    if (how.normalisation == CUDNN_LOSS_NORMALIZATION_SOFTMAX) {
        softmax(work, input, logs, input.narrowed(2, 0, 1), true);
    } else {
        map(work, {Formula::logarithm}, {input}, logs);
    }
    p.times = input.size[0], p.batch = input.size[1], p.classes = input.size[2];
    p.log_probabilities = logs.data, p.gradients = gradients ? slopes.data : 0;
    p.paths = scratch.take(p.batch * (p.times + 2) * p.max_states, input.type);
    work.launch(input.type, p.batch, p);
    if (!gradients) return;
    require_same_shape(input, shape_of(gradient_shape));
    map(work, {Formula::copy}, {slopes}, tensor_at(gradient_shape, gradients));
}

void set(Described how, const cudnnCTCLossStruct& values) {
    require(
        static_cast<unsigned>(values.normalisation) <= CUDNN_LOSS_NORMALIZATION_SOFTMAX && values.max_label_length >= 0,
        "the normalisation is unknown, or the labels' length is negative");
    required(how) = values;
}

template <typename GradientMode>
void get(Described how, cudnnDataType_t* computed, Normalisation* normalisation, GradientMode* mode, int* max_length) {
    set_if_wanted(computed, required(how).computed), set_if_wanted(normalisation, how->normalisation);
    set_if_wanted(mode, how->gradient_mode), set_if_wanted(max_length, how->max_label_length);
}

}  // namespace

namespace api {

void cudnnCreateCTCLossDescriptor(Described* result) { create(result); }
void cudnnDestroyCTCLossDescriptor(Described how) { delete how; }

void cudnnSetCTCLossDescriptor(Described how, cudnnDataType_t computed) { set(how, {computed}); }
void cudnnSetCTCLossDescriptorEx(Described how, cudnnDataType_t computed, Normalisation normalisation,
                                 cudnnNanPropagation_t mode) {
    set(how, {computed, normalisation, mode});
}
void cudnnSetCTCLossDescriptor_v8(Described how, cudnnDataType_t computed, Normalisation normalisation,
                                  cudnnNanPropagation_t mode, int max_length) {
    set(how, {computed, normalisation, mode, max_length});
}
void cudnnSetCTCLossDescriptor_v9(Described how, cudnnDataType_t computed, Normalisation normalisation,
                                  cudnnCTCGradMode_t mode, int max_length) {
    set(how, {computed, normalisation, mode, max_length});
}

void cudnnGetCTCLossDescriptor(Described how, cudnnDataType_t* computed) {
    required(computed) = required(how).computed;
}
void cudnnGetCTCLossDescriptorEx(Described how, cudnnDataType_t* computed, Normalisation* normalisation,
                                 cudnnNanPropagation_t* mode) {
    get(how, computed, normalisation, mode, nullptr);
}
void cudnnGetCTCLossDescriptor_v8(Described how, cudnnDataType_t* computed, Normalisation* normalisation,
                                  cudnnNanPropagation_t* mode, int* max_length) {
    get(how, computed, normalisation, mode, max_length);
}
void cudnnGetCTCLossDescriptor_v9(Described how, cudnnDataType_t* computed, Normalisation* normalisation,
                                  cudnnCTCGradMode_t* mode, int* max_length) {
    get(how, computed, normalisation, mode, max_length);
}

void cudnnGetCTCLossWorkspaceSize(cudnnHandle_t, Shape, Shape, const int*, const int*, const int*, cudnnCTCLossAlgo_t,
                                  Described, size_t* bytes) {
    required(bytes) = 0;
}
void cudnnGetCTCLossWorkspaceSize_v8(cudnnHandle_t, cudnnCTCLossAlgo_t, Described, Shape, Shape, size_t* bytes) {
    required(bytes) = 0;
}

void cudnnCTCLoss(cudnnHandle_t handle, Shape input_shape, const void* input, const int* labels,
                  const int* label_lengths, const int* lengths, void* costs, Shape gradient_shape, void* gradients,
                  cudnnCTCLossAlgo_t, Described how, void* workspace, size_t bytes) {
    const Tensor given = tensor_at(input_shape, input);
    require(label_lengths && lengths, "an array argument is null");
    Index total = 0, longest = 0;
    for (Index i = 0; i < given.size[1]; ++i) {
        require(label_lengths[i] >= 0 && lengths[i] >= 0 && lengths[i] <= given.size[0], "a length is out of range");
        total += label_lengths[i], longest = greatest<Index>(longest, label_lengths[i]);
    }
    require(labels || total == 0, "the labels are null");
    for (Index i = 0; i < total; ++i)
        require(labels[i] >= 0 && labels[i] < given.size[2], "a label is not in the alphabet");

    Work work(stream_of(handle), {workspace, bytes});
    Scratch scratch(work);
    const auto upload = [&](const int* values, Index count) {
        const Address copy = scratch.take(count, Type::i32);
        work.copy(copy, address_of(values), count * size_of(Type::i32));
        return copy;
    };
    align(work, required(how), given, gradient_shape, gradients,
          {.max_states = 2 * longest + 1,
           .labels = upload(labels, total),
           .label_lengths = upload(label_lengths, given.size[1]),
           .lengths = upload(lengths, given.size[1]),
           .costs = address_of(costs)});
}

void cudnnCTCLoss_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t, Described how, Shape input_shape, const void* input,
                     const int* labels, const int* label_lengths, const int* lengths, void* costs, Shape gradient_shape,
                     void* gradients, size_t bytes, void* workspace) {
    Work work(stream_of(handle), {workspace, bytes});
    const Tensor given = tensor_at(input_shape, input);
    const Index longest = least<Index>(required(how).max_label_length, given.size[0]);
    align(work, *how, given, gradient_shape, gradients,
          {.max_states = 2 * longest + 1,
           .labels = address_of(labels),
           .label_lengths = address_of(label_lengths),
           .lengths = address_of(lengths),
           .costs = address_of(costs)});
}

}  // namespace api
}  // namespace zluda::maths
