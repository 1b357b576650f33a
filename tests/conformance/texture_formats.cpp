// Texture formats that need decoding: block compression, sRGB and 10-10-10-2; and filtering across a cube's edges.
#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/conformance/images.h"

namespace conformance {
namespace {

using Colour = std::array<double, 4>;
/// Of texel 0 to 15 in a block, or of a whole texel.
using Decoder = std::function<Colour(const uint8_t* bytes, unsigned texel)>;

uint64_t bits_at(const uint8_t* bytes, unsigned first, unsigned count) {
    uint64_t value = 0;
    for (unsigned bit = 0; bit < count; ++bit)
        value |= uint64_t{bytes[(first + bit) / 8] >> (first + bit) % 8 & 1U} << bit;
    return value;
}

Colour colour_block(const uint8_t* bytes, unsigned texel, bool is_bc1) {
    const bool has_four = !is_bc1 || bits_at(bytes, 0, 16) > bits_at(bytes, 16, 16);
    const uint64_t choice = bits_at(bytes, 32 + 2 * texel, 2);
    if (!has_four && choice == 3) return {};
    Colour colour{0, 0, 0, 1};
    constexpr std::pair<unsigned, unsigned> fields[] = {{11, 5}, {5, 6}, {0, 5}};
    for (unsigned channel = 0; channel < 3; ++channel) {
        const auto [first, count] = fields[channel];
        const double scale = (1 << count) - 1, a = bits_at(bytes, first, count) / scale,
                     b = bits_at(bytes, 16 + first, count) / scale;
        const double palette[] = {a, b, has_four ? (2 * a + b) / 3 : (a + b) / 2, (a + 2 * b) / 3};
        colour[channel] = palette[choice];
    }
    return colour;
}

double ramp_block(const uint8_t* bytes, unsigned texel, bool is_signed) {
    const auto number = [&](unsigned index) {
        return is_signed ? static_cast<int8_t>(bytes[index]) : int{bytes[index]};
    };
    const auto end = [&](unsigned index) { return std::max(number(index) / (is_signed ? 127.0 : 255.0), -1.0); };
    std::vector<double> palette{end(0), end(1)};
    const int steps = number(0) > number(1) ? 7 : 5;
    for (int step = 1; step < steps; ++step) palette.push_back(((steps - step) * end(0) + step * end(1)) / steps);
    palette.insert(palette.end(), {is_signed ? -1.0 : 0.0, 1.0});
    return palette[bits_at(bytes, 16 + 3 * texel, 3)];
}

std::vector<uint32_t> sample(const Module& module, const CUDA_RESOURCE_DESC& resource,
                             const CUDA_TEXTURE_DESC& description, const std::vector<std::array<float, 3>>& points) {
    std::vector<uint32_t> inputs(points.size() * image_inputs);
    for (size_t index = 0; index < 3 * points.size(); ++index) {
        inputs[index / 3 * image_inputs + 1 + index % 3] = std::bit_cast<uint32_t>(points[index / 3][index % 3]);
    }
    CUtexObject texture = 0;
    CALL(cuTexObjectCreate, &texture, &resource, &description, nullptr);
    std::vector<uint32_t> got = run_image_kernel(module, texture, inputs);
    CALL(cuTexObjectDestroy, texture);
    return got;
}

struct Format {
    const char* name;
    CUarray_format format;
    unsigned channels, block_side, block_bytes;
    double tolerance;  ///< hardware decodes with few bits
    Decoder decode;
    unsigned flags = 0;
};

Problems check_format(const Module& module, const Format& format) {
    constexpr unsigned side = 16;
    const unsigned blocks = side / format.block_side;
    const std::vector<uint32_t> words = Random(format.format).words(blocks * blocks * format.block_bytes / 4);
    CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
    const CUDA_ARRAY_DESCRIPTOR shape{side, side, format.format, format.channels};
    CALL(cuArrayCreate, &resource.res.array.hArray, &shape);
    const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_HOST,
                             .srcHost = words.data(),
                             .srcPitch = blocks * format.block_bytes,
                             .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                             .dstArray = resource.res.array.hArray,
                             .WidthInBytes = blocks * format.block_bytes,
                             .Height = blocks};
    CALL(cuMemcpy2D, &copy);
    std::vector<std::array<float, 3>> points;
    for (unsigned y = 0; y < side; ++y) {
        for (unsigned x = 0; x < side; ++x) points.push_back({x + 0.5F, y + 0.5F});
    }
    const std::vector<uint32_t> got = sample(module, resource, {.flags = format.flags}, points);
    CALL(cuArrayDestroy, resource.res.array.hArray);

    Problems problems;
    for (unsigned at = 0; at < side * side && problems.size() < 4; ++at) {
        const unsigned x = at % side, y = at / side, block = y / format.block_side * blocks + x / format.block_side;
        const Colour expected = format.decode(
            reinterpret_cast<const uint8_t*>(words.data()) + block * format.block_bytes, y % 4 * 4 + x % 4);
        for (unsigned channel = 0; channel < format.channels; ++channel) {
            const auto value = std::bit_cast<float>(got[4 * at + channel]);
            if (std::fabs(value - expected[channel]) <= format.tolerance) continue;
            problems.push_back(
                zluda::format("texel ({}, {}): channel {} is {}, not {}", x, y, channel, value, expected[channel]));
        }
    }
    return problems;
}

std::vector<Format> all_formats() {
    const auto with_alpha = [](const uint8_t* bytes, unsigned texel, double alpha) {
        Colour colour = colour_block(bytes + 8, texel, false);
        colour[3] = alpha;
        return colour;
    };
    const auto ramps = [](bool is_signed, unsigned second) {
        return [=](const uint8_t* bytes, unsigned texel) {
            return Colour{ramp_block(bytes, texel, is_signed), ramp_block(bytes + second, texel, is_signed)};
        };
    };
    const auto from_srgb = [](const uint8_t* bytes, unsigned) {
        const auto linear = [](double x) { return x <= 0.04045 ? x / 12.92 : std::pow((x + 0.055) / 1.055, 2.4); };
        return Colour{linear(bytes[0] / 255.0), linear(bytes[1] / 255.0), linear(bytes[2] / 255.0), bytes[3] / 255.0};
    };
    const auto unpack = [](const uint8_t* bytes, unsigned) {
        return Colour{bits_at(bytes, 0, 10) / 1023.0, bits_at(bytes, 10, 10) / 1023.0, bits_at(bytes, 20, 10) / 1023.0,
                      bits_at(bytes, 30, 2) / 3.0};
    };
    return {
        {"BC1", CU_AD_FORMAT_BC1_UNORM, 4, 4, 8, 0.03,
         [](const uint8_t* bytes, unsigned texel) { return colour_block(bytes, texel, true); }},
        {"BC2", CU_AD_FORMAT_BC2_UNORM, 4, 4, 16, 0.03,
         [=](const uint8_t* bytes, unsigned texel) {
             return with_alpha(bytes, texel, bits_at(bytes, 4 * texel, 4) / 15.0);
         }},
        {"BC3", CU_AD_FORMAT_BC3_UNORM, 4, 4, 16, 0.03,
         [=](const uint8_t* bytes, unsigned texel) {
             return with_alpha(bytes, texel, ramp_block(bytes, texel, false));
         }},
        {"BC4", CU_AD_FORMAT_BC4_UNORM, 1, 4, 8, 0.03, ramps(false, 0)},
        {"signed BC5", CU_AD_FORMAT_BC5_SNORM, 2, 4, 16, 0.06, ramps(true, 8)},
        {"sRGB", CU_AD_FORMAT_UNSIGNED_INT8, 4, 1, 4, 0.004, from_srgb, CU_TRSF_SRGB},
        {"10-10-10-2", CU_AD_FORMAT_UNORM_INT_101010_2, 4, 1, 4, 1e-4, unpack},
    };
}

/// On an edge the filter gives the mean of the texels on either side, which plain reads just inside each face find.
Problems check_cube_edges(const Module& module) {
    const Image image({"cube", "f32", 1}, Image::Storage::array, 0);
    constexpr float along = 5 / 16.0F, inside = 15 / 16.0F;
    std::vector<std::array<float, 3>> points;
    for (unsigned edge = 0; edge < 12; ++edge) {
        for (const auto& [one, other] : {std::pair(1.0F, 1.0F), {1.0F, inside}, {inside, 1.0F}}) {
            std::array<float, 3> point{along, edge & 1 ? one : -one, edge & 2 ? other : -other};
            std::ranges::rotate(point, point.begin() + edge / 4);
            points.push_back(point);
        }
    }
    const std::vector<uint32_t> got = sample(
        module, image.resource(),
        {.filterMode = CU_TR_FILTER_MODE_LINEAR, .flags = CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_SEAMLESS_CUBEMAP},
        points);
    Problems problems;
    for (unsigned edge = 0; edge < 12; ++edge) {
        const auto value = [&](unsigned index) { return std::bit_cast<float>(got[4 * (3 * edge + index)]); };
        if (value(0) != (value(1) + value(2)) / 2)
            problems.push_back(format("edge {}: {} between {} and {}", edge, value(0), value(1), value(2)));
    }
    return problems;
}

}  // namespace

std::vector<Case> texture_format_cases() {
    constexpr const char* tags = "[instructions][textures]";
    const auto reading = [](const char* place) { return [=] { return image_module(format("tex.{};", place)); }; };
    std::vector<Case> cases{{"tex across the edges of a cube", tags,
                             reading("cube.v4.f32.f32 {o0, o1, o2, o3}, [handle, {i1, i2, i3, i3}]"),
                             check_cube_edges}};
    for (const Format& each : all_formats()) {
        cases.push_back({format("tex of {}", each.name), tags,
                         reading("2d.v4.f32.f32 {o0, o1, o2, o3}, [handle, {i1, i2}]"),
                         [=](const Module& module) { return check_format(module, each); }});
    }
    return cases;
}

}  // namespace conformance
