// suld, sust, sured and suq.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "tests/conformance/images.h"

namespace conformance {
namespace {

/// What one thread does to the texel that it names: `texel` is its bytes, and `in` and `out` are i4 to i7 and o0 to o3.
using Effect = std::function<void(uint8_t* texel, const uint32_t* in, uint32_t* out)>;

/// Each thread takes a texel of its own, or a place outside. With .clamp, only loads go outside.
Case surface_case(const ImageShape& shape, const std::string& opcode, const std::string& values, const Effect& effect) {
    const bool loads = opcode.starts_with("suld"), clamps = opcode.ends_with("clamp");
    const std::string place = format("[handle, {}]", coordinates_of(shape));
    const std::string instruction = opcode == "suq" ? values
                                                    : format("mov.b64 wide, {{i4, i5}}; {} {}, {};", opcode,
                                                             loads ? values : place, loads ? place : values);
    const auto check = [=](const Module& module) {
        const Image image(shape, Image::Storage::array, CUDA_ARRAY3D_SURFACE_LDST);
        const auto size = shape.size();
        const unsigned texels = size[0] * size[1] * size[2];
        const bool goes_outside = opcode.ends_with("zero") || (clamps && loads);
        std::vector<uint8_t> contents = image.bytes();
        std::vector<uint32_t> inputs, expected;
        Random random(texels);
        for (unsigned thread = 0; thread < texels; ++thread) {
            std::array<int, 3> at{int(thread % size[0]), int(thread / size[0] % size[1]),
                                  int(thread / size[0] / size[1])},
                nearest = at;
            if (const unsigned axis = random.below(6); goes_outside && axis < shape.dimensions()) {
                at[axis] += (thread % 2 ? 1 : -1) * int(size[axis]);
                nearest[axis] = std::clamp(at[axis], 0, int(size[axis]) - 1);
            }
            const uint32_t x = at[0] * (opcode.find(".p.") == std::string::npos ? shape.texel_bytes() : 1);
            std::vector<uint32_t> words = random.words(image_inputs);
            if (opcode.starts_with("sust.p"))
                std::ranges::generate(words, [&] { return std::bit_cast<uint32_t>(random.below(300) / 8.0F); });
            std::ranges::copy(std::array<uint32_t, 4>{uint32_t(at[2]), x, uint32_t(at[1]), uint32_t(at[2])},
                              words.begin());
            inputs.insert(inputs.end(), words.begin(), words.end());
            expected.resize(expected.size() + 4);
            const size_t index = (nearest[2] * size[1] + nearest[1]) * size[0] + nearest[0];
            if (at == nearest || clamps)
                effect(&contents[index * shape.texel_bytes()], &words[4], &expected[4 * thread]);
        }
        CUsurfObject surface = 0;
        CALL(cuSurfObjectCreate, &surface, &image.resource());
        Problems problems = differences(run_image_kernel(module, surface, inputs), expected);
        CALL(cuSurfObjectDestroy, surface);
        if (image.download() != contents) problems.emplace_back("the array does not hold what it should");
        return problems;
    };
    return {format("{} {}x{}", opcode, shape.channel, shape.channels), "[instructions][surfaces]",
            [=] { return image_module(instruction); }, check};
}

void add_loads_and_stores(std::vector<Case>& cases, const ImageShape& shape, const char* edge) {
    const unsigned bytes = type_named(shape.channel).bits / 8, count = shape.channels;
    const std::string suffix =
        format("b.{}{}.b{}.{}", shape.geometry, count > 1 ? format(".v{}", count) : "", 8 * bytes, edge);
    const auto list = [=](char stem, unsigned first) {
        std::string text;
        for (unsigned index = 0; index < count; ++index)
            text += format("{}{}{}", index ? ", " : "{", stem, first + index);
        return text + "}";
    };
    cases.push_back(
        surface_case(shape, "suld." + suffix, list('o', 0), [=](uint8_t* texel, const uint32_t*, uint32_t* out) {
            for (unsigned index = 0; index < count; ++index) std::memcpy(out + index, texel + index * bytes, bytes);
        }));
    cases.push_back(
        surface_case(shape, "sust." + suffix, list('i', 4), [=](uint8_t* texel, const uint32_t* in, uint32_t*) {
            for (unsigned index = 0; index < count; ++index) std::memcpy(texel + index * bytes, in + index, bytes);
        }));
}

template <typename Number>
Case reduction_case(const char* opcode, const char* channel, Number (*combine)(Number, Number)) {
    return surface_case({"2d", channel, sizeof(Number) / 4}, opcode, sizeof(Number) == 8 ? "wide" : "i4",
                        [=](uint8_t* texel, const uint32_t* in, uint32_t*) {
                            Number old, operand;
                            std::memcpy(&old, texel, sizeof old);
                            std::memcpy(&operand, in, sizeof operand);
                            const Number result = combine(old, operand);
                            std::memcpy(texel, &result, sizeof result);
                        });
}

}  // namespace

std::vector<Case> surface_cases() {
    std::vector<Case> cases;
    unsigned count = 0;
    for (const char* geometry : {"1d", "2d", "3d", "a1d", "a2d"}) {
        for (const char* edge : {"trap", "clamp", "zero"}) {
            constexpr const char* channels[] = {"u8", "u16", "u32", "u32"};
            add_loads_and_stores(cases, {geometry, channels[count % 4], 1U << count / 2 % 3}, edge);
            ++count;
        }
    }
    cases.push_back(surface_case(
        {"2d", "f16", 2}, "sust.p.2d.v2.b32.trap", "{i4, i5}", [](uint8_t* texel, const uint32_t* in, uint32_t*) {
            for (unsigned index = 0; index < 2; ++index) {
                const uint64_t half = type_named("f16").encode(std::bit_cast<float>(in[index]));
                std::memcpy(texel + 2 * index, &half, 2);
            }
        }));
    cases.push_back(
        reduction_case<uint64_t>("sured.b.add.2d.u64.trap", "u32", [](uint64_t a, uint64_t b) { return a + b; }));
    cases.push_back(
        reduction_case<int32_t>("sured.b.min.2d.s32.zero", "u32", [](int32_t a, int32_t b) { return std::min(a, b); }));
    cases.push_back(
        reduction_case<uint32_t>("sured.b.or.2d.b32.trap", "u32", [](uint32_t a, uint32_t b) { return a | b; }));
    cases.push_back(
        reduction_case<uint32_t>("sured.p.add.2d.b32.trap", "u32", [](uint32_t a, uint32_t b) { return a + b; }));
    cases.push_back(reduction_case<uint32_t>("sured.p.max.2d.b32.trap", "u32",
                                             [](uint32_t a, uint32_t b) { return std::max(a, b); }));
    const ImageShape volume{"3d"};
    cases.push_back(surface_case(
        volume, "suq", "suq.width.b32 o0, [handle]; suq.height.b32 o1, [handle]; suq.depth.b32 o2, [handle];",
        [=](uint8_t*, const uint32_t*, uint32_t* out) { std::ranges::copy(volume.size(), out); }));
    return cases;
}

}  // namespace conformance
