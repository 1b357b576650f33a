// suld, sust and sured.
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
    const std::string instruction =
        format("mov.b64 wide, {{i4, i5}}; {} {}, {};{}", opcode, loads ? values : place, loads ? place : values,
               loads && values == "{wide}" ? " mov.b64 {o0, o1}, wide;" : "");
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

void add_loads_and_stores(std::vector<Case>& cases, const ImageShape& shape, const char* edge, unsigned turn) {
    const unsigned bytes = type_named(shape.channel).bits / 8, count = shape.channels;
    const std::string suffix = format("{}.b{}.{}", count > 1 ? format(".v{}", count) : "", 8 * bytes, edge);
    const auto list = [=](char stem, unsigned first) {
        std::string text;
        for (unsigned index = 0; index < count; ++index)
            text += format("{}{}{}", index ? ", " : "{", stem, first + index);
        return text + "}";
    };
    cases.push_back(surface_case(shape,
                                 "suld.b." + shape.geometry + in_turn(turn, {"", ".ca", ".cg", ".cs", ".cv"}) + suffix,
                                 list('o', 0), [=](uint8_t* texel, const uint32_t*, uint32_t* out) {
                                     for (unsigned index = 0; index < count; ++index)
                                         std::memcpy(out + index, texel + index * bytes, bytes);
                                 }));
    cases.push_back(surface_case(shape,
                                 "sust.b." + shape.geometry + in_turn(turn, {"", ".wb", ".cg", ".cs", ".wt"}) + suffix,
                                 list('i', 4), [=](uint8_t* texel, const uint32_t* in, uint32_t*) {
                                     for (unsigned index = 0; index < count; ++index)
                                         std::memcpy(texel + index * bytes, in + index, bytes);
                                 }));
}

std::string edge_in_turn(unsigned turn) { return in_turn(turn, {"trap", "clamp", "zero"}); }

/// Floats are rounded, and integers saturate.
Case formatted_store_case(const ImageShape& shape, unsigned turn) {
    const Type type = type_named(shape.channel);
    const std::string opcode =
        format("sust.p.{}{}{}.b32.{}", shape.geometry, in_turn(turn, {".wb", ".cg", ".cs", ".wt", ""}),
               shape.channels > 1 ? format(".v{}", shape.channels) : "", edge_in_turn(turn));
    return surface_case(shape, opcode, in_turn(shape.channels / 2, {"{i4}", "{i4, i5}", "{i4, i5, i6, i7}"}),
                        [=](uint8_t* texel, const uint32_t* in, uint32_t*) {
                            for (unsigned index = 0; index < shape.channels; ++index) {
                                const uint64_t value =
                                    type.is_float() ? type.encode(std::bit_cast<float>(in[index]))
                                                    : type.saturate(Type{"", 32, type.is_signed}.integer(in[index]));
                                std::memcpy(texel + index * type.bits / 8, &value, type.bits / 8);
                            }
                        });
}

/// `number` is the type that the texels are taken for.
Case reduction_case(char addressing, const std::string& operation, const std::string& type, const Type& number,
                    unsigned turn) {
    const ImageShape shape{in_turn(turn, {"1d", "2d", "3d"}), number.is_signed ? "s32" : "u32", number.bits / 32};
    const std::string opcode =
        format("sured.{}.{}.{}.{}.{}", addressing, operation, shape.geometry, type, edge_in_turn(turn));
    return surface_case(shape, opcode, number.bits == 64 ? "wide" : "i4",
                        [=](uint8_t* texel, const uint32_t* in, uint32_t*) {
                            uint64_t bits = 0;
                            std::memcpy(&bits, texel, number.bits / 8);
                            const Wide a = number.integer(bits), b = number.integer(uint64_t{in[1]} << 32 | in[0]);
                            bits = operation == "add"   ? a + b
                                   : operation == "and" ? a & b
                                   : operation == "or"  ? a | b
                                   : operation == "min" ? std::min(a, b)
                                                        : std::max(a, b);
                            std::memcpy(texel, &bits, number.bits / 8);
                        });
}

}  // namespace

std::vector<Case> surface_cases() {
    std::vector<Case> cases;
    unsigned count = 0;
    for (const char* geometry : {"1d", "2d", "3d", "a1d", "a2d"}) {
        for (const char* edge : {"trap", "clamp", "zero"}) {
            constexpr const char* channels[] = {"u8", "u16", "u32", "u32"};
            add_loads_and_stores(cases, {geometry, channels[count % 4], 1U << count / 2 % 3}, edge, count);
            ++count;
        }
    }
    cases.push_back(surface_case({"2d", "u32", 2}, "suld.b.2d.b64.zero", "{wide}",
                                 [](uint8_t* texel, const uint32_t*, uint32_t* out) { std::memcpy(out, texel, 8); }));
    cases.push_back(surface_case({"2d", "u32", 2}, "sust.b.2d.b64.zero", "{wide}",
                                 [](uint8_t* texel, const uint32_t* in, uint32_t*) { std::memcpy(texel, in, 8); }));
    for (const ImageShape& shape :
         {ImageShape{"1d", "f32", 1}, {"2d", "f16", 2}, {"3d", "u8", 4}, {"a1d", "s16", 4}, {"a2d", "f16", 1}})
        cases.push_back(formatted_store_case(shape, count++));
    const auto add = [&](char addressing, const char* operation, const char* type, const char* number) {
        cases.push_back(reduction_case(addressing, operation, type, type_named(number), count++));
    };
    for (const char* type : {"u32", "s32", "u64"}) add('b', "add", type, type);
    for (const char* type : {"u32", "s32", "u64", "s64"}) add('b', count % 2 ? "min" : "max", type, type);
    for (const char* operation : {"and", "or", "and"}) add('b', operation, "b32", "u32");
    for (const char* operation : {"add", "and", "or"}) add('p', operation, "b32", "u32");
    for (const char* number : {"u32", "s32", "s64"})
        add('p', count % 2 ? "min" : "max", number[1] == '3' ? "b32" : "b64", number);
    return cases;
}

}  // namespace conformance
