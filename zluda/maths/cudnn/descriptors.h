// What cuDNN's handle and its older descriptors hold.
#pragma once

#include <cudnn.h>

#include "zluda/maths/cudnn/tensors.h"

struct cudnnContext {
    zluda::maths::Stream stream = nullptr;
};

struct cudnnTensorStruct : zluda::maths::Tensor {};

struct cudnnFilterStruct : zluda::maths::Tensor {
    cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;
};

struct cudnnActivationStruct {
    cudnnActivationMode_t mode = CUDNN_ACTIVATION_SIGMOID;
    cudnnNanPropagation_t nan = CUDNN_NOT_PROPAGATE_NAN;
    double coefficient = 0, swish_beta = 1;

    zluda::maths::Formula forward() const;
    /// Of the output's gradient, and of the output if `is_by_output`, or else of the input.
    zluda::maths::Formula backward() const;
    bool is_by_output() const { return mode == CUDNN_ACTIVATION_SIGMOID || mode == CUDNN_ACTIVATION_TANH; }
};

struct cudnnDropoutStruct {
    float rate = 0;
    void* states = nullptr;  ///< a seed, and the number of masks drawn since
    unsigned long long seed = 0;

    /// `mask` is packed bytes.
    void draw(zluda::maths::Work& work, const zluda::maths::Tensor& mask) const;
    void apply(zluda::maths::Work& work, const zluda::maths::Tensor& x, const zluda::maths::Tensor& mask,
               const zluda::maths::Tensor& y) const;
};

namespace zluda::maths {

const char* status_name(int status);

Type element_type(cudnnDataType_t type);
cudnnDataType_t data_type(Type type);

/// Checks the rank, the sizes and the strides. Without strides it is packed in C's order.
template <typename Integer>
Tensor make_tensor(cudnnDataType_t type, Index rank, const Integer* sizes, const Integer* strides) {
    require(rank > 0 && sizes, "the tensor has no dimensions");
    require_support(rank <= Tensor::max_rank, "a tensor has at most eight dimensions");
    Tensor tensor{.type = element_type(type), .rank = static_cast<int>(rank)};
    double count = 1;
    for (int i = 0; i < rank; ++i) {
        require(sizes[i] > 0 && (!strides || strides[i] >= 0), "a size is not positive, or a stride is negative");
        tensor.size[i] = sizes[i], tensor.stride[i] = strides ? strides[i] : 0;
        count *= static_cast<double>(sizes[i]);
    }
    require_support(count < 0x1p48, "the tensor has 2^48 elements or more");
    return strides ? tensor : tensor.packed();
}

/// What a descriptor that has been set describes.
const Tensor& shape_of(const Tensor* descriptor);
Tensor tensor_at(const Tensor* descriptor, const void* data);

/// The factors are floats, unless the result is of doubles.
Scalar factor_for(const Tensor& result, const void* factor);
inline Blend blend_for(const Tensor& result, const void* alpha, const void* beta) {
    return {factor_for(result, alpha), factor_for(result, beta)};
}

/// Along each dimension where the result's size is 1.
void reduce(Work& work, cudnnReduceTensorOp_t operation, cudnnNanPropagation_t nan, const Tensor& input,
            const Tensor& result, Blend blend = {});

inline Stream stream_of(cudnnHandle_t handle) {
    require(handle, "the handle is null");
    return handle->stream;
}

template <typename Descriptor>
void create(Descriptor** result) {
    Descriptor*& made = required(result);
    made = new Descriptor{};
}

}  // namespace zluda::maths
