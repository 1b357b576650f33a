// The arguments of the kernels under cuDNN.
#pragma once

#include "zluda/maths/kernels/divisor.h"

namespace zluda::maths {

extern "C" const char tensors_ptx[], windows_ptx[], sequences_ptx[];

/// A function of the inputs a to f, and of the constants p, q and r.
struct Formula {
    enum Kind : unsigned char {
        constant,      ///< p
        place,         ///< of the element, in a tensor of one dimension
        copy,          ///< a
        add,           ///< a + b + c
        multiply,      ///< a b
        divide,        ///< a / b
        minimum,       ///< of a and b
        maximum,       ///< of a and b
        absolute,      ///< |a|
        square,        ///< (a - b)²
        root,          ///< of a
        inverse_root,  ///< of a + p
        complement,    ///< 1 - a
        nonzero,       ///< a, or 1 in place of 0
        exponential,   ///< exp(a - b), over c if there is one
        logarithm,     ///< of a
        power,         ///< a (b + p)^q
        ceiling,       ///< of a, times p
        reciprocal,    ///< of a
        add_square,    ///< a + b²
        error_function,
        relu,  ///< a, clipped to [p, q], with slope r below p
        sigmoid,
        tanh,
        elu,    ///< with the factor p
        swish,  ///< a sigmoid(p a)
        gelu,   ///< in its tanh form
        exact_gelu,
        softplus,  ///< log(1 + exp(p a)) / p
        // Their gradients, in the same order: a is that of the output, and b the input or the output.
        relu_by_input,
        sigmoid_by_output,
        tanh_by_output,
        elu_by_input,
        swish_by_input,
        gelu_by_input,
        exact_gelu_by_input,
        softplus_by_input,
        where_equal,        ///< c if a is b, or else p
        where_as_large,     ///< c if |a| is b, or else p
        centred_product,    ///< a (b - c)
        log_softmax,        ///< a - b - log c
        log_softmax_slope,  ///< a - c exp b
        normalise,          ///< (a - b) d / sqrt(e + p) + f
        normalise_slope,    ///< d (a - (b - c) e - f)
    };

    Kind kind;
    Scalar p, q, r;
    Scalar a_factor = 1, b_factor = 1;
    bool drops_nan = false;  ///< a minimum, a maximum or ReLU takes the number instead
};

/// result = alpha value + beta result
struct Blend {
    Scalar alpha = 1, beta = 0;

    template <typename T>
    void put(Address data, Index at, Type type, T value) const {
        const T kept = beta.get<T>();
        value *= alpha.get<T>();
        if (kept != 0) value += kept * load<T>(data, at, type);
        store(data, at, type, value);
    }
};

/// A formula over tensors. Threads walk the first dimension; an input has stride 0 where it is repeated.
struct Walk {
    static constexpr int rank = 6, inputs = 6;
    /// The later inputs have the type that the kernel computes in.
    static constexpr int typed_inputs = 3;
    struct Operand {
        Address data;
        Type type;
        Index stride[rank];
    };

    Formula formula;
    Blend blend;
    Index size[rank], rows;
    Operand operands[inputs + 1];  ///< the last is the result

    /// Whether neighbouring threads have neighbouring elements, or the same one.
    bool has_runs() const {
        bool is_so = true;
        for (const Operand& operand : operands) is_so &= operand.stride[0] <= 1;
        return is_so;
    }
};

struct Map : Walk {
    static constexpr KernelName kernel{tensors_ptx, "map"};
};

/// A block for each result, which merges the formula's values over `rows_per_result` rows.
struct Fold : Walk {
    static constexpr KernelName kernel{tensors_ptx, "fold"};
    enum Merge : unsigned char { sum, product, minimum, maximum, root_of_sum };

    Merge merge;
    Index rows_per_result;
};

/// For walks that have runs. A stride that is known when compiling spares the CPU its slow gathers.
struct MapOfRuns : Map {
    static constexpr KernelName kernel{tensors_ptx, "map_runs"};
};
struct FoldOfRuns : Fold {
    static constexpr KernelName kernel{tensors_ptx, "fold_runs"};
};

/// Fills bytes with 1 or, at the given rate, 0. A launch with no count moves the generator on.
struct Mask {
    static constexpr KernelName kernel{tensors_ptx, "draw_mask"};

    Address mask, state;
    Index count;
    float rate;
};

/// A batch of images with channels and three spatial dimensions.
struct Images {
    struct Place {
        int image, at[3];
    };

    Address data;
    Type type;
    int count, channels, size[3];
    Index image_stride, channel_stride, stride[3];
    Divisor divisors[3];

    Index pixels() const { return Index{count} * size[0] * size[1] * size[2]; }
    Place place(Index pixel) const {
        Place found{static_cast<int>(pixel)};
        for (int i = 2; i >= 0; --i) found.at[i] = divisors[i].take_digit(found.image);
        return found;
    }
    Index pixel(const Place& p) const {
        return ((p.image * size[0] + p.at[0]) * size[1] + p.at[1]) * size[2] + p.at[2];
    }
    bool holds(const Place& p) const {
        bool is_inside = true;
        for (int i = 0; i < 3; ++i) is_inside &= static_cast<unsigned>(p.at[i]) < static_cast<unsigned>(size[i]);
        return is_inside;
    }
    Index position(const Place& p, Index channel) const {
        return p.image * image_stride + channel * channel_stride + p.at[0] * stride[0] + p.at[1] * stride[1] +
               p.at[2] * stride[2];
    }
};

/// How a window moves over the input x to give the output y.
struct Sliding {
    Images x, y;
    int size[3], padding[3], dilation[3];
    Divisor stride[3];
    bool is_flipped;

    int taps() const { return size[0] * size[1] * size[2]; }
    /// From the corner of a window that starts at 0.
    int offset(int tap, int dimension) const {
        const int inner = dimension == 0 ? size[1] * size[2] : dimension == 1 ? size[2] : 1;
        return (is_flipped ? taps() - 1 - tap : tap) / inner % size[dimension] * dilation[dimension] -
               padding[dimension];
    }
};

/// The matrix of all windows: a row for each pixel of y, and for each group a column for each channel and tap.
struct Patches : Sliding {
    Address matrix;
    Type matrix_type;
    int group_channels;
    bool channels_last;  ///< as in the filter

    Index column(Index channel, int tap) const {
        const Index within = channel % group_channels;
        return (channel - within) * taps() +
               (channels_last ? Index{tap} * group_channels + within : within * taps() + tap);
    }
};

struct Unfolding : Patches {
    static constexpr KernelName kernel{windows_ptx, "unfold"};
};

/// Each pixel of x gets the sum of its places in the matrix.
struct Refolding : Patches {
    static constexpr KernelName kernel{windows_ptx, "refold"};
    Blend blend;
};

struct Pooling : Sliding {
    static constexpr KernelName kernel{windows_ptx, "pool"};
    enum Mode : unsigned char { maximum, mean_with_padding, mean };

    Mode mode;
    bool propagates_nan;
    Blend blend;
};

/// y is the output's gradient.
struct Unpooling : Pooling {
    static constexpr KernelName kernel{windows_ptx, "unpool"};
    Images dx;
};

/// Writes (x, y, 1) for each point of a grid that runs from -1 to 1.
struct GridPoints {
    static constexpr KernelName kernel{windows_ptx, "list_points"};
    Address points;
    Index height, width;
};

/// Bilinear. The grid has a pair for each pixel of y.
struct Sampling {
    static constexpr KernelName kernel{windows_ptx, "sample"};
    Images x, y;
    Address grid;
    Blend blend;
};

/// y is the output's gradient, and `blend` is for the grid's.
struct Unsampling : Sampling {
    static constexpr KernelName kernel{windows_ptx, "unsample"};
    Images sums;  ///< zeros at first, and then the gradient of x
    Address grid_gradient;
};

/// One time step of a recurrent layer. Each array has a row for each sequence, in the type that is computed in.
struct Cell {
    enum Mode : unsigned char { relu, tanh, lstm, gru };

    Mode mode;
    Index batch, hidden, output;  ///< `output` is less than `hidden` with a projection
    int time;
    Scalar lowest, highest;  ///< of an LSTM's cell state
    Address lengths;
    Address gates;  ///< the input's terms, which the step replaces with the gates' values
    Address extra;  ///< for LSTM, the output before its projection; for GRU, the new gate's recurrent term
    Address h_before, c_before, h_after, c_after;

    Index gate_count() const { return mode == lstm ? 4 : mode == gru ? 3 : 1; }
};

struct CellStep : Cell {
    static constexpr KernelName kernel{sequences_ptx, "step_cell"};
    Address recurrent_terms, input_bias, recurrent_bias;
    Type bias_type;
};

struct CellSlope : Cell {
    static constexpr KernelName kernel{sequences_ptx, "unstep_cell"};
    Address d_output, d_unprojected;
    Address d_input_terms, d_recurrent_terms;
    Address dh, dc;  ///< dh gets the part that does not pass through the recurrent matrix
};

/// The CTC loss, with a block for each sequence.
struct Alignment {
    static constexpr KernelName kernel{sequences_ptx, "align"};

    Index times, batch, classes, max_states;
    Address log_probabilities, gradients;  ///< packed, by time, sequence and class
    Address labels, label_lengths, lengths, costs;
    Address paths;  ///< room for times + 2 rows of max_states for each sequence
};

}  // namespace zluda::maths
