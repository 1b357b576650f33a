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

/// The bits of four floats for each texel of a square array that holds `words`.
std::vector<uint32_t> read_texels(const Module& module, const Format& format, unsigned side,
                                  const std::vector<uint32_t>& words) {
    const unsigned blocks = side / format.block_side;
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
    std::vector<uint32_t> got = sample(module, resource, {.flags = format.flags}, points);
    CALL(cuArrayDestroy, resource.res.array.hArray);
    return got;
}

Problems check_format(const Module& module, const Format& format) {
    constexpr unsigned side = 16;
    const unsigned blocks = side / format.block_side;
    const std::vector<uint32_t> words = Random(format.format).words(blocks * blocks * format.block_bytes / 4);
    const std::vector<uint32_t> got = read_texels(module, format, side, words);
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
        {"AYUV", CU_AD_FORMAT_AYUV, 4, 1, 4, 1e-4,
         [](const uint8_t* bytes, unsigned) {
             return Colour{bytes[0] / 255.0, bytes[1] / 255.0, bytes[2] / 255.0, bytes[3] / 255.0};
         }},
        {"Y216", CU_AD_FORMAT_Y216, 2, 1, 4, 1e-6,
         [](const uint8_t* bytes, unsigned) {
             return Colour{bits_at(bytes, 0, 16) / 65535.0, bits_at(bytes, 16, 16) / 65535.0};
         }},
    };
}

/// BC6H and BC7 are defined to the bit, by more tables than a test should repeat. So 64 random blocks of each mode,
/// with every partition, are checked against what two other decoders give: bcdec and Mesa 22.3, which agree but for the
/// sign of zero. A checksum is the FNV-1a of the channels, as bytes for BC7 and as 16-bit floats for BC6H.
Problems check_bptc(const Module& module, CUarray_format array_format, const std::vector<uint32_t>& checksums) {
    // The last mode of each is reserved.
    constexpr unsigned bc6h_codes[] = {0, 1, 2, 6, 10, 14, 18, 22, 26, 30, 3, 7, 11, 15, 19};
    const bool is_bc7 = array_format == CU_AD_FORMAT_BC7_UNORM;
    const Type& half = type_named("f16");
    Problems problems;
    for (unsigned mode = 0; mode < checksums.size(); ++mode) {
        const unsigned code = is_bc7 ? mode : bc6h_codes[mode];
        std::vector<uint32_t> words = Random(code).words(4 * 64);
        for (unsigned block = 0; block < 64; ++block) {
            const auto put = [&](unsigned first, unsigned count, uint32_t value) {
                uint32_t& word = words[4 * block + first / 32];
                word = (word & ~(((1U << count) - 1) << first % 32)) | value << first % 32;
            };
            if (is_bc7) {
                put(0, mode + 7, (2 * block + 1) << mode);
            } else {
                put(0, code < 2 ? 2 : 5, code);
                put(77, 5, block % 32);
            }
        }
        uint32_t checksum = 0x811c9dc5;
        for (const uint32_t bits : read_texels(module, {"", array_format, is_bc7 ? 4U : 3U, 4, 16}, 32, words)) {
            const auto value = std::bit_cast<float>(bits);
            checksum = (checksum ^ (is_bc7 ? std::lround(value * 255) : half.encode(value))) * 0x01000193;
        }
        if (checksum != checksums[mode]) problems.push_back(format("the blocks of mode {} are decoded wrongly", code));
    }
    return problems;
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
    const auto add_bptc = [&](const char* name, CUarray_format array_format, const std::vector<uint32_t>& checksums) {
        cases.push_back({name, tags, reading("2d.v4.f32.f32 {o0, o1, o2, o3}, [handle, {i1, i2}]"),
                         [=](const Module& module) { return check_bptc(module, array_format, checksums); }});
    };
    add_bptc("tex of BC6H", CU_AD_FORMAT_BC6H_UF16,
             {0x97653b7d, 0x2fa8ceb3, 0x642cd067, 0x450f8bc3, 0xf6094512, 0xa3dc1710, 0x53066b07, 0xc8b98c22,
              0x4bc89c1c, 0x0cb0b502, 0x514a3a89, 0x2581ef3f, 0xdb8d5a8f, 0xaa164394, 0x30efddc5});
    add_bptc("tex of signed BC6H", CU_AD_FORMAT_BC6H_SF16,
             {0xf3c0b6c5, 0x3beab12e, 0xcc17ec1f, 0x745de4e6, 0x5092bb4a, 0x9697ee31, 0x52f319ec, 0x4c5d9233,
              0x2ed294c2, 0xa183a264, 0xa046882f, 0x5a7d9f3b, 0xa7b1b186, 0xe6ba4c56, 0x30efddc5});
    add_bptc(
        "tex of BC7", CU_AD_FORMAT_BC7_UNORM,
        {0xed77e010, 0x08047a9a, 0xdb59edb6, 0xad99c5c3, 0x675aa463, 0xea3bbf32, 0x5798fdcf, 0x5863a997, 0x76efddc5});
    return cases;
}

}  // namespace conformance
