// Convolution through the older API. Every algorithm's name leads to the one method, which needs no workspace but
// uses one that it is given.
#include <algorithm>

#include "generated/cudnn_api.h"
#include "zluda/maths/cudnn/convolution.h"

struct cudnnConvolutionStruct {
    zluda::maths::Movement movement;
    int groups = 1;
    cudnnDataType_t computed = CUDNN_DATA_FLOAT;
    cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace zluda::maths {
namespace {

using Result = Convolution::Result;
using Described = cudnnConvolutionDescriptor_t;
using Input = cudnnTensorDescriptor_t;
using Filter = cudnnFilterDescriptor_t;

Convolution described(Result result, Described how, const Tensor& x, const Tensor& w, const Tensor& y) {
    require(x.size[1] == w.size[1] * required(how).groups,
            "the channels of the input, the filter and the groups do not agree");
    const Convolution convolution{result, how->movement, x, w, y};
    convolution.check();
    return convolution;
}

constexpr int algorithm_counts[] = {CUDNN_CONVOLUTION_FWD_ALGO_COUNT, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                                    CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT};

void require_algorithm(Result result, int algorithm) {
    require(algorithm >= 0 && algorithm < algorithm_counts[static_cast<int>(result)], "the algorithm is unknown");
}

void convolve(cudnnHandle_t handle, const Convolution& c, int algorithm, Workspace workspace, const void* alpha,
              const void* beta) {
    require_algorithm(c.result, algorithm);
    Work work(stream_of(handle), workspace);
    c.run(work, blend_for(c.y, alpha, beta));
}

void tell_workspace(cudnnHandle_t handle, Result result, Described how, Input x, Filter w, Input y, int algorithm,
                    size_t* bytes) {
    stream_of(handle);
    described(result, how, shape_of(x), shape_of(w), shape_of(y));
    require_algorithm(result, algorithm);
    required(bytes) = 0;
}

/// Algorithm 1 comes first because frameworks know it to be deterministic.
template <typename Performance>
void list_algorithms(cudnnHandle_t handle, Result result, Described how, Input x, Filter w, Input y, int room,
                     int* count, Performance* list) {
    size_t bytes = 0;
    tell_workspace(handle, result, how, x, w, y, 0, &bytes);
    require(room > 0 && list, "there is no room for a result");
    required(count) = least(room, algorithm_counts[static_cast<int>(result)]);
    for (int i = 0; i < *count; ++i)
        list[i] = {static_cast<decltype(list->algo)>(i < 2 ? 1 - i : i),
                   CUDNN_STATUS_SUCCESS,
                   0,
                   bytes,
                   CUDNN_DETERMINISTIC,
                   how->math};
}

/// The program's tensors, for the Find functions that take them.
struct Data {
    const void *x, *w, *y;
};

/// The one method is timed, on zeros unless there is data, and every name gets its time.
template <typename Performance>
void time_algorithms(cudnnHandle_t handle, Result result, Described how, Input x, Filter w, Input y, int room,
                     int* count, Performance* list, std::optional<Data> data = {}, Workspace workspace = {}) {
    list_algorithms(handle, result, how, x, w, y, room, count, list);
    Work work(stream_of(handle), workspace);
    require_support(!work.is_captured(), "nothing can be timed while the stream is captured");
    Scratch scratch(work);
    const auto zeros = [&](const Tensor* shape) {
        const Address made = scratch.take(shape->span(), shape->type);
        work.clear(made, shape->span() * size_of(shape->type));
        return reinterpret_cast<const void*>(made);
    };
    const Data at = data ? *data : Data{zeros(x), zeros(w), zeros(y)};
    const Convolution c = described(result, how, tensor_at(x, at.x), tensor_at(w, at.w), tensor_at(y, at.y));
    // The first run may have to compile its kernels.
    c.run(work, {});
    const float time = work.milliseconds([&] { c.run(work, {}); });
    for (int i = 0; i < *count; ++i) list[i].time = time;
}

}  // namespace

namespace api {

void cudnnCreateConvolutionDescriptor(Described* result) { create(result); }
void cudnnDestroyConvolutionDescriptor(Described how) { delete how; }

void cudnnSetConvolutionMathType(Described how, cudnnMathType_t math) {
    require(static_cast<unsigned>(math) <= CUDNN_FMA_MATH, "the math type is unknown");
    required(how).math = math;
}
void cudnnGetConvolutionMathType(Described how, cudnnMathType_t* math) { required(math) = required(how).math; }

void cudnnSetConvolutionGroupCount(Described how, int groups) {
    require(groups > 0, "the group count is not positive");
    required(how).groups = groups;
}
void cudnnGetConvolutionGroupCount(Described how, int* groups) { required(groups) = required(how).groups; }

void cudnnSetConvolutionNdDescriptor(Described how, int rank, const int* padding, const int* strides,
                                     const int* dilations, cudnnConvolutionMode_t mode, cudnnDataType_t computed) {
    require(how && padding && strides && dilations, "a pointer argument is null");
    require(static_cast<unsigned>(mode) <= CUDNN_CROSS_CORRELATION, "the mode is unknown");
    require_support(rank <= 3, "a convolution has at most three spatial dimensions");
    element_type(computed);
    Movement movement{.rank = rank, .is_flipped = mode == CUDNN_CONVOLUTION};
    for (int i = 0; i < rank; ++i)
        movement.before[i] = movement.after[i] = padding[i], movement.stride[i] = strides[i],
        movement.dilation[i] = dilations[i];
    movement.check();
    how->movement = movement, how->computed = computed;
}
void cudnnSetConvolution2dDescriptor(Described how, int pad_h, int pad_w, int u, int v, int dilation_h, int dilation_w,
                                     cudnnConvolutionMode_t mode, cudnnDataType_t computed) {
    api::cudnnSetConvolutionNdDescriptor(how, 2, std::array{pad_h, pad_w}.data(), std::array{u, v}.data(),
                                         std::array{dilation_h, dilation_w}.data(), mode, computed);
}

void cudnnGetConvolutionNdDescriptor(Described how, int room, int* rank, int* padding, int* strides, int* dilations,
                                     cudnnConvolutionMode_t* mode, cudnnDataType_t* computed) {
    const Movement& movement = required(how).movement;
    require(room >= 0, "the count of dimensions is negative");
    const int count = least(room, movement.rank);
    if (padding) std::copy_n(movement.before.begin(), count, padding);
    if (strides) std::copy_n(movement.stride.begin(), count, strides);
    if (dilations) std::copy_n(movement.dilation.begin(), count, dilations);
    set_if_wanted(rank, movement.rank);
    set_if_wanted(mode, movement.is_flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION);
    set_if_wanted(computed, how->computed);
}
void cudnnGetConvolution2dDescriptor(Described how, int* pad_h, int* pad_w, int* u, int* v, int* dilation_h,
                                     int* dilation_w, cudnnConvolutionMode_t* mode, cudnnDataType_t* computed) {
    api::cudnnGetConvolutionNdDescriptor(how, 1, nullptr, pad_h, u, dilation_h, mode, computed);
    set_if_wanted(pad_w, how->movement.before[1]), set_if_wanted(v, how->movement.stride[1]);
    set_if_wanted(dilation_w, how->movement.dilation[1]);
}

void cudnnGetConvolutionNdForwardOutputDim(Described how, Input x, Filter w, int rank, int* sizes) {
    Tensor y = shape_of(x);
    require(rank == y.rank && sizes, "the result's array is null, or has the wrong length");
    y.size = required(how).movement.output_size(*x, shape_of(w).size);
    y.size[1] = w->size[0];
    described(Result::y, how, *x, *w, y);
    std::copy_n(y.size.begin(), rank, sizes);
}
void cudnnGetConvolution2dForwardOutputDim(Described how, Input x, Filter w, int* n, int* c, int* height, int* width) {
    int sizes[4];
    api::cudnnGetConvolutionNdForwardOutputDim(how, x, w, 4, sizes);
    required(n) = sizes[0], required(c) = sizes[1], required(height) = sizes[2], required(width) = sizes[3];
}

void cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t, int* count) { required(count) = algorithm_counts[0]; }
void cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, Input x, Filter w, Described how, Input y, int room,
                                            int* count, cudnnConvolutionFwdAlgoPerf_t* list) {
    list_algorithms(handle, Result::y, how, x, w, y, room, count, list);
}
void cudnnFindConvolutionForwardAlgorithm(cudnnHandle_t handle, Input x, Filter w, Described how, Input y, int room,
                                          int* count, cudnnConvolutionFwdAlgoPerf_t* list) {
    time_algorithms(handle, Result::y, how, x, w, y, room, count, list);
}
void cudnnFindConvolutionForwardAlgorithmEx(cudnnHandle_t handle, Input x, const void* x_data, Filter w,
                                            const void* w_data, Described how, Input y, void* y_data, int room,
                                            int* count, cudnnConvolutionFwdAlgoPerf_t* list, void* workspace,
                                            size_t bytes) {
    time_algorithms(handle, Result::y, how, x, w, y, room, count, list, Data{x_data, w_data, y_data},
                    {workspace, bytes});
}
void cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, Input x, Filter w, Described how, Input y,
                                             cudnnConvolutionFwdAlgo_t algorithm, size_t* bytes) {
    tell_workspace(handle, Result::y, how, x, w, y, algorithm, bytes);
}
void cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, Input x_shape, const void* x, Filter w_shape,
                             const void* w, Described how, cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                             size_t bytes, const void* beta, Input y_shape, void* y) {
    convolve(handle, described(Result::y, how, tensor_at(x_shape, x), tensor_at(w_shape, w), tensor_at(y_shape, y)),
             algorithm, {workspace, bytes}, alpha, beta);
}

void cudnnConvolutionBiasActivationForward(cudnnHandle_t handle, const void* alpha, Input x_shape, const void* x,
                                           Filter w_shape, const void* w, Described how,
                                           cudnnConvolutionFwdAlgo_t algorithm, void* workspace, size_t bytes,
                                           const void* z_factor, Input z_shape, const void* z, Input bias_shape,
                                           const void* bias, cudnnActivationDescriptor_t activation, Input y_shape,
                                           void* y) {
    const Tensor result = tensor_at(y_shape, y), biases = tensor_at(bias_shape, bias);
    Convolution c = described(Result::y, how, tensor_at(x_shape, x), tensor_at(w_shape, w), result);
    const Formula last = required(activation).forward(),
                  sum{.kind = Formula::add, .b_factor = factor_for(result, z_factor)};
    require_algorithm(Result::y, algorithm);
    Work work(stream_of(handle), {workspace, bytes});
    Scratch scratch(work);
    c.y = temporary_like(scratch, result);
    c.run(work, {factor_for(result, alpha)});
    sum.b_factor.is(0) ? map(work, {Formula::add}, {c.y, biases}, c.y)
                       : map(work, sum, {c.y, tensor_at(z_shape, z), biases}, c.y);
    map(work, last, {c.y}, result);
}

void cudnnGetConvolutionBackwardDataAlgorithmMaxCount(cudnnHandle_t, int* count) {
    required(count) = algorithm_counts[1];
}
void cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnnHandle_t handle, Filter w, Input dy, Described how, Input dx,
                                                 int room, int* count, cudnnConvolutionBwdDataAlgoPerf_t* list) {
    list_algorithms(handle, Result::x, how, dx, w, dy, room, count, list);
}
void cudnnFindConvolutionBackwardDataAlgorithm(cudnnHandle_t handle, Filter w, Input dy, Described how, Input dx,
                                               int room, int* count, cudnnConvolutionBwdDataAlgoPerf_t* list) {
    time_algorithms(handle, Result::x, how, dx, w, dy, room, count, list);
}
void cudnnFindConvolutionBackwardDataAlgorithmEx(cudnnHandle_t handle, Filter w, const void* w_data, Input dy,
                                                 const void* dy_data, Described how, Input dx, void* dx_data, int room,
                                                 int* count, cudnnConvolutionBwdDataAlgoPerf_t* list, void* workspace,
                                                 size_t bytes) {
    time_algorithms(handle, Result::x, how, dx, w, dy, room, count, list, Data{dx_data, w_data, dy_data},
                    {workspace, bytes});
}
void cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t handle, Filter w, Input dy, Described how, Input dx,
                                                  cudnnConvolutionBwdDataAlgo_t algorithm, size_t* bytes) {
    tell_workspace(handle, Result::x, how, dx, w, dy, algorithm, bytes);
}
void cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, Filter w_shape, const void* w,
                                  Input dy_shape, const void* dy, Described how,
                                  cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace, size_t bytes,
                                  const void* beta, Input dx_shape, void* dx) {
    convolve(handle, described(Result::x, how, tensor_at(dx_shape, dx), tensor_at(w_shape, w), tensor_at(dy_shape, dy)),
             algorithm, {workspace, bytes}, alpha, beta);
}

void cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(cudnnHandle_t, int* count) {
    required(count) = algorithm_counts[2];
}
void cudnnGetConvolutionBackwardFilterAlgorithm_v7(cudnnHandle_t handle, Input x, Input dy, Described how, Filter dw,
                                                   int room, int* count, cudnnConvolutionBwdFilterAlgoPerf_t* list) {
    list_algorithms(handle, Result::w, how, x, dw, dy, room, count, list);
}
void cudnnFindConvolutionBackwardFilterAlgorithm(cudnnHandle_t handle, Input x, Input dy, Described how, Filter dw,
                                                 int room, int* count, cudnnConvolutionBwdFilterAlgoPerf_t* list) {
    time_algorithms(handle, Result::w, how, x, dw, dy, room, count, list);
}
void cudnnFindConvolutionBackwardFilterAlgorithmEx(cudnnHandle_t handle, Input x, const void* x_data, Input dy,
                                                   const void* dy_data, Described how, Filter dw, void* dw_data,
                                                   int room, int* count, cudnnConvolutionBwdFilterAlgoPerf_t* list,
                                                   void* workspace, size_t bytes) {
    time_algorithms(handle, Result::w, how, x, dw, dy, room, count, list, Data{x_data, dw_data, dy_data},
                    {workspace, bytes});
}
void cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t handle, Input x, Input dy, Described how, Filter dw,
                                                    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* bytes) {
    tell_workspace(handle, Result::w, how, x, dw, dy, algorithm, bytes);
}
void cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, Input x_shape, const void* x,
                                    Input dy_shape, const void* dy, Described how,
                                    cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t bytes,
                                    const void* beta, Filter dw_shape, void* dw) {
    convolve(handle, described(Result::w, how, tensor_at(x_shape, x), tensor_at(dw_shape, dw), tensor_at(dy_shape, dy)),
             algorithm, {workspace, bytes}, alpha, beta);
}

void cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void* alpha, Input dy_shape, const void* dy,
                                  const void* beta, Input db_shape, void* db) {
    const Tensor gradient = tensor_at(dy_shape, dy), sums = tensor_at(db_shape, db);
    require(sums.count() == sums.size[1] && sums.size[1] == gradient.size[1],
            "the bias does not have one element for each channel");
    Work work(stream_of(handle));
    fold(work, Fold::sum, {Formula::copy}, {gradient}, sums, blend_for(sums, alpha, beta));
}

}  // namespace api
}  // namespace zluda::maths
