// The arguments of the kernels under cuFFT. They work on packed complex numbers, fewer than 2^31 at a time.
#pragma once

#include "zluda/maths/kernels/divisor.h"

namespace zluda::maths {

extern "C" const char fourier_ptx[];

/// One pass of Stockham's algorithm, which leaves its results in order, with a thread for each small transform.
struct Butterflies {
    static constexpr KernelName kernel{fourier_ptx, "butterflies"};

    Address from, to;
    int radix, count;
    Divisor span;    ///< the distance between the inputs of one small transform
    Divisor stride;  ///< and between its outputs
    int sign;        ///< of the exponent
};

/// The products of Bluestein's algorithm, which turns a transform of any length into a convolution.
struct Chirping {
    static constexpr KernelName kernel{fourier_ptx, "chirp"};
    enum Step : unsigned char { make_filter, pad, apply_filter, crop };

    Step step;
    Address from, to;
    int count, length, padded_length;
    Divisor inner, written_length;  ///< of what is written
    int sign;
};

/// Copies between the caller's layout and packed complex numbers.
struct Repacking {
    static constexpr KernelName kernel{fourier_ptx, "repack"};

    Address outer, packed;
    Type type;  ///< of the caller's real numbers
    bool is_complex, is_inward;
    int count;
    int size[3];
    int kept;           ///< how much of the last dimension the caller has; the rest follows by symmetry
    Divisor walked[3];  ///< the sizes of what is written
    Index stride[3], distance;
};

}  // namespace zluda::maths
