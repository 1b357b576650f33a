// What the descriptors of recurrent networks hold.
#pragma once

#include "zluda/maths/core/algebra.h"
#include "zluda/maths/cudnn/descriptors.h"

namespace zluda::maths {

/// Where one direction of one layer has its parameters, in elements. Each matrix is by rows, with its gates in order.
struct LayerWeights {
    static constexpr Index absent = -1;
    Index input, recurrent, projection, input_bias, recurrent_bias;
    Index end;
};

}  // namespace zluda::maths

struct cudnnRNNStruct {
    using Index = zluda::maths::Index;

    cudnnRNNAlgo_t algorithm;
    cudnnRNNMode_t cell;
    cudnnRNNBiasMode_t biases;
    cudnnDirectionMode_t direction;
    cudnnRNNInputMode_t input_mode;
    cudnnDataType_t type, computed;
    cudnnMathType_t math;
    int inputs, hidden, outputs, layers;  ///< `outputs` is less than `hidden` with a projection
    cudnnDropoutDescriptor_t dropout_handle;
    uint32_t flags;
    cudnnDropoutStruct dropout;
    cudnnRNNClipMode_t clipping = CUDNN_RNN_CLIP_NONE;
    cudnnNanPropagation_t clipping_nan = CUDNN_PROPAGATE_NAN;
    double lowest = 0, highest = 0;

    Index directions() const { return direction == CUDNN_BIDIRECTIONAL ? 2 : 1; }
    Index gates() const { return cell == CUDNN_LSTM ? 4 : cell == CUDNN_GRU ? 3 : 1; }
    Index inputs_of(Index layer) const { return layer == 0 ? inputs : directions() * outputs; }
    /// The directions of all layers are numbered together.
    zluda::maths::LayerWeights weights(Index pass) const;
    size_t weight_bytes() const;
};

struct cudnnRNNDataStruct {
    cudnnDataType_t type;
    cudnnRNNDataLayout_t layout;
    int times, features;
    std::vector<int> lengths;
    std::optional<double> padding;
};

namespace zluda::maths {

/// Both throw unless the descriptor has been set.
const cudnnRNNStruct& network_of(cudnnRNNDescriptor_t descriptor);
const cudnnRNNDataStruct& sequences_of(cudnnRNNDataDescriptor_t descriptor);

}  // namespace zluda::maths
