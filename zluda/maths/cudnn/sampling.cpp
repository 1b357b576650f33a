// The spatial transformer: affine grids, and bilinear sampling at their points.
#include "generated/cudnn_api.h"
#include "zluda/maths/core/algebra.h"

using namespace zluda::maths;

/// The shape of the output.
struct cudnnSpatialTransformerStruct : Tensor {};

namespace zluda::maths {
namespace {

using Shape = cudnnTensorDescriptor_t;
using Described = cudnnSpatialTransformerDescriptor_t;

/// grid = theta points, or theta's gradient from the grid's.
void transform_points(cudnnHandle_t handle, const Tensor& y, const void* theta, const void* grid, bool is_forward) {
    Work work(stream_of(handle));
    Scratch scratch(work);
    const Index count = y.size[2] * y.size[3];
    const Type computed = computed_in(y.type);
    const Matrix points = dense(scratch.take(3 * count, computed), computed, 3);
    work.launch_threads(computed, count, GridPoints{points.data, y.size[2], y.size[3]});
    const Matrix map = dense(address_of(theta), y.type, 3, 6).transposed(),
                 pairs = dense(address_of(grid), y.type, 2, 2 * count);
    multiply(work, computed,
             is_forward ? Product{2, count, 3, 1, map, points, 0, pairs, pairs, y.size[0]}
                        : Product{2, 3, count, 1, pairs, points.transposed(), 0, map, map, y.size[0]});
}

Sampling sampling_for(Described how, const Tensor& x, const Tensor& y, const void* grid, Blend blend) {
    require_same_shape(shape_of(how), y);
    require(grid && x.rank == 4 && x.size[0] == y.size[0] && x.size[1] == y.size[1] && x.type == y.type,
            "the grid is null, or the input and the output do not agree");
    return {images_of(x.as_volume()), images_of(y.as_volume()), address_of(grid), blend};
}

}  // namespace

namespace api {

void cudnnCreateSpatialTransformerDescriptor(Described* result) { create(result); }
void cudnnDestroySpatialTransformerDescriptor(Described how) { delete how; }

void cudnnSetSpatialTransformerNdDescriptor(Described how, cudnnSamplerType_t sampler, cudnnDataType_t type, int rank,
                                            const int* sizes) {
    require(sampler == CUDNN_SAMPLER_BILINEAR, "the sampler is unknown");
    require_support(rank == 4, "only images with two spatial dimensions are sampled");
    required(how) = {make_tensor<int>(type, rank, sizes, nullptr)};
}

void cudnnSpatialTfGridGeneratorForward(cudnnHandle_t handle, Described how, const void* theta, void* grid) {
    transform_points(handle, shape_of(how), theta, grid, true);
}
void cudnnSpatialTfGridGeneratorBackward(cudnnHandle_t handle, Described how, const void* d_grid, void* d_theta) {
    transform_points(handle, shape_of(how), d_theta, d_grid, false);
}

void cudnnSpatialTfSamplerForward(cudnnHandle_t handle, Described how, const void* alpha, Shape x_shape, const void* x,
                                  const void* grid, const void* beta, Shape y_shape, void* y) {
    const Sampling p = sampling_for(how, tensor_at(x_shape, x), tensor_at(y_shape, y), grid,
                                    blend_for(shape_of(y_shape), alpha, beta));
    Work(stream_of(handle)).launch(p.x.type, blocks_for_rows(p.y.pixels(), p.y.channels), p);
}

void cudnnSpatialTfSamplerBackward(cudnnHandle_t handle, Described how, const void* alpha, Shape x_shape, const void* x,
                                   const void* beta, Shape dx_shape, void* dx, const void* grid_alpha, Shape dy_shape,
                                   const void* dy, const void* grid, const void* grid_beta, void* d_grid) {
    const Tensor input = tensor_at(x_shape, x), result = tensor_at(dx_shape, dx);
    require_same_shape(input, result);
    require(d_grid, "the grid's gradient is null");
    const Sampling p = sampling_for(how, input, tensor_at(dy_shape, dy), grid, blend_for(input, grid_alpha, grid_beta));
    Work work(stream_of(handle));
    Scratch scratch(work);
    const Tensor sums = temporary_like(scratch, input);
    work.clear(sums.data, sums.count() * size_of(sums.type));
    work.launch_threads(p.x.type, p.y.pixels(), Unsampling{p, images_of(sums.as_volume()), address_of(d_grid)});
    map(work, {Formula::copy}, {sums}, result, blend_for(result, alpha, beta));
}

}  // namespace api
}  // namespace zluda::maths
