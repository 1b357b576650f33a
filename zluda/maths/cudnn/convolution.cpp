#include "zluda/maths/cudnn/convolution.h"

#include <algorithm>
#include <climits>

#include "zluda/maths/core/algebra.h"

namespace zluda::maths {
namespace {

using Result = Convolution::Result;

/// A row for each pixel and a column for each channel of a group, with the groups as the batch.
std::optional<Matrix> as_matrix(const Tensor& volume, Index groups) {
    const auto pixel_stride = volume.merged_stride({0, 2, 3, 4});
    if (!pixel_stride) return std::nullopt;
    Matrix matrix = dense(volume.data, volume.type, volume.stride[1], volume.size[1] / groups * volume.stride[1]);
    matrix.row_stride = *pixel_stride;
    return matrix;
}

/// Scratch memory of the same shape that as_matrix takes.
Tensor channels_first(Scratch& scratch, const Tensor& volume, Type type) {
    Tensor made = volume;
    std::swap(made.size[0], made.size[1]);
    made = made.packed();
    std::swap(made.size[0], made.size[1]), std::swap(made.stride[0], made.stride[1]);
    made.type = type, made.data = scratch.take(made.count(), type);
    return made;
}

Index pixels_of(const Tensor& volume) { return volume.count() / volume.size[1]; }

/// A convolution of volumes whose filter is a matrix, and whose matrix of windows fits in scratch memory.
class Part {
public:
    Part(Work& work, const Convolution& c)
        : work_(work),
          scratch_(work),
          c_(c),
          computed_(c.x.type == Type::f64 ? Type::f64 : Type::f32),
          groups_(c.groups()),
          pixels_(pixels_of(c.y)),
          depth_(c.w.count() / c.w.size[0]),
          outputs_(c.w.size[0] / groups_),
          patches_{c.movement.sliding(c.x, c.w.size, c.y)} {
        patches_.group_channels = static_cast<int>(c.w.size[1]);
        patches_.channels_last = !c.w.merged_stride({1, 2, 3, 4});
        filter_ = dense(c.w.data, c.w.type, c.w.stride[0], outputs_ * c.w.stride[0]);
        filter_.row_stride =
            *(patches_.channels_last ? c.w.merged_stride({2, 3, 4, 1}) : c.w.merged_stride({1, 2, 3, 4}));
    }

    void run(Blend blend) {
        if (c_.result == Result::y) return write_output(blend);
        if (c_.result == Result::x) return write_input(blend);
        const Matrix windows = unfolded(), dy = read(c_.y);
        multiply(
            work_, computed_,
            {depth_, outputs_, pixels_, blend.alpha, windows.transposed(), dy, blend.beta, filter_, filter_, groups_});
    }

private:
    /// Whether each window is just the pixel of x in its own place.
    bool is_pointwise() const {
        const auto is_zero = [](Index padding) { return padding == 0; };
        return patches_.taps() == 1 && std::ranges::all_of(c_.movement.before, is_zero) && pixels_of(c_.x) == pixels_ &&
               c_.movement.stride == std::array<Index, 3>{1, 1, 1};
    }

    Matrix read(const Tensor& volume) {
        if (const auto matrix = as_matrix(volume, groups_)) return *matrix;
        const Tensor copied = channels_first(scratch_, volume, volume.type);
        map(work_, {Formula::copy}, {volume}, copied);
        return *as_matrix(copied, groups_);
    }

    Matrix room_for_windows(Type type) {
        const Matrix windows = temporary(scratch_, type, pixels_, depth_, groups_);
        patches_.matrix = windows.data, patches_.matrix_type = type;
        return windows;
    }

    Matrix unfolded() {
        if (is_pointwise()) return read(c_.x);
        const Matrix windows = room_for_windows(c_.x.type);
        if (!unfold_on_host(work_, patches_))
            work_.launch(computed_, blocks_for_rows(pixels_, c_.x.size[1]), Unfolding{patches_});
        return windows;
    }

    void multiply_into(const Tensor& volume, const Matrix& a, const Matrix& b, Index columns, Index terms,
                       Blend blend) {
        if (const auto direct = as_matrix(volume, groups_))
            return multiply(work_, computed_,
                            {pixels_, columns, terms, blend.alpha, a, b, blend.beta, *direct, *direct, groups_});
        const Tensor sums = channels_first(scratch_, volume, computed_);
        multiply_into(sums, a, b, columns, terms, {});
        map(work_, {Formula::copy}, {sums}, volume, blend);
    }

    void write_output(Blend blend) { multiply_into(c_.y, unfolded(), filter_, outputs_, depth_, blend); }

    void write_input(Blend blend) {
        const Matrix dy = read(c_.y);
        if (is_pointwise()) return multiply_into(c_.x, dy, filter_.transposed(), depth_, outputs_, blend);
        const Matrix windows = room_for_windows(computed_);
        multiply(work_, computed_,
                 {pixels_, depth_, outputs_, 1, dy, filter_.transposed(), 0, windows, windows, groups_});
        work_.launch(computed_, blocks_for_rows(pixels_of(c_.x), c_.x.size[1]), Refolding{patches_, blend});
    }

    Work& work_;
    Scratch scratch_;
    const Convolution& c_;
    const Type computed_;
    const Index groups_, pixels_, depth_, outputs_;
    Patches patches_;
    Matrix filter_;
};

/// The convolution for some rows, along a spatial dimension, of the tensor that is split: x if it is the result, else
/// y.
Convolution rows_of(Convolution c, int dimension, Index first, Index count) {
    const int i = dimension - 2;
    const Index stride = c.movement.stride[i];
    Index& before = c.movement.before[i];
    if (c.result != Result::x) {
        c.y = c.y.narrowed(dimension, first, count);
        before -= first * stride;
        if (c.w.count() == c.w.size[0] * c.w.size[1] && before <= 0 && stride == 1 &&
            count - before <= c.x.size[dimension])
            c.x = c.x.narrowed(dimension, -std::exchange(before, 0), count);
        return c;
    }
    const Index reach = (c.w.size[dimension] - 1) * c.movement.dilation[i], last = c.y.size[dimension] - 1;
    const Index low = least(parts_of(greatest<Index>(first + before - reach, 0), stride), last);
    const Index high = std::clamp((first + count - 1 + before) / stride, low, last);
    c.x = c.x.narrowed(dimension, first, count);
    c.y = c.y.narrowed(dimension, low, high - low + 1);
    before += first - low * stride;
    return c;
}

/// Splits the work by images, and large images by rows, so that scratch memory stays bounded.
std::vector<Convolution> parts_within(const Convolution& whole, Index max_elements) {
    const Index images = whole.x.size[0];
    const Index per_image =
        pixels_of(whole.y) / images * (whole.w.count() / whole.w.size[0] * whole.groups() + whole.y.size[1]);
    const Index together = parts_of(images, parts_of(images, greatest<Index>(max_elements / per_image, 1)));
    const Tensor& split = whole.result == Result::x ? whole.x : whole.y;
    const int dimension = split.size[2] > 1 ? 2 : split.size[3] > 1 ? 3 : 4;
    const Index height = split.size[dimension], rows = parts_of(height, parts_of(per_image, max_elements));

    std::vector<Convolution> parts;
    for (Index image = 0; image < images; image += together) {
        Convolution some = whole;
        for (Tensor* tensor : {&some.x, &some.y}) *tensor = tensor->narrowed(0, image, least(together, images - image));
        for (Index row = 0; row < height; row += rows)
            parts.push_back(rows == height ? some : rows_of(some, dimension, row, least(rows, height - row)));
    }
    return parts;
}

}  // namespace

void Movement::check() const {
    require(rank > 0, "the window has no dimensions");
    for (int i = 0; i < rank; ++i) {
        require(least(before[i], after[i]) >= 0 && least(stride[i], dilation[i]) > 0,
                "a padding is negative, or a stride or dilation is not positive");
        require_support(std::max({before[i], after[i], stride[i], dilation[i]}) <= INT_MAX / 4,
                        "a padding, stride or dilation is 2^29 or more");
    }
}

Tensor::Extents Movement::output_size(const Tensor& x, const Tensor::Extents& window) const {
    require(x.rank == rank + 2, "the tensor and the window have different numbers of spatial dimensions");
    Tensor::Extents size = x.size;
    for (int i = 0; i < rank; ++i) {
        const Index room = x.size[i + 2] + before[i] + after[i] - (window[i + 2] - 1) * dilation[i] - 1;
        require(room >= 0, "the window is larger than the padded input");
        size[i + 2] = room / stride[i] + 1;
    }
    return size;
}

Movement Movement::in_volume() const {
    Movement moved = *this;
    for (auto* values : {&moved.before, &moved.after, &moved.stride, &moved.dilation})
        std::ranges::rotate(*values, values->begin() + rank);
    moved.rank = 3;
    return moved;
}

Sliding Movement::sliding(const Tensor& x, const Tensor::Extents& window, const Tensor& y) const {
    Sliding p{.x = images_of(x), .y = images_of(y), .is_flipped = is_flipped};
    for (int i = 0; i < 3; ++i) {
        p.size[i] = static_cast<int>(window[i + 2]), p.padding[i] = static_cast<int>(before[i]);
        p.dilation[i] = static_cast<int>(dilation[i]), p.stride[i] = Divisor(stride[i]);
    }
    return p;
}

void Convolution::check() const {
    movement.check();
    require(x.rank == w.rank && x.rank == y.rank, "the tensors have different numbers of dimensions");
    require(x.size[1] % w.size[1] == 0 && w.size[0] % groups() == 0,
            "the channels of the input and of the filter do not agree");
    Tensor::Extents expected = movement.output_size(x, w.size);
    expected[1] = w.size[0];
    require(y.size == expected, "the output's shape is not what the convolution gives");
    require((x.type == Type::f64) == (w.type == Type::f64) && (x.type == Type::f64) == (y.type == Type::f64),
            "doubles are mixed with other types");
}

void Convolution::run(Work& work, Blend blend) const {
    Convolution whole{result, movement.in_volume(), x.as_volume(), w.as_volume(), y.as_volume()};
    // The CPU's part should stay in its cache, unless reading the filter again would cost more.
    const Index max_elements = work.backend() == Backend::cpu ? greatest<Index>(1 << 22, 2 * w.count()) : 1 << 25;

    Scratch scratch(work);
    const Tensor given = whole.w;
    const bool is_matrix = given.merged_stride({1, 2, 3, 4}) || given.merged_stride({2, 3, 4, 1});
    const bool is_staged = !is_matrix || (result == Result::w && is_half(w.type));
    if (is_staged) whole.w = temporary_like(scratch, given);
    if (is_staged && result != Result::w) map(work, {Formula::copy}, {given}, whole.w);

    Blend step = is_staged && result == Result::w ? Blend{} : blend;
    for (const Convolution& part : parts_within(whole, max_elements)) {
        Part(work, part).run(step);
        if (result == Result::w) step.beta = 1;
    }
    if (is_staged && result == Result::w) map(work, {Formula::copy}, {whole.w}, given, blend);
}

}  // namespace zluda::maths
