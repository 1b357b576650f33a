#include "zluda/maths/cudnn/tensors.h"

#include <algorithm>
#include <climits>

namespace zluda::maths {
namespace {

struct Dimension {
    Index size;
    std::array<Index, Walk::inputs + 1> strides;
    bool is_merged;  ///< by a fold
};

/// The dimensions that a walk needs: those that are merged first, then by stride, and joined where they can be.
std::vector<Dimension> dimensions_of(std::initializer_list<Tensor> inputs, const Tensor& result, bool folds) {
    std::vector<Dimension> all;
    for (int i = 0; i < Tensor::max_rank; ++i) {
        Dimension dimension{folds ? inputs.begin()->size[i] : result.size[i], {}, folds && result.size[i] == 1};
        const auto stride_of = [&](const Tensor& tensor) {
            require(tensor.size[i] == dimension.size || tensor.size[i] == 1, "the tensors' shapes do not agree");
            return tensor.size[i] == 1 ? 0 : tensor.stride[i];
        };
        std::ranges::transform(inputs, dimension.strides.begin(), stride_of);
        dimension.strides.back() = stride_of(result);
        if (dimension.size > 1) all.push_back(dimension);
    }
    std::ranges::sort(
        all, {}, [&](const Dimension& d) { return std::pair(!d.is_merged, folds ? d.strides[0] : d.strides.back()); });

    std::vector<Dimension> joined;
    if (folds && (all.empty() || !all[0].is_merged)) joined.push_back({1, {}, true});
    for (const Dimension& outer : all) {
        const auto follows = [&](Index inner, Index next) { return next == inner * joined.back().size; };
        if (!joined.empty() && joined.back().is_merged == outer.is_merged &&
            std::ranges::equal(joined.back().strides, outer.strides, follows)) {
            joined.back().size *= outer.size;
        } else {
            joined.push_back(outer);
        }
    }
    require_support(joined.size() <= Walk::rank, "the tensors have more than six dimensions that cannot be joined");
    joined.resize(Walk::rank, {1});
    return joined;
}

/// Returns the type to compute in.
Type fill_in(Walk& walk, const std::vector<Dimension>& dimensions, std::initializer_list<Tensor> inputs,
             const Tensor& result) {
    Type computed = Type::f32;
    const auto place = [&](size_t slot, const Tensor& tensor) {
        require(tensor.data, "the pointer to a tensor is null");
        if (tensor.type == Type::f64) computed = Type::f64;
        walk.operands[slot] = {tensor.data, tensor.type};
        for (int i = 0; i < Walk::rank; ++i) walk.operands[slot].stride[i] = dimensions[i].strides[slot];
    };
    for (const Tensor& input : inputs) place(&input - inputs.begin(), input);
    place(Walk::inputs, result);
    walk.rows = 1;
    for (int i = 0; i < Walk::rank; ++i) walk.size[i] = dimensions[i].size, walk.rows *= i ? dimensions[i].size : 1;
    return computed;
}

/// A GPU gains nothing by them, so it is spared their compilation.
bool wants_runs(const Work& work, const Walk& walk) { return work.backend() == Backend::cpu && walk.has_runs(); }

}  // namespace

Index Tensor::count() const {
    Index total = 1;
    for (const Index each : size) total *= each;
    return total;
}

Index Tensor::span() const {
    Index total = 1;
    for (int i = 0; i < rank; ++i) total += (size[i] - 1) * stride[i];
    return total;
}

Tensor Tensor::packed(bool channels_last) const {
    Tensor other = *this;
    Index step = channels_last ? size[1] : 1;
    for (int i = rank - 1; i >= 0; --i)
        other.stride[i] = channels_last && i == 1 ? 1 : std::exchange(step, step * size[i]);
    return other;
}

Tensor Tensor::narrowed(int dimension, Index first, Index length) const {
    Tensor part = *this;
    part.data += first * stride[dimension] * size_of(type);
    part.size[dimension] = length;
    return part;
}

std::optional<Index> Tensor::merged_stride(std::initializer_list<int> dimensions) const {
    std::optional<Index> inner;
    for (const int i : dimensions) {
        if (size[i] == 1) continue;
        if (inner && *inner != stride[i] * size[i]) return std::nullopt;
        inner = stride[i];
    }
    return inner.value_or(1);
}

Tensor Tensor::as_volume() const {
    require_support(rank >= 3 && rank <= 5, "only tensors with one to three spatial dimensions are supported");
    Tensor volume = *this;
    std::rotate(volume.size.begin() + 2, volume.size.begin() + rank, volume.size.begin() + 5);
    std::rotate(volume.stride.begin() + 2, volume.stride.begin() + rank, volume.stride.begin() + 5);
    volume.rank = 5;
    return volume;
}

Tensor temporary_like(Scratch& scratch, const Tensor& shape) {
    Tensor made = shape.packed();
    made.type = shape.type == Type::f64 ? Type::f64 : Type::f32;
    made.data = scratch.take(made.count(), made.type);
    return made;
}

Images images_of(const Tensor& volume) {
    require_support(std::ranges::max(volume.size) <= INT_MAX / 2 &&
                        volume.size[0] * volume.size[2] * volume.size[3] * volume.size[4] <= INT_MAX,
                    "the images have 2^31 pixels or more");
    Images images{
        volume.data,      volume.type,     static_cast<int>(volume.size[0]), static_cast<int>(volume.size[1]), {},
        volume.stride[0], volume.stride[1]};
    for (int i = 0; i < 3; ++i) {
        images.size[i] = static_cast<int>(volume.size[i + 2]), images.stride[i] = volume.stride[i + 2];
        images.divisors[i] = Divisor(greatest(images.size[i], 1));
    }
    return images;
}

void require_same_shape(const Tensor& a, const Tensor& b) {
    require(a.size == b.size, "the tensors' shapes do not agree");
}

void map(Work& work, const Formula& formula, std::initializer_list<Tensor> inputs, const Tensor& result, Blend blend) {
    std::vector<Dimension> dimensions = dimensions_of(inputs, result, false);
    // Few threads would have work along a short dimension.
    if (dimensions[0].size < 8)
        std::iter_swap(dimensions.begin(), std::ranges::max_element(dimensions, {}, &Dimension::size));
    Map p{{formula, blend}};
    const Type computed = fill_in(p, dimensions, inputs, result);
    const Index blocks = blocks_for_rows(p.size[0], p.rows);
    const bool has_runs = wants_runs(work, p) && (p.size[0] == 1 || p.operands[Walk::inputs].stride[0] == 1);
    has_runs ? work.launch(computed, blocks, MapOfRuns{p}) : work.launch(computed, blocks, p);
}

void fold(Work& work, Fold::Merge merge, const Formula& formula, std::initializer_list<Tensor> inputs,
          const Tensor& result, Blend blend) {
    Fold p{{formula, blend}, merge};
    const Type computed = fill_in(p, dimensions_of(inputs, result, true), inputs, result);
    p.rows_per_result = p.rows / result.count();
    wants_runs(work, p) ? work.launch(computed, result.count(), FoldOfRuns{p})
                        : work.launch(computed, result.count(), p);
}

void softmax(Work& work, const Tensor& x, const Tensor& y, const Tensor& totals_shape, bool is_logarithmic,
             Blend blend) {
    Scratch scratch(work);
    const Tensor top = temporary_like(scratch, totals_shape), total = temporary_like(scratch, totals_shape);
    fold(work, Fold::maximum, {Formula::copy}, {x}, top);
    fold(work, Fold::sum, {Formula::exponential}, {x, top}, total);
    map(work, {is_logarithmic ? Formula::log_softmax : Formula::exponential}, {x, top, total}, y, blend);
}

}  // namespace zluda::maths
