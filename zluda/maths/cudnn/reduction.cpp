// Reductions of tensors, and the places of their extremes.
#include "generated/cudnn_api.h"

struct cudnnReduceTensorStruct {
    cudnnReduceTensorOp_t operation;
    cudnnDataType_t computed;
    cudnnNanPropagation_t nan;
    cudnnReduceTensorIndices_t indices;
    cudnnIndicesType_t index_type;
};

namespace zluda::maths {
namespace {

using Shape = cudnnTensorDescriptor_t;

bool finds_indices(const cudnnReduceTensorStruct& how) {
    return how.indices != CUDNN_REDUCE_TENSOR_NO_INDICES && how.operation >= CUDNN_REDUCE_TENSOR_MIN &&
           how.operation <= CUDNN_REDUCE_TENSOR_AMAX;
}

/// Each is that of the first extreme, counted in C's order over the dimensions that are reduced.
void find_indices(Work& work, const cudnnReduceTensorStruct& how, const Tensor& input, const Tensor& indices) {
    Scratch scratch(work);
    Tensor reduced = input, results = input;
    for (int i = 0; i < Tensor::max_rank; ++i) (indices.size[i] == 1 ? results : reduced).size[i] = 1;
    require_support(input.type == Type::f64 || reduced.count() <= 1 << 24,
                    "indices are found among 2^24 floats at most");
    const Tensor extremes = temporary_like(scratch, results), places = temporary_like(scratch, reduced);
    reduce(work, how.operation, how.nan, input, extremes);
    map(work, {Formula::place}, {}, places.flattened());
    const Formula place_of_extreme{
        how.operation == CUDNN_REDUCE_TENSOR_AMAX ? Formula::where_as_large : Formula::where_equal,
        static_cast<double>(reduced.count() - 1)};
    fold(work, Fold::minimum, place_of_extreme, {input, extremes, places}, indices);
}

}  // namespace

void reduce(Work& work, cudnnReduceTensorOp_t operation, cudnnNanPropagation_t nan, const Tensor& input,
            const Tensor& result, Blend blend) {
    constexpr std::pair<Fold::Merge, Formula::Kind> methods[] = {
        {Fold::sum, Formula::copy},     {Fold::product, Formula::copy},       {Fold::minimum, Formula::copy},
        {Fold::maximum, Formula::copy}, {Fold::maximum, Formula::absolute},   {Fold::sum, Formula::copy},
        {Fold::sum, Formula::absolute}, {Fold::root_of_sum, Formula::square}, {Fold::product, Formula::nonzero}};
    require(static_cast<unsigned>(operation) < std::size(methods), "the operation is unknown");
    if (operation == CUDNN_REDUCE_TENSOR_AVG) blend.alpha = blend.alpha.re * result.count() / input.count();
    fold(work, methods[operation].first, {.kind = methods[operation].second, .drops_nan = nan != CUDNN_PROPAGATE_NAN},
         {input}, result, blend);
}

namespace api {

void cudnnCreateReduceTensorDescriptor(cudnnReduceTensorDescriptor_t* result) { create(result); }
void cudnnDestroyReduceTensorDescriptor(cudnnReduceTensorDescriptor_t how) { delete how; }
void cudnnSetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t how, cudnnReduceTensorOp_t operation,
                                    cudnnDataType_t computed, cudnnNanPropagation_t nan,
                                    cudnnReduceTensorIndices_t indices, cudnnIndicesType_t index_type) {
    require(static_cast<unsigned>(operation) <= CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS, "the operation is unknown");
    required(how) = {operation, computed, nan, indices, index_type};
}
void cudnnGetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t how, cudnnReduceTensorOp_t* operation,
                                    cudnnDataType_t* computed, cudnnNanPropagation_t* nan,
                                    cudnnReduceTensorIndices_t* indices, cudnnIndicesType_t* index_type) {
    set_if_wanted(operation, required(how).operation), set_if_wanted(computed, how->computed),
        set_if_wanted(nan, how->nan);
    set_if_wanted(indices, how->indices), set_if_wanted(index_type, how->index_type);
}
void cudnnGetReductionIndicesSize(cudnnHandle_t, cudnnReduceTensorDescriptor_t how, Shape, Shape result,
                                  size_t* bytes) {
    required(bytes) = finds_indices(required(how)) ? shape_of(result).count() * sizeof(int) : 0;
}
void cudnnGetReductionWorkspaceSize(cudnnHandle_t, cudnnReduceTensorDescriptor_t, Shape, Shape, size_t* bytes) {
    required(bytes) = 0;
}

void cudnnReduceTensor(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t how, void* indices, size_t index_bytes,
                       void*, size_t, const void* alpha, Shape a_shape, const void* a, const void* beta, Shape c_shape,
                       void* c) {
    const Tensor input = tensor_at(a_shape, a), result = tensor_at(c_shape, c);
    const Blend blend = blend_for(result, alpha, beta);
    Work work(stream_of(handle));
    if (finds_indices(required(how))) {
        require_support(how->index_type == CUDNN_32BIT_INDICES, "indices have 32 bits");
        require(indices && index_bytes >= result.count() * sizeof(int), "there is not enough room for the indices");
        Tensor places = result.packed();
        places.data = address_of(indices), places.type = Type::i32;
        find_indices(work, *how, input, places);
    }
    reduce(work, how->operation, how->nan, input, result, blend);
}

}  // namespace api
}  // namespace zluda::maths
