// tex and tld4, against the formulas of the CUDA programming guide's appendix on texture fetching.
#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/conformance/images.h"

namespace conformance {
namespace {

using Colour = std::array<double, 4>;
constexpr Colour border_colour{0.25, 0.5, 0.75, 1};

struct Setup {
    ImageShape shape;
    std::string instruction = "tex";  ///< or "tex.level", "tex.grad", "tld4.g"...
    CUaddress_mode addressing = CU_TR_ADDRESS_MODE_CLAMP;
    bool filters = false, is_normalized = false, reads_integers = false, by_integers = false, has_offsets = false;
    std::string halves = {};  ///< the result type, if it is f16 or f16x2
    Image::Storage storage = Image::Storage::array;
    /// The addressing mode of a separate sampler, which then sets the filter too.
    std::string sampler = {};

    bool gathers() const { return instruction.starts_with("tld4"); }
    bool gives_integers() const { return reads_integers || (shape.channel.ends_with("32") && shape.channel != "f32"); }
};

struct Request {
    unsigned layer = 0, face = 0;
    std::array<double, 3> texels{};  ///< at level 0
    std::array<int, 3> offsets{};
    double level = 0;
};

class Sampling {
public:
    explicit Sampling(Setup setup) : s_(std::move(setup)), type_(type_named(s_.shape.channel)) {}

    std::string name() const {
        constexpr const char* modes[] = {"wrap", "clamp", "mirror", "border"};
        constexpr const char* storages[] = {"array", "linear memory", "pitched memory"};
        return format("{} {}x{} {} {} {}{}{}{}", opcode(), s_.shape.channel, s_.shape.channels,
                      storages[static_cast<int>(s_.storage)], modes[s_.addressing], s_.filters ? "linear" : "point",
                      s_.is_normalized ? " normalized" : "", s_.has_offsets ? " offsets" : "",
                      s_.sampler.empty() ? "" : " sampler " + s_.sampler);
    }

    std::string ptx() const {
        const unsigned dimensions = s_.shape.dimensions();
        const char* gradients = dimensions == 1                          ? ", {i4}, {i11}"
                                : dimensions == 2 && !s_.shape.is_cube() ? ", {i4, i11}, {i11, i5}"
                                                                         : ", {i4, i11, i11, i11}, {i11, i5, i11, i11}";
        std::string more = s_.instruction == "tex.level" ? ", i4" : s_.instruction == "tex.grad" ? gradients : "";
        if (s_.has_offsets)
            more += dimensions == 1 ? ", {i8}" : dimensions == 2 ? ", {i8, i9}" : ", {i8, i9, i10, i11}";
        const char* results = s_.halves.empty()    ? "{o0, o1, o2, o3}"
                              : s_.halves == "f16" ? "{h0, h1, h2, h3}"
                                                   : "{o0, o1}";
        std::string body = format("{} {}, [handle, {}{}]{};\n", opcode(), results,
                                  s_.sampler.empty() ? "" : "sampler, ", coordinates_of(s_.shape), more);
        if (s_.halves == "f16x2") body += "mov.b32 {h0, h1}, o0; mov.b32 {h2, h3}, o1;\n";
        for (unsigned index = 0; index < 4 && !s_.halves.empty(); ++index)
            body += format("cvt.f32.f16 o{0}, h{0};\n", index);
        if (s_.sampler.empty()) return image_module(body);
        return image_module(
            body, format(".global .samplerref sampler = {{addr_mode_0 = {0}, addr_mode_1 = {0}, addr_mode_2 = {0}, "
                         "filter_mode = {1}, force_unnormalized_coords = {2:d}}};",
                         s_.sampler, s_.filters ? "linear" : "nearest", !s_.is_normalized));
    }

    Problems check(const Module& module) const {
        const Image image(s_.shape, s_.storage,
                          s_.gathers() && s_.shape.geometry == "2d" ? CUDA_ARRAY3D_TEXTURE_GATHER : 0);
        Random random(s_.shape.texel_bytes() + s_.addressing);
        std::vector<Request> requests;
        std::vector<uint32_t> inputs;
        for (unsigned thread = 0; thread < image_threads; ++thread)
            append_words(requests.emplace_back(random_request(random)), inputs);
        const CUtexObject texture = create_texture(image);
        const std::vector<uint32_t> got = run_image_kernel(module, texture, inputs);
        CALL(cuTexObjectDestroy, texture);

        Problems problems;
        for (unsigned thread = 0; thread < image_threads && problems.size() < 4; ++thread) {
            const Request& request = requests[thread];
            const Colour expected = sample(image, request);
            for (unsigned channel = 0; channel < (s_.gathers() ? 4 : s_.shape.channels); ++channel) {
                const uint32_t bits = got[4 * thread + channel];
                const double value = s_.gives_integers()
                                         ? static_cast<double>(Type{"", 32, type_.is_signed}.integer(bits))
                                         : std::bit_cast<float>(bits);
                if (std::fabs(value - expected[channel]) <= tolerance()) continue;
                problems.push_back(format("at ({}, {}, {}), layer {}, face {}, level {}: channel {} is {}, not {}",
                                          request.texels[0], request.texels[1], request.texels[2], request.layer,
                                          request.face, request.level, channel, value, expected[channel]));
                break;
            }
        }
        return problems;
    }

private:
    std::string opcode() const {
        const std::string result = !s_.halves.empty()     ? s_.halves
                                   : !s_.gives_integers() ? "f32"
                                   : type_.is_signed      ? "s32"
                                                          : "u32";
        return format("{}.{}.v{}.{}.{}", s_.instruction, s_.shape.geometry, s_.halves == "f16x2" ? 2 : 4, result,
                      s_.by_integers ? "s32" : "f32");
    }

    /// Filters work on narrow formats at about their own precision.
    double tolerance() const {
        if (!s_.halves.empty() || (s_.filters && type_.name == "f16")) return 0x1p-10;
        return s_.filters && type_.bits < 32 ? 0x1p-13 : 0x1p-23;
    }

    CUtexObject create_texture(const Image& image) const {
        CUDA_TEXTURE_DESC description{};
        std::ranges::fill(description.addressMode, s_.addressing);
        description.filterMode = description.mipmapFilterMode =
            s_.filters ? CU_TR_FILTER_MODE_LINEAR : CU_TR_FILTER_MODE_POINT;
        description.flags =
            (s_.is_normalized ? CU_TRSF_NORMALIZED_COORDINATES : 0) | (s_.reads_integers ? CU_TRSF_READ_AS_INTEGER : 0);
        if (!s_.sampler.empty()) {
            // What the sampler must override.
            description = {.filterMode = s_.filters ? CU_TR_FILTER_MODE_POINT : CU_TR_FILTER_MODE_LINEAR,
                           .flags = CU_TRSF_NORMALIZED_COORDINATES};
        }
        description.maxMipmapLevelClamp = static_cast<float>(s_.shape.levels - 1);
        if (type_.is_float()) std::ranges::copy(border_colour, description.borderColor);
        CUtexObject texture = 0;
        CALL(cuTexObjectCreate, &texture, &image.resource(), &description, nullptr);
        return texture;
    }

    Request random_request(Random& random) const {
        const ImageShape& shape = s_.shape;
        // Steps are such that the products of the weights need no more than 8 bits. One dimension also tries finer
        // ones.
        const unsigned steps = s_.by_integers || shape.levels > 1 ? 1
                               : shape.dimensions() == 1          ? 1024
                               : shape.dimensions() == 2          ? 16
                                                                  : 4;
        const bool stays_inside = shape.is_cube() || (s_.by_integers && s_.storage != Image::Storage::linear);
        Request request{random.below(shape.layers()), shape.is_cube() ? random.below(6) : 0};
        for (unsigned axis = 0; axis < shape.dimensions(); ++axis) {
            const double size = shape.size()[axis];
            request.texels[axis] = stays_inside ? 1 + random.below((size - 2) * steps) / double(steps)
                                                : random.below(4 * size * steps) / double(steps) - 1.5 * size;
            if (steps == 1024 && std::fmod(std::fabs(request.texels[axis]) * 512, 2) == 1)
                request.texels[axis] += 1.0 / steps;  // no ties
            if (!s_.filters && !s_.by_integers && steps < 1024) request.texels[axis] += 0.5 / steps;
            if (s_.has_offsets) request.offsets[axis] = static_cast<int>(random.below(16)) - 8;
        }
        if (s_.instruction == "tex.grad") request.level = random.below(shape.levels);
        if (s_.instruction == "tex.level") {
            request.level = s_.by_integers
                                ? random.below(shape.levels)
                                : random.below(shape.levels + 1) + (s_.filters ? 0.25 * random.below(4) : 0.25);
        }
        return request;
    }

    void append_words(const Request& request, std::vector<uint32_t>& inputs) const {
        std::array<double, 3> at = request.texels;
        for (unsigned axis = 0; axis < 3 && s_.is_normalized; ++axis) at[axis] /= s_.shape.size()[axis];
        if (s_.shape.is_cube()) {
            const double u = 2 * at[0] - 1, v = 2 * at[1] - 1;
            const std::array<double, 3> directions[] = {{1, -v, -u}, {-1, -v, u}, {u, 1, v},
                                                        {u, -1, -v}, {u, -v, 1},  {-u, -v, -1}};
            at = directions[request.face];
            for (double& component : at) component *= 4;
        }
        const auto real = [](double value) { return std::bit_cast<uint32_t>(static_cast<float>(value)); };
        const auto coordinate = [&](unsigned axis) {
            return s_.by_integers ? static_cast<uint32_t>(static_cast<int>(at[axis]) >> static_cast<int>(request.level))
                                  : real(at[axis]);
        };
        // A cube's face is 8 wide here, and a step towards it is left out.
        const auto step = [&](unsigned axis) {
            const double extent = s_.shape.is_cube() ? (request.face / 2 == axis ? 0 : 8)
                                  : s_.is_normalized ? 1
                                                     : s_.shape.size()[axis];
            return real(std::exp2(request.level) * extent / s_.shape.size()[axis]);
        };
        const uint32_t level = s_.by_integers ? static_cast<uint32_t>(request.level) : real(request.level);
        inputs.insert(inputs.end(), {request.layer, coordinate(0), coordinate(1), coordinate(2),
                                     s_.instruction == "tex.grad" ? step(0) : level, step(1), 0, 0});
        inputs.insert(inputs.end(), request.offsets.begin(), request.offsets.end());
        inputs.push_back(0);
    }

    /// Negative for the border.
    int address(int index, int size) const {
        if (s_.addressing == CU_TR_ADDRESS_MODE_BORDER || s_.storage == Image::Storage::linear)
            return index < size ? index : -1;
        if (s_.addressing == CU_TR_ADDRESS_MODE_CLAMP || !s_.is_normalized) return std::clamp(index, 0, size - 1);
        const int repeats = static_cast<int>(std::floor(index / double(size))), rest = index - repeats * size;
        return s_.addressing == CU_TR_ADDRESS_MODE_MIRROR && repeats % 2 != 0 ? size - 1 - rest : rest;
    }

    Colour texel(const Image& image, const Request& request, unsigned level, std::array<int, 3> at) const {
        for (unsigned axis = 0; axis < s_.shape.dimensions(); ++axis) {
            at[axis] = address(at[axis] + request.offsets[axis], static_cast<int>(s_.shape.size(level)[axis]));
            if (at[axis] < 0)
                return type_.is_float() && s_.storage != Image::Storage::linear ? border_colour : Colour{};
        }
        const unsigned slice = at[2] + request.layer * (s_.shape.is_cube() ? 6 : 1) + request.face;
        Colour colour{};
        for (unsigned channel = 0; channel < s_.shape.channels; ++channel) {
            const uint64_t bits = image.channel_at(level, at[0], at[1], slice, channel);
            const auto number = static_cast<double>(type_.integer(bits));
            colour[channel] = type_.is_float() ? static_cast<double>(type_.real(bits))
                              : s_.gives_integers()
                                  ? number
                                  : std::max(number / static_cast<double>(type_.mask() >> type_.is_signed), -1.0);
        }
        return colour;
    }

    Colour sample_level(const Image& image, const Request& request, unsigned level) const {
        const bool blends = s_.filters || s_.gathers();
        std::array<int, 3> low{};
        std::array<double, 3> weights{};
        for (unsigned axis = 0; axis < s_.shape.dimensions(); ++axis) {
            const double size = s_.shape.size(level)[axis],
                         scaled = request.texels[axis] * size / s_.shape.size()[axis];
            const double at = (s_.sampler == "clamp_ogl" ? std::clamp(scaled, 0.0, size) : scaled) - (blends ? 0.5 : 0);
            low[axis] = static_cast<int>(std::floor(at));
            weights[axis] = std::round((at - low[axis]) * 256) / 256;
        }
        if (!blends) return texel(image, request, level, low);
        Colour sum{};
        for (unsigned corner = 0; corner < 1U << s_.shape.dimensions(); ++corner) {
            std::array<int, 3> at = low;
            double weight = 1;
            for (unsigned axis = 0; axis < 3; ++axis) {
                at[axis] += static_cast<int>(corner >> axis & 1);
                weight *= corner >> axis & 1 ? weights[axis] : 1 - weights[axis];
            }
            const Colour colour = texel(image, request, level, at);
            constexpr unsigned gathered_places[] = {3, 2, 0, 1};
            if (s_.gathers())
                sum[gathered_places[corner]] = colour[std::string_view("rgba").find(s_.instruction.back())];
            for (unsigned channel = 0; channel < 4 && !s_.gathers(); ++channel)
                sum[channel] += weight * colour[channel];
        }
        return sum;
    }

    Colour sample(const Image& image, const Request& request) const {
        const double level = std::min<double>(request.level, s_.shape.levels - 1),
                     weight = s_.filters ? level - std::floor(level) : 0;
        Colour colour = sample_level(image, request, static_cast<unsigned>(level));
        if (weight == 0) return colour;
        const Colour next = sample_level(image, request, static_cast<unsigned>(level) + 1);
        for (unsigned channel = 0; channel < 4; ++channel)
            colour[channel] += weight * (next[channel] - colour[channel]);
        return colour;
    }

    Setup s_;
    Type type_;
};

std::vector<Setup> all_setups() {
    std::vector<Setup> all;
    for (const char* geometry : {"1d", "2d", "3d"}) {
        for (const CUaddress_mode mode : {CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_MIRROR,
                                          CU_TR_ADDRESS_MODE_BORDER}) {
            for (const bool filters : {false, true}) {
                all.push_back({.shape = {geometry}, .addressing = mode, .filters = filters, .is_normalized = true});
                if (mode != CU_TR_ADDRESS_MODE_MIRROR)
                    all.push_back({.shape = {geometry}, .addressing = mode, .filters = filters});
            }
        }
        all.push_back({.shape = {geometry}, .filters = true, .has_offsets = true});
        all.push_back({.shape = {geometry}, .by_integers = true});
    }
    unsigned count = 0;
    for (const char* channel : {"u8", "s8", "u16", "s16", "u32", "s32", "f16", "f32"}) {
        const Type& type = type_named(channel);
        const auto shape = [&](const char* geometry) { return ImageShape{geometry, channel, 1U << count++ % 3}; };
        all.push_back(
            {.shape = shape("2d"), .addressing = CU_TR_ADDRESS_MODE_BORDER, .reads_integers = !type.is_float()});
        all.push_back({.shape = shape("1d"), .by_integers = true, .storage = Image::Storage::linear});
        if (type.is_float() || type.bits < 32)
            all.push_back({.shape = shape("2d"), .filters = true, .storage = Image::Storage::pitched});
    }
    for (const bool filters : {false, true}) {
        for (const char* geometry : {"a1d", "a2d", "cube", "acube"})
            all.push_back({.shape = {geometry}, .filters = filters, .is_normalized = true});
        all.push_back(
            {.shape = {"2d", "f32", 2, 3}, .instruction = "tex.level", .filters = filters, .is_normalized = true});
        all.push_back(
            {.shape = {"2d", "f32", 2, 3}, .instruction = "tex.grad", .filters = filters, .is_normalized = true});
    }
    all.push_back({.shape = {"2d", "f16"}, .halves = "f16"});
    for (const std::string instruction : {"tex.base", "tex.level", "tex.grad"}) {
        for (const std::string geometry : {"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"}) {
            const bool by_integers = geometry == "2d";
            Setup setup{.shape = {geometry, "f16", 4, 3},
                        .instruction = instruction,
                        .is_normalized = !by_integers,
                        .by_integers = by_integers,
                        .halves = "f16x2"};
            all.push_back(setup);
            setup.shape.channel = in_turn(count++, {"u32", "s32", "f16"});
            setup.halves = setup.shape.channel == "f16" ? "f16" : "";
            if (instruction != "tex.base" || by_integers) all.push_back(setup);
        }
    }
    const auto with_sampler = [&](const char* geometry, const char* name, CUaddress_mode mode, bool filters,
                                  bool is_normalized) {
        all.push_back({.shape = {geometry},
                       .addressing = mode,
                       .filters = filters,
                       .is_normalized = is_normalized,
                       .sampler = name});
    };
    with_sampler("1d", "mirror", CU_TR_ADDRESS_MODE_MIRROR, true, true);
    with_sampler("2d", "clamp_to_edge", CU_TR_ADDRESS_MODE_CLAMP, false, false);
    with_sampler("2d", "clamp_ogl", CU_TR_ADDRESS_MODE_BORDER, true, true);
    with_sampler("3d", "clamp_to_border", CU_TR_ADDRESS_MODE_BORDER, true, false);
    for (const char* geometry : {"a2d", "cube", "acube"})
        all.push_back({.shape = {geometry}, .instruction = "tld4.b", .is_normalized = true});
    all.push_back({.shape = {"2d"}, .instruction = "tld4.g"});
    all.push_back({.shape = {"2d", "s32"}, .instruction = "tld4.r"});
    all.push_back({.shape = {"2d", "u8"}, .instruction = "tld4.a", .reads_integers = true, .has_offsets = true});
    return all;
}

}  // namespace

std::vector<Case> texture_cases() {
    std::vector<Case> cases;
    for (const Setup& setup : all_setups()) {
        const Sampling sampling(setup);
        cases.push_back({sampling.name(), "[instructions][textures]", [=] { return sampling.ptx(); },
                         [=](const Module& module) { return sampling.check(module); }});
    }
    return cases;
}

}  // namespace conformance
