#include <algorithm>

#include "generated/cudnn_api.h"
#include "zluda/maths/cudnn/recurrent.h"

using namespace zluda::maths;

LayerWeights cudnnRNNStruct::weights(Index pass) const {
    LayerWeights at{};
    for (Index each = 0; each <= pass; ++each) {
        const Index layer = each / directions(), rows = gates() * hidden;
        const auto take = [&](bool exists, Index count) {
            return exists ? std::exchange(at.end, at.end + count) : LayerWeights::absent;
        };
        at.input = take(layer > 0 || input_mode == CUDNN_LINEAR_INPUT, rows * inputs_of(layer));
        at.recurrent = take(true, rows * outputs);
        at.projection = take(outputs < hidden, Index{outputs} * hidden);
        at.input_bias = take(biases == CUDNN_RNN_DOUBLE_BIAS || biases == CUDNN_RNN_SINGLE_INP_BIAS, rows);
        at.recurrent_bias = take(biases == CUDNN_RNN_DOUBLE_BIAS || biases == CUDNN_RNN_SINGLE_REC_BIAS, rows);
    }
    return at;
}

size_t cudnnRNNStruct::weight_bytes() const {
    return weights(layers * directions() - 1).end * size_of(element_type(type));
}

namespace zluda::maths {

const cudnnRNNStruct& network_of(cudnnRNNDescriptor_t descriptor) {
    require(descriptor && descriptor->layers > 0, "the network's descriptor is null, or has not been set");
    return *descriptor;
}

const cudnnRNNDataStruct& sequences_of(cudnnRNNDataDescriptor_t descriptor) {
    require(descriptor && descriptor->times > 0, "the sequences' descriptor is null, or has not been set");
    return *descriptor;
}

namespace api {

void cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t* result) { create(result); }
void cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t network) { delete network; }

void cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t network, cudnnRNNAlgo_t algorithm, cudnnRNNMode_t cell,
                              cudnnRNNBiasMode_t biases, cudnnDirectionMode_t direction, cudnnRNNInputMode_t input_mode,
                              cudnnDataType_t type, cudnnDataType_t computed, cudnnMathType_t math, int32_t inputs,
                              int32_t hidden, int32_t outputs, int32_t layers, cudnnDropoutDescriptor_t dropout,
                              uint32_t flags) {
    require(static_cast<unsigned>(cell) <= CUDNN_GRU && static_cast<unsigned>(biases) <= CUDNN_RNN_SINGLE_REC_BIAS &&
                static_cast<unsigned>(direction) <= CUDNN_BIDIRECTIONAL &&
                static_cast<unsigned>(input_mode) <= CUDNN_SKIP_INPUT,
            "a mode is unknown");
    require(std::min({inputs, hidden, outputs, layers}) > 0 && outputs <= hidden, "a size is out of range");
    require(input_mode == CUDNN_LINEAR_INPUT || inputs == hidden,
            "an input that skips its matrix must have the hidden size");
    require_support(outputs == hidden || cell == CUDNN_LSTM, "only LSTM has a projection");
    require_support(element_type(type) <= Type::f64 || is_half(element_type(type)),
                    "recurrent networks take floating-point types");
    required(network) = {algorithm, cell,     biases,  direction, input_mode,
                         type,      computed, math,    inputs,    hidden,
                         outputs,   layers,   dropout, flags,     dropout ? *dropout : cudnnDropoutStruct{}};
}

void cudnnGetRNNDescriptor_v8(cudnnRNNDescriptor_t descriptor, cudnnRNNAlgo_t* algorithm, cudnnRNNMode_t* cell,
                              cudnnRNNBiasMode_t* biases, cudnnDirectionMode_t* direction,
                              cudnnRNNInputMode_t* input_mode, cudnnDataType_t* type, cudnnDataType_t* computed,
                              cudnnMathType_t* math, int32_t* inputs, int32_t* hidden, int32_t* outputs,
                              int32_t* layers, cudnnDropoutDescriptor_t* dropout, uint32_t* flags) {
    const cudnnRNNStruct& n = network_of(descriptor);
    set_if_wanted(algorithm, n.algorithm), set_if_wanted(cell, n.cell), set_if_wanted(biases, n.biases);
    set_if_wanted(direction, n.direction), set_if_wanted(input_mode, n.input_mode);
    set_if_wanted(type, n.type), set_if_wanted(computed, n.computed), set_if_wanted(math, n.math);
    set_if_wanted(inputs, n.inputs), set_if_wanted(hidden, n.hidden), set_if_wanted(outputs, n.outputs);
    set_if_wanted(layers, n.layers), set_if_wanted(dropout, n.dropout_handle), set_if_wanted(flags, n.flags);
}

void cudnnRNNSetClip_v8(cudnnRNNDescriptor_t network, cudnnRNNClipMode_t mode, cudnnNanPropagation_t nan, double lowest,
                        double highest) {
    require(mode == CUDNN_RNN_CLIP_NONE || (mode == CUDNN_RNN_CLIP_MINMAX && lowest <= highest),
            "the mode is unknown, or the range is empty");
    required(network).clipping = mode, network->clipping_nan = nan, network->lowest = lowest,
    network->highest = highest;
}
void cudnnRNNSetClip_v9(cudnnRNNDescriptor_t network, cudnnRNNClipMode_t mode, double lowest, double highest) {
    api::cudnnRNNSetClip_v8(network, mode, CUDNN_PROPAGATE_NAN, lowest, highest);
}
void cudnnRNNGetClip_v8(cudnnRNNDescriptor_t network, cudnnRNNClipMode_t* mode, cudnnNanPropagation_t* nan,
                        double* lowest, double* highest) {
    set_if_wanted(mode, required(network).clipping), set_if_wanted(nan, network->clipping_nan);
    set_if_wanted(lowest, network->lowest), set_if_wanted(highest, network->highest);
}
void cudnnRNNGetClip_v9(cudnnRNNDescriptor_t network, cudnnRNNClipMode_t* mode, double* lowest, double* highest) {
    api::cudnnRNNGetClip_v8(network, mode, nullptr, lowest, highest);
}

/// Every algorithm's name leads to the one method, which needs no preparation.
void cudnnBuildRNNDynamic(cudnnHandle_t, cudnnRNNDescriptor_t network, int) { network_of(network); }

void cudnnGetRNNWeightSpaceSize(cudnnHandle_t, cudnnRNNDescriptor_t network, size_t* bytes) {
    required(bytes) = network_of(network).weight_bytes();
}

void cudnnGetRNNWeightParams(cudnnHandle_t, cudnnRNNDescriptor_t descriptor, int32_t pass, size_t bytes,
                             const void* weights, int32_t id, cudnnTensorDescriptor_t matrix_shape, void** matrix,
                             cudnnTensorDescriptor_t bias_shape, void** bias) {
    const cudnnRNNStruct& n = network_of(descriptor);
    require(pass >= 0 && pass < n.layers * n.directions() && id >= 0 && id < 2 * n.gates() + (n.cell == CUDNN_LSTM),
            "the layer or the matrix's number is out of range");
    require(bytes >= n.weight_bytes(), "the weight space is too small");
    const auto tell = [&](cudnnTensorDescriptor_t shape, void** address, Index start, Index rows, Index columns) {
        const bool exists = start != LayerWeights::absent;
        const Index offset = (start + id % n.gates() * rows * columns) * size_of(element_type(n.type));
        if (address) *address = exists ? reinterpret_cast<void*>(address_of(weights) + offset) : nullptr;
        if (shape)
            *shape = {exists ? make_tensor<Index>(n.type, 3, std::array<Index, 3>{1, rows, columns}.data(), nullptr)
                             : Tensor{}};
    };
    const LayerWeights at = n.weights(pass);
    if (id < n.gates()) {
        tell(matrix_shape, matrix, at.input, n.hidden, n.inputs_of(pass / n.directions()));
        tell(bias_shape, bias, at.input_bias, n.hidden, 1);
    } else if (id < 2 * n.gates()) {
        tell(matrix_shape, matrix, at.recurrent, n.hidden, n.outputs);
        tell(bias_shape, bias, at.recurrent_bias, n.hidden, 1);
    } else {
        tell(matrix_shape, matrix, at.projection, n.outputs, n.hidden);
        tell(bias_shape, bias, LayerWeights::absent, 0, 0);
    }
}

void cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t* result) { create(result); }
void cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t sequences) { delete sequences; }

void cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t sequences, cudnnDataType_t type, cudnnRNNDataLayout_t layout,
                               int times, int batch, int features, const int* lengths, void* padding) {
    require(static_cast<unsigned>(layout) <= CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED, "the layout is unknown");
    require(std::min({times, batch, features}) > 0 && lengths, "a size is not positive, or the lengths are null");
    cudnnRNNDataStruct made{type, layout, times, features, {lengths, lengths + batch}};
    require(std::ranges::min(made.lengths) >= 0 && std::ranges::max(made.lengths) <= times,
            "a sequence's length is out of range");
    require(layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED || std::ranges::is_sorted(made.lengths, std::greater()),
            "packed sequences must come longest first");
    if (padding) made.padding = scalar_at(padding, element_type(type)).re;
    required(sequences) = std::move(made);
}

void cudnnGetRNNDataDescriptor(cudnnRNNDataDescriptor_t descriptor, cudnnDataType_t* type, cudnnRNNDataLayout_t* layout,
                               int* times, int* batch, int* features, int room, int* lengths, void* padding) {
    const cudnnRNNDataStruct& s = sequences_of(descriptor);
    require(!lengths || room >= std::ssize(s.lengths), "there is not enough room for the lengths");
    set_if_wanted(type, s.type), set_if_wanted(layout, s.layout), set_if_wanted(times, s.times);
    set_if_wanted(batch, s.lengths.size()), set_if_wanted(features, s.features);
    if (lengths) std::ranges::copy(s.lengths, lengths);
    if (padding) store(address_of(padding), 0, element_type(s.type), s.padding.value_or(0));
}

}  // namespace api
}  // namespace zluda::maths
