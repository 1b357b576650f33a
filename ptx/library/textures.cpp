// tex and tld4.
#include "ptx/library/image_request.h"
#include "ptx/library/texels.h"

namespace zluda::ptx {
namespace {

using Addressing = Image::Addressing;

/// NVIDIA's filters hold their weights with 8 fractional bits.
HELPER float quantized(float weight) { return __builtin_floorf(fma(weight, 256.0F, 0.5F)) * (1 / 256.0F); }

/// The two texels around a coordinate. One that is on the border is negative.
struct Axis {
    s32 low = 0, high = 0;
    float weight = 0;  ///< of `high`
};

HELPER s32 place_in(s32 index, s32 size, Addressing addressing) {
    if (addressing == Addressing::clamp) return clamp(index, 0, size - 1);
    if (addressing == Addressing::border) return pick(index < size, index, -1);
    const s32 period = pick(addressing == Addressing::mirror, 2 * size, size);
    const s32 rest = index % period + pick(index % period < 0, period, 0);
    return pick(rest < size, rest, period - 1 - rest);
}

struct CubePoint {
    u32 face;
    float u, v;  ///< from -1 to 1
};

HELPER CubePoint project(float x, float y, float z) {
    const float largest = max(max(abs(x), abs(y)), abs(z));
    if (abs(z) == largest) return {pick(z < 0, 5U, 4U), pick(z < 0, -x, x) / largest, -y / largest};
    if (abs(y) == largest) return {pick(y < 0, 3U, 2U), x / largest, pick(y < 0, -z, z) / largest};
    return {pick(x < 0, 1U, 0U), pick(x < 0, z, -z) / largest, -y / largest};
}

/// The same point, seen from the face that it lies over.
HELPER CubePoint reproject(CubePoint point) {
    const float out = pick(point.face % 2, -1.0F, 1.0F);
    if (point.face < 2) return project(out, -point.v, -out * point.u);
    if (point.face < 4) return project(point.u, out, out * point.v);
    return project(out * point.u, -point.v, out);
}

/// `mode` is a constant, so most of this disappears where it is inlined.
class Sampler {
public:
    HELPER Sampler(GlobalImage& image, const SampleRequest& request, u32 mode)
        : image_(image), request_(request), mode_(mode), flags_(image.flags) {
        if (has(with_sampler)) {
            flags_ &= ~(Image::linear_filter |
                        pick<u32>(request.sampler & sets_unnormalized, Image::normalized_coordinates, 0));
            flags_ |= pick<u32>(request.sampler & sets_linear_filter, Image::linear_filter, 0);
        }
#pragma unroll
        for (u32 axis = 0; axis < 3; ++axis) position_[axis] = bit_cast<float>(request.coordinates[axis]);
        const u32 faces = pick(has(in_cube), 6, 1);
        if (has(in_layers)) slice_ = min(request.layer, max(image.levels[0].depth / faces, 1U) - 1) * faces;
        if (has(in_cube)) {
            const CubePoint point = project(position_[0], position_[1], position_[2]);
            face_ = point.face;
            position_[0] = (point.u + 1) / 2;
            position_[1] = (point.v + 1) / 2;
        }
    }

    HELPER Texel run() const {
        const float level = chosen_level();
        const bool blends = (flags_ & Image::linear_mipmap_filter) && gives_floats(image_) && !has(gathers);
        const auto first = static_cast<u32>(pick(blends, level, level + 0.5F));
        const float weight = pick(blends, quantized(level - static_cast<float>(first)), 0.0F);
        if (!has(with_level) && !has(with_gradients)) return sample_level(first);
        Texel sum{};
#pragma nounroll
        for (u32 step = 0;; ++step) {
            const Texel texel = sample_level(first + step);
            if (weight == 0) return texel;
            add(sum, texel, pick(step, weight, 1 - weight));
            if (step == 1) return sum;
        }
    }

private:
    HELPER bool has(u32 bit) const { return mode_ & bit; }
    HELPER u32 dimensions() const { return mode_ & dimensions_mask; }
    HELPER bool is_normalized() const { return has(in_cube) || (flags_ & Image::normalized_coordinates); }
    HELPER Addressing addressing_of(u32 axis) const {
        return has(with_sampler) ? addressing_in(request_.sampler, axis) : image_.addressing[axis];
    }
    HELPER bool is_seamless() const { return has(in_cube) && (flags_ & Image::seamless_cube); }
    HELPER static u32 size_of(GlobalLevel& level, u32 axis) {
        return axis == 0 ? level.width : axis == 1 ? level.height : level.depth;
    }

    HELPER static void add(Texel& sum, const Texel& texel, float weight) {
#pragma unroll
        for (u32 index = 0; index < 4; ++index) {
            sum.channels[index] = bit_cast<u32>(
                fma(bit_cast<float>(texel.channels[index]), weight, bit_cast<float>(sum.channels[index])));
        }
    }

    /// The square of the distance in texels that a gradient covers.
    HELPER float footprint(const float* gradient) const {
        const auto coordinate = [&](u32 axis) __attribute__((always_inline)) {
            return abs(bit_cast<float>(request_.coordinates[axis]));
        };
        const float cube_scale = 0.5F / max(max(coordinate(0), coordinate(1)), coordinate(2));
        float sum = 0;
#pragma unroll
        for (u32 axis = 0; axis < 3; ++axis) {
            const auto size = static_cast<float>(size_of(image_.levels[0], pick(has(in_cube), 0U, axis)));
            const float scale =
                pick(has(in_cube), pick(axis == face_ / 2, 0.0F, cube_scale * size), pick(is_normalized(), size, 1.0F));
            const float distance = pick(has(in_cube) || axis < dimensions(), gradient[axis] * scale, 0.0F);
            sum = fma(distance, distance, sum);
        }
        return sum;
    }

    HELPER float chosen_level() const {
        if (!has(with_level) && !has(with_gradients)) return 0;
        float level = pick(has(by_integers), static_cast<float>(static_cast<s32>(request_.level)),
                           bit_cast<float>(request_.level));
        if (has(with_gradients)) {
            level =
                zluda_approximate_lg2_f32(max(footprint(request_.gradients[0]), footprint(request_.gradients[1]))) / 2;
        }
        if (!has(by_integers)) level = clamp(level + image_.level_bias, image_.min_level, image_.max_level);
        return clamp(level, 0.0F, static_cast<float>(image_.level_count - 1));
    }

    HELPER Axis locate(GlobalLevel& level, u32 axis, bool filters) const {
        if (axis >= dimensions()) return {};
        const auto size = static_cast<s32>(size_of(level, axis));
        if (has(by_integers)) {
            const auto index = static_cast<s32>(request_.coordinates[axis] + request_.offsets[axis]);
            const bool has_border = (flags_ & Image::linear_memory) || addressing_of(axis) == Addressing::border;
            const s32 place = pick(has_border, place_in(index, size, Addressing::border), clamp(index, 0, size - 1));
            return {place, place};
        }
        Addressing addressing = addressing_of(axis);
        float scaled = position_[axis] * pick(is_normalized(), static_cast<float>(size), 1.0F);
        if (has(with_sampler) && addressing == Addressing::clamp_coordinate) {
            scaled = clamp(scaled, 0.0F, static_cast<float>(size));
            addressing = pick(filters, Addressing::border, Addressing::clamp);
        }
        if (has(in_cube) || (!is_normalized() && addressing != Addressing::border)) addressing = Addressing::clamp;
        if (flags_ & Image::linear_memory) addressing = Addressing::border;
        const float texels = clamp(pick(is_nan(scaled), 0.0F, scaled), -0x1p30F, 0x1p30F) - pick(filters, 0.5F, 0.0F);
        const float whole = __builtin_floorf(texels);
        const s32 index = static_cast<s32>(whole) + field(request_.offsets[axis], 0, 4, true);
        const float weight = pick(filters, quantized(texels - whole), 0.0F);
        if (is_seamless() && filters) return {index, index + 1, weight};
        return {place_in(index, size, addressing), place_in(index + 1, size, addressing), weight};
    }

    HELPER Texel fetch(GlobalLevel& level, s32 x, s32 y, s32 z) const {
        u32 face = face_;
        if (is_seamless() && max<u32>(x, y) >= level.width) {
            const auto size = static_cast<float>(level.width);
            const CubePoint point =
                reproject({face, static_cast<float>(2 * x + 1) / size - 1, static_cast<float>(2 * y + 1) / size - 1});
            face = point.face;
            x = static_cast<s32>(clamp((point.u + 1) / 2 * size, 0.0F, size - 1));
            y = static_cast<s32>(clamp((point.v + 1) / 2 * size, 0.0F, size - 1));
        }
        Texel texel{};
        if ((x | y | z) >= 0) {
            texel = read_texel(image_, level, x, y, min(slice_ + face + z, level.depth - 1));
        } else if (!(flags_ & Image::linear_memory)) {
#pragma unroll
            for (u32 index = 0; index < 4; ++index)
                texel.channels[index] = pick(index < image_.channels, image_.border[index], 0U);
        }
        if (has(with_comparison)) {
            texel = {{bit_cast<u32>(pick(request_.reference <= bit_cast<float>(texel.channels[0]), 1.0F, 0.0F))}};
        }
        return texel;
    }

    HELPER Texel sample_level(u32 number) const {
        GlobalLevel& level = image_.levels[min(number, image_.level_count - 1)];
        const bool may_filter = (flags_ & (Image::linear_filter | Image::linear_memory)) == Image::linear_filter;
        const bool filters = has(gathers) || (!has(by_integers) && may_filter && gives_floats(image_));
        const Axis x = locate(level, 0, filters), y = locate(level, 1, filters), z = locate(level, 2, filters);
        Texel result{};
#pragma nounroll
        for (u32 corner = 0; corner < pick(filters, 1U << dimensions(), 1U); ++corner) {
            const Texel texel = fetch(level, pick(corner & 1, x.high, x.low), pick(corner & 2, y.high, y.low),
                                      pick(corner & 4, z.high, z.low));
            const float weight = pick(corner & 1, x.weight, 1 - x.weight) * pick(corner & 2, y.weight, 1 - y.weight) *
                                 pick(corner & 4, z.weight, 1 - z.weight);
            if (has(gathers)) {
                gather(result, texel, corner);
            } else if (!filters) {
                result = texel;
            } else if (weight != 0) {
                add(result, texel, weight);
            }
        }
        return result;
    }

    /// tld4 gives the corners anticlockwise, from the one with the low x and the high y.
    HELPER void gather(Texel& result, const Texel& texel, u32 corner) const {
        const u32 channel = mode_ >> gathered_channel_shift & 3, place = pick(corner < 2, 3 - corner, corner - 2);
        const u32 value = pick(channel < 2, pick(channel, texel.channels[1], texel.channels[0]),
                               pick(channel & 1, texel.channels[3], texel.channels[2]));
#pragma unroll
        for (u32 index = 0; index < 4; ++index)
            result.channels[index] = pick(index == place, value, result.channels[index]);
    }

    GlobalImage& image_;
    const SampleRequest& request_;
    u32 mode_, flags_;
    float position_[3];
    u32 slice_ = 0, face_ = 0;
};

}  // namespace

extern "C" void zluda_sample(u32* result, u64 handle, const SampleRequest* request, u32 mode) {
    const Texel texel = Sampler(at_address<const Image>(handle), *request, mode).run();
#pragma unroll
    for (u32 index = 0; index < 4; ++index) result[index] = texel.channels[index];
}

}  // namespace zluda::ptx
