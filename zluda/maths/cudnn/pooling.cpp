// Pooling, and local response normalisation, which pools across channels.
#include <algorithm>

#include "generated/cudnn_api.h"
#include "zluda/maths/cudnn/convolution.h"

using namespace zluda::maths;

struct cudnnPoolingStruct {
    cudnnPoolingMode_t mode;
    cudnnNanPropagation_t nan;
    Movement movement;
    Tensor window;  ///< shaped as a filter
};

struct cudnnLRNStruct {
    unsigned width = 5;
    double alpha = 1e-4, beta = 0.75, k = 2;
};

namespace zluda::maths {
namespace {

using Shape = cudnnTensorDescriptor_t;
using Described = cudnnPoolingDescriptor_t;

Pooling pooling_for(const cudnnPoolingStruct& how, const Tensor& x, const Tensor& y, Blend blend) {
    require(x.rank == how.movement.rank + 2 && y.rank == x.rank && x.size[0] == y.size[0] && x.size[1] == y.size[1] &&
                x.type == y.type,
            "the input, the output and the window do not agree");
    constexpr Pooling::Mode modes[] = {Pooling::maximum, Pooling::mean_with_padding, Pooling::mean, Pooling::maximum};
    return {how.movement.in_volume().sliding(x.as_volume(), how.window.as_volume().size, y.as_volume()),
            modes[how.mode], how.nan == CUDNN_PROPAGATE_NAN, blend};
}

void pool(Work& work, const Pooling& p) { work.launch(p.x.type, blocks_for_rows(p.y.pixels(), p.y.channels), p); }

void unpool(Work& work, const Pooling& p, const Tensor& dx) {
    work.launch(p.x.type, blocks_for_rows(p.x.pixels(), p.x.channels), Unpooling{p, images_of(dx.as_volume())});
}

/// Means over the neighbouring channels of packed tensors.
class Neighbourhood {
    Scratch scratch_;
    cudnnPoolingStruct how_{CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING};

public:
    Neighbourhood(Work& work, const cudnnLRNStruct& how, cudnnLRNMode_t mode, const Tensor& x)
        : scratch_(work), terms(temporary_like(scratch_, x)), means(temporary_like(scratch_, x)) {
        require(mode == CUDNN_LRN_CROSS_CHANNEL_DIM1, "the mode is unknown");
        how_.movement = {.rank = 2, .before = {(how.width - 1) / 2}};
        how_.window.rank = 4, how_.window.size[2] = how.width;
        map(work, {Formula::square}, {x}, terms);
        pool(work, between(terms, means));
    }

    Pooling between(const Tensor& x, const Tensor& y) const { return pooling_for(how_, as_rows(x), as_rows(y), {}); }

    /// The channels become the rows of an image.
    static Tensor as_rows(Tensor tensor) {
        tensor.size = {tensor.size[0], 1, tensor.size[1], tensor.count() / tensor.size[0] / tensor.size[1], 1, 1, 1, 1};
        tensor.rank = 4;
        return tensor.packed();
    }

    const Tensor terms, means;  ///< at first the squares, and their means
};

Formula scaled_by(const cudnnLRNStruct& how, double power) {
    return {.kind = Formula::power, .p = how.k, .q = power, .b_factor = how.alpha};
}

}  // namespace

namespace api {

void cudnnCreatePoolingDescriptor(Described* result) { create(result); }
void cudnnDestroyPoolingDescriptor(Described how) { delete how; }

void cudnnSetPoolingNdDescriptor(Described how, cudnnPoolingMode_t mode, cudnnNanPropagation_t nan, int rank,
                                 const int* window, const int* padding, const int* strides) {
    require(how && window && padding && strides, "a pointer argument is null");
    require(static_cast<unsigned>(mode) <= CUDNN_POOLING_MAX_DETERMINISTIC, "the mode is unknown");
    require_support(rank <= 3, "pooling has at most three spatial dimensions");
    cudnnPoolingStruct made{mode, nan, {rank}, {.rank = rank + 2}};
    for (int i = 0; i < rank; ++i) {
        require(window[i] > 0, "a window's size is not positive");
        made.window.size[i + 2] = window[i];
        made.movement.before[i] = made.movement.after[i] = padding[i], made.movement.stride[i] = strides[i];
    }
    made.movement.check();
    *how = made;
}
void cudnnSetPooling2dDescriptor(Described how, cudnnPoolingMode_t mode, cudnnNanPropagation_t nan, int height,
                                 int width, int pad_h, int pad_w, int stride_h, int stride_w) {
    api::cudnnSetPoolingNdDescriptor(how, mode, nan, 2, std::array{height, width}.data(),
                                     std::array{pad_h, pad_w}.data(), std::array{stride_h, stride_w}.data());
}

void cudnnGetPoolingNdDescriptor(Described how, int room, cudnnPoolingMode_t* mode, cudnnNanPropagation_t* nan,
                                 int* rank, int* window, int* padding, int* strides) {
    const int count = std::clamp(room, 0, required(how).movement.rank);
    set_if_wanted(mode, how->mode), set_if_wanted(nan, how->nan), set_if_wanted(rank, how->movement.rank);
    if (window) std::copy_n(how->window.size.begin() + 2, count, window);
    if (padding) std::copy_n(how->movement.before.begin(), count, padding);
    if (strides) std::copy_n(how->movement.stride.begin(), count, strides);
}
void cudnnGetPooling2dDescriptor(Described how, cudnnPoolingMode_t* mode, cudnnNanPropagation_t* nan, int* height,
                                 int* width, int* pad_h, int* pad_w, int* stride_h, int* stride_w) {
    api::cudnnGetPoolingNdDescriptor(how, 1, mode, nan, nullptr, height, pad_h, stride_h);
    set_if_wanted(width, how->window.size[3]), set_if_wanted(pad_w, how->movement.before[1]),
        set_if_wanted(stride_w, how->movement.stride[1]);
}

void cudnnGetPoolingNdForwardOutputDim(Described how, Shape x, int rank, int* sizes) {
    require(rank == shape_of(x).rank && sizes && how, "a pointer is null, or the result's array has the wrong length");
    std::copy_n(how->movement.output_size(*x, how->window.size).begin(), rank, sizes);
}
void cudnnGetPooling2dForwardOutputDim(Described how, Shape x, int* n, int* c, int* height, int* width) {
    int sizes[4];
    api::cudnnGetPoolingNdForwardOutputDim(how, x, 4, sizes);
    required(n) = sizes[0], required(c) = sizes[1], required(height) = sizes[2], required(width) = sizes[3];
}

void cudnnPoolingForward(cudnnHandle_t handle, Described how, const void* alpha, Shape x_shape, const void* x,
                         const void* beta, Shape y_shape, void* y) {
    Work work(stream_of(handle));
    pool(work, pooling_for(required(how), tensor_at(x_shape, x), tensor_at(y_shape, y),
                           blend_for(shape_of(y_shape), alpha, beta)));
}

void cudnnPoolingBackward(cudnnHandle_t handle, Described how, const void* alpha, Shape, const void*, Shape dy_shape,
                          const void* dy, Shape x_shape, const void* x, const void* beta, Shape dx_shape, void* dx) {
    const bool is_maximum = required(how).mode == CUDNN_POOLING_MAX || how->mode == CUDNN_POOLING_MAX_DETERMINISTIC;
    const Tensor result = tensor_at(dx_shape, dx), input = is_maximum ? tensor_at(x_shape, x) : result;
    require_same_shape(input, result);
    Work work(stream_of(handle));
    unpool(work, pooling_for(*how, input, tensor_at(dy_shape, dy), blend_for(result, alpha, beta)), result);
}

void cudnnCreateLRNDescriptor(cudnnLRNDescriptor_t* result) { create(result); }
void cudnnDestroyLRNDescriptor(cudnnLRNDescriptor_t how) { delete how; }
void cudnnSetLRNDescriptor(cudnnLRNDescriptor_t how, unsigned width, double alpha, double beta, double k) {
    require(width >= CUDNN_LRN_MIN_N && width <= CUDNN_LRN_MAX_N && k >= CUDNN_LRN_MIN_K && beta >= CUDNN_LRN_MIN_BETA,
            "a parameter is out of range");
    required(how) = {width, alpha, beta, k};
}
void cudnnGetLRNDescriptor(cudnnLRNDescriptor_t how, unsigned* width, double* alpha, double* beta, double* k) {
    set_if_wanted(width, required(how).width), set_if_wanted(alpha, how->alpha), set_if_wanted(beta, how->beta),
        set_if_wanted(k, how->k);
}

void cudnnLRNCrossChannelForward(cudnnHandle_t handle, cudnnLRNDescriptor_t how, cudnnLRNMode_t mode, const void* alpha,
                                 Shape x_shape, const void* x, const void* beta, Shape y_shape, void* y) {
    const Tensor input = tensor_at(x_shape, x), output = tensor_at(y_shape, y);
    require_same_shape(input, output);
    Work work(stream_of(handle));
    const Neighbourhood near(work, required(how), mode, input);
    map(work, scaled_by(*how, -how->beta), {input, near.means}, output, blend_for(output, alpha, beta));
}

void cudnnLRNCrossChannelBackward(cudnnHandle_t handle, cudnnLRNDescriptor_t how, cudnnLRNMode_t mode,
                                  const void* alpha, Shape, const void*, Shape dy_shape, const void* dy, Shape x_shape,
                                  const void* x, const void* beta, Shape dx_shape, void* dx) {
    const Tensor input = tensor_at(x_shape, x), gradient = tensor_at(dy_shape, dy), result = tensor_at(dx_shape, dx);
    require_same_shape(input, gradient), require_same_shape(input, result);
    Work work(stream_of(handle));
    const Neighbourhood near(work, required(how), mode, input);
    Scratch scratch(work);
    const Tensor sum = temporary_like(scratch, input);
    // First what each input does to its neighbours' scales, and then what it does itself.
    map(work, {Formula::multiply}, {gradient, input}, near.terms);
    map(work, scaled_by(*how, -how->beta - 1), {near.terms, near.means}, near.terms);
    unpool(work, near.between(sum, near.terms), Neighbourhood::as_rows(sum));
    map(work, {Formula::multiply}, {sum, input}, sum, {-2 * how->alpha * how->beta});
    map(work, scaled_by(*how, -how->beta), {gradient, near.means}, sum, {1, 1});
    map(work, {Formula::copy}, {sum}, result, blend_for(result, alpha, beta));
}

}  // namespace api
}  // namespace zluda::maths
