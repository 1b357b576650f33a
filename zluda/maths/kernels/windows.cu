// Windows that slide over images, and sampling between pixels.
#include "zluda/maths/kernels/device.cuh"
#include "zluda/maths/kernels/tensor.h"

namespace zluda::maths {
namespace {

using Place = Images::Place;

/// Calls body(channel, pixel, place).
template <typename P, typename Body>
void for_elements(const Images& images, Body body) {
    for_segments(images.pixels(), images.channels, [&](Index channel, Index first, Index end) {
        for_threads<P>(first, end, [&](Index pixel) { body(channel, pixel, images.place(pixel)); });
    });
}

/// Calls body(tap, offsets), with no division.
template <typename Body>
void for_taps(const Sliding& p, Body body) {
    int step[3] = {};
#pragma nounroll
    for (int tap = 0; tap < p.taps(); ++tap) {
        int offsets[3];
#pragma unroll
        for (int i = 0; i < 3; ++i) offsets[i] = step[i] * p.dilation[i] - p.padding[i];
        body(p.is_flipped ? p.taps() - 1 - tap : tap, offsets);
        if (++step[2] == p.size[2]) step[2] = 0, ++step[1];
        if (step[1] == p.size[1]) step[1] = 0, ++step[0];
    }
}

/// Calls body(tap, place) for what the window of an output covers, padding included.
template <typename Body>
void for_inputs(const Sliding& p, const Place& output, Body body) {
    for_taps(p, [&](int tap, const int (&offsets)[3]) {
        Place input{output.image};
#pragma unroll
        for (int i = 0; i < 3; ++i) input.at[i] = output.at[i] * static_cast<int>(p.stride[i].value) + offsets[i];
        body(tap, input);
    });
}

/// Calls body(tap, place) for the outputs whose windows cover an input.
template <typename Body>
void for_outputs(const Sliding& p, const Place& input, Body body) {
    for_taps(p, [&](int tap, const int (&offsets)[3]) {
        Place output{input.image};
        bool is_met = true;
#pragma unroll
        for (int i = 0; i < 3; ++i) {
            output.at[i] = input.at[i] - offsets[i];
            is_met &= output.at[i] >= 0;
            is_met &= p.stride[i].take_digit(output.at[i]) == 0;
        }
        if (is_met && p.y.holds(output)) body(tap, output);
    });
}

template <typename T>
T value_at(const Images& images, const Place& place, Index channel) {
    return load<T>(images.data, images.position(place, channel), images.type);
}

template <typename T>
void unfold(const Unfolding& p) {
    Images walked = p.y;
    walked.channels = p.x.channels;
    for_elements<Unfolding>(walked, [&](Index channel, Index pixel, const Place& output) {
        for_inputs(p, output, [&](int tap, const Place& input) {
            const T value = p.x.holds(input) ? value_at<T>(p.x, input, channel) : 0;
            store(p.matrix, p.column(channel, tap) * p.y.pixels() + pixel, p.matrix_type, value);
        });
    });
}

template <typename T>
void refold(const Refolding& p) {
    for_elements<Refolding>(p.x, [&](Index channel, Index, const Place& input) {
        T sum = 0;
        for_outputs(p, input, [&](int tap, const Place& output) {
            sum += element<T>(p.matrix, p.column(channel, tap) * p.y.pixels() + p.y.pixel(output));
        });
        p.blend.put(p.x.data, p.x.position(input, channel), p.x.type, sum);
    });
}

template <typename T>
struct Window {
    T value = 0;    ///< the sum or the maximum
    int count = 0;  ///< what a mean divides by
    int chosen_tap = -1;
};

template <typename T>
Window<T> look_through(const Pooling& p, const Place& output, Index channel, bool reads) {
    Window<T> window;
    for_inputs(p, output, [&](int tap, const Place& input) {
        window.count += p.x.holds(input) || p.mode == Pooling::mean_with_padding;
        if (!reads || !p.x.holds(input)) return;
        const T value = value_at<T>(p.x, input, channel);
        const bool has_nan = is_nan(window.value);
        const bool wins = value > window.value || (p.propagates_nan ? is_nan(value) && !has_nan : has_nan);
        if (p.mode != Pooling::maximum) {
            window.value += value;
        } else if (window.chosen_tap < 0 || wins) {
            window.value = value, window.chosen_tap = tap;
        }
    });
    return window;
}

template <typename T>
void pool(const Pooling& p) {
    for_elements<Pooling>(p.y, [&](Index channel, Index, const Place& output) {
        const Window<T> window = look_through<T>(p, output, channel, true);
        const T result = p.mode == Pooling::maximum ? window.value : window.value / greatest(window.count, 1);
        p.blend.put(p.y.data, p.y.position(output, channel), p.y.type, result);
    });
}

template <typename T>
void unpool(const Unpooling& p) {
    for_elements<Unpooling>(p.x, [&](Index channel, Index, const Place& input) {
        T sum = 0;
        for_outputs(p, input, [&](int tap, const Place& output) {
            const Window<T> window = look_through<T>(p, output, channel, p.mode == Pooling::maximum);
            const T gradient = value_at<T>(p.y, output, channel);
            sum += p.mode != Pooling::maximum ? gradient / window.count : window.chosen_tap == tap ? gradient : 0;
        });
        p.blend.put(p.dx.data, p.dx.position(input, channel), p.dx.type, sum);
    });
}

template <typename T>
void list_points(const GridPoints& p) {
    const auto spread = [](Index i, Index count) {
        return count > 1 ? T(static_cast<int>(2 * i - count + 1)) / static_cast<int>(count - 1) : 0;
    };
    for_grid<GridPoints>(p.height * p.width, [&](Index point) {
        Index row = point;
        element<T>(p.points, 3 * point) = spread(take_digit(row, p.width), p.width);
        element<T>(p.points, 3 * point + 1) = spread(row, p.height);
        element<T>(p.points, 3 * point + 2) = 1;
    });
}

/// Calls body(place, weight, its slope across, its slope down) for the corners around a pixel's point.
template <typename T, typename Body>
void for_corners(const Sampling& p, Index pixel, int image, Body body) {
    const T half_width = T(p.x.size[2] - 1) / 2, half_height = T(p.x.size[1] - 1) / 2;
    const T x = (load<T>(p.grid, 2 * pixel, p.x.type) + 1) * half_width;
    const T y = (load<T>(p.grid, 2 * pixel + 1, p.x.type) + 1) * half_height;
    if (!(x >= -1 && x < p.x.size[2] && y >= -1 && y < p.x.size[1])) return;
    const int left = static_cast<int>(x + 1) - 1, top = static_cast<int>(y + 1) - 1;
#pragma nounroll
    for (int corner = 0; corner < 4; ++corner) {
        const int right = corner & 1, below = corner >> 1;
        const Place place{image, {0, top + below, left + right}};
        const T across = right ? x - left : 1 - (x - left), down = below ? y - top : 1 - (y - top);
        if (p.x.holds(place))
            body(place, across * down, (right ? down : -down) * half_width, (below ? across : -across) * half_height);
    }
}

template <typename T>
void sample(const Sampling& p) {
    for_elements<Sampling>(p.y, [&](Index channel, Index pixel, const Place& output) {
        T sum = 0;
        for_corners<T>(p, pixel, output.image,
                       [&](const Place& input, T weight, T, T) { sum += weight * value_at<T>(p.x, input, channel); });
        p.blend.put(p.y.data, p.y.position(output, channel), p.y.type, sum);
    });
}

void add_atomically(float& sum, float value) { __nvvm_atom_add_gen_f(&sum, value); }
void add_atomically(double& sum, double value) { __nvvm_atom_add_gen_d(&sum, value); }

template <typename T>
void unsample(const Unsampling& p) {
    for_grid<Unsampling>(p.y.pixels(), [&](Index pixel) {
        const Place output = p.y.place(pixel);
        T across = 0, down = 0;
        for_corners<T>(p, pixel, output.image, [&](const Place& input, T weight, T slope_across, T slope_down) {
#pragma nounroll
            for (int channel = 0; channel < p.x.channels; ++channel) {
                const T gradient = value_at<T>(p.y, output, channel), value = value_at<T>(p.x, input, channel);
                add_atomically(element<T>(p.sums.data, p.sums.position(input, channel)), weight * gradient);
                across += slope_across * value * gradient, down += slope_down * value * gradient;
            }
        });
        p.blend.put(p.grid_gradient, 2 * pixel, p.x.type, across);
        p.blend.put(p.grid_gradient, 2 * pixel + 1, p.x.type, down);
    });
}

}  // namespace

REAL_KERNELS(unfold, Unfolding)
REAL_KERNELS(refold, Refolding)
REAL_KERNELS(pool, Pooling)
REAL_KERNELS(unpool, Unpooling)
REAL_KERNELS(list_points, GridPoints)
REAL_KERNELS(sample, Sampling)
REAL_KERNELS(unsample, Unsampling)

}  // namespace zluda::maths

#pragma clang force_cuda_host_device end
