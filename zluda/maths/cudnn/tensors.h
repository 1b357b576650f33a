// Tensors as the host sees them, and formulas over them.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <utility>

#include "zluda/maths/core/work.h"
#include "zluda/maths/kernels/tensor.h"

namespace zluda::maths {

struct Tensor {
    static constexpr int max_rank = 8;
    using Extents = std::array<Index, max_rank>;

    Address data = 0;
    Type type = Type::f32;
    int rank = 0;
    Extents size{1, 1, 1, 1, 1, 1, 1, 1}, stride{};

    Index count() const;
    /// The elements from its first to its last.
    Index span() const;
    /// The same shape with no gaps, in C's order or with the second dimension innermost.
    Tensor packed(bool channels_last = false) const;
    /// A packed tensor, with one dimension.
    Tensor flattened() const { return {data, type, 1, {count(), 1, 1, 1, 1, 1, 1, 1}, {1}}; }
    Tensor narrowed(int dimension, Index first, Index length) const;
    /// The one stride that walks the given dimensions, outermost first, if there is one.
    std::optional<Index> merged_stride(std::initializer_list<int> dimensions) const;
    /// With three spatial dimensions.
    Tensor as_volume() const;
};

/// Packed scratch memory of the same shape, in the type that the tensor is computed in.
Tensor temporary_like(Scratch& scratch, const Tensor& shape);
Images images_of(const Tensor& volume);

void require_same_shape(const Tensor& a, const Tensor& b);

/// An input is repeated along each dimension where its size is 1.
void map(Work& work, const Formula& formula, std::initializer_list<Tensor> inputs, const Tensor& result,
         Blend blend = {});
/// Merges along each dimension where the result's size is 1.
void fold(Work& work, Fold::Merge merge, const Formula& formula, std::initializer_list<Tensor> inputs,
          const Tensor& result, Blend blend = {});
void softmax(Work& work, const Tensor& x, const Tensor& y, const Tensor& totals_shape, bool is_logarithmic,
             Blend blend = {});

}  // namespace zluda::maths
