// Fourier transforms of one to three dimensions. A real transform is a complex one, half of which is dropped.
#pragma once

#include <cufftXt.h>

#include <array>
#include <optional>

#include "zluda/maths/core/work.h"

namespace zluda::maths {

const char* status_name(int status);
/// As CUFFT_VERSION counts. It differs between the two builds.
extern const int fourier_version;

struct Transform {
    using Extents = std::array<Index, 3>;
    /// Where the elements of the input or of the output lie, counted in those elements.
    struct Placement {
        Extents stride;
        Index distance;

        bool operator==(const Placement&) const = default;
    };
    struct Side {
        bool is_complex;
        std::optional<Placement> placement;  ///< none for the usual one
    };

    /// Longer sides are refused, so that the kernels count in 32 bits even after padding.
    static constexpr Index max_elements = Index{1} << 28;

    Type type;     ///< of the real numbers
    Extents size;  ///< with ones before a rank below three
    Index batch;
    Side input, output;

    void run(Work& work, Address from, Address to, int sign) const;
};

}  // namespace zluda::maths
