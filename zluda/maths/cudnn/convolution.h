// Convolutions, as products of the filter and a matrix of the input's windows.
#pragma once

#include "zluda/maths/cudnn/tensors.h"

namespace zluda::maths {

/// How a window moves. Each array has an entry for each spatial dimension.
struct Movement {
    int rank = 0;
    std::array<Index, 3> before{}, after{}, stride{1, 1, 1}, dilation{1, 1, 1};  ///< the first two are padding
    bool is_flipped = false;

    /// Throws unless the values are in range.
    void check() const;
    /// `window` has the sizes of a filter. The result keeps the channels of x.
    Tensor::Extents output_size(const Tensor& x, const Tensor::Extents& window) const;
    /// With the three spatial dimensions of Tensor::as_volume.
    Movement in_volume() const;
    /// All are volumes.
    Sliding sliding(const Tensor& x, const Tensor::Extents& window, const Tensor& y) const;
};

struct Convolution {
    /// The tensor that is written. For x and w it is their gradient, and y is then the output's.
    enum class Result : unsigned char { y, x, w };

    Result result;
    Movement movement;
    Tensor x, w, y;

    Index groups() const { return x.size[1] / w.size[1]; }
    /// Throws unless the shapes and types agree.
    void check() const;
    void run(Work& work, Blend blend) const;
};

/// On the CPU device, copying whole rows is several times faster than a kernel's gathers. False elsewhere.
bool unfold_on_host(Work& work, const Patches& patches);

}  // namespace zluda::maths
