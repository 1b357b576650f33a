// txq, suq and istypep.
#include "tests/conformance/images.h"

namespace conformance {
namespace {

struct Query {
    std::string instruction;  ///< it writes `answer`
    uint32_t expected;
};

/// Thread i gives the answer to query i. `handle` is a surface if the first query is for one.
Case query_case(const std::string& name, const ImageShape& shape, const std::vector<Query>& queries,
                const std::string& declarations = {}) {
    std::string body = ".reg .b32 answer; .reg .pred p;\n";
    std::vector<uint32_t> expected;
    for (const Query& query : queries) {
        body +=
            format("{}; setp.eq.u32 p, thread, {}; @p mov.b32 o0, answer;\n", query.instruction, expected.size() / 4);
        expected.insert(expected.end(), {query.expected, 0, 0, 0});
    }
    const bool is_surface = queries[0].instruction.starts_with("suq");
    const auto check = [=](const Module& module) {
        const Image image(shape, Image::Storage::array, is_surface ? CUDA_ARRAY3D_SURFACE_LDST : 0);
        const CUDA_TEXTURE_DESC description{
            .addressMode = {CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_MIRROR, CU_TR_ADDRESS_MODE_BORDER},
            .filterMode = CU_TR_FILTER_MODE_LINEAR,
            .flags = CU_TRSF_NORMALIZED_COORDINATES,
            .maxMipmapLevelClamp = 1};
        CUtexObject handle = 0;
        if (is_surface) {
            CALL(cuSurfObjectCreate, &handle, &image.resource());
        } else {
            CALL(cuTexObjectCreate, &handle, &image.resource(), &description, nullptr);
        }
        const std::vector<uint32_t> got =
            run_image_kernel(module, handle, std::vector<uint32_t>(queries.size() * image_inputs, 1));
        conformance::check(is_surface ? DRIVER(cuSurfObjectDestroy)(handle) : DRIVER(cuTexObjectDestroy)(handle),
                           "destroying");
        return differences(got, expected);
    };
    return {name, "[instructions][textures]", [=] { return image_module(body, declarations); }, check};
}

Query ask(const std::string& opcode, uint32_t expected, const char* subject = "handle") {
    return {format("{}.b32 answer, [{}]{}", opcode, subject, opcode.starts_with("txq.level") ? ", i0" : ""), expected};
}

Query is(const char* kind, const char* subject, bool expected) {
    return {format("mov.u64 wide, {}; istypep.{} p, wide; selp.b32 answer, 1, 0, p", subject, kind), expected};
}

// OpenCL's numbers.
constexpr uint32_t cl_r = 0x10b0, cl_rg = 0x10b2, cl_rgba = 0x10b5;
constexpr uint32_t cl_unorm_int8 = 0x10d2, cl_signed_int16 = 0x10d8, cl_float = 0x10de;

}  // namespace

std::vector<Case> image_query_cases() {
    return {
        query_case("txq of a volume with levels", {"3d", "f32", 1, 2},
                   {ask("txq.width", 16), ask("txq.height", 8), ask("txq.depth", 4), ask("txq.level.width", 8),
                    ask("txq.level.height", 4), ask("txq.level.depth", 2), ask("txq.num_mipmap_levels", 2),
                    ask("txq.array_size", 0), ask("txq.channel_data_type", cl_float), ask("txq.channel_order", cl_r),
                    ask("txq.normalized_coords", 1), ask("txq.filter_mode", 1), ask("txq.addr_mode_0", 0),
                    ask("txq.addr_mode_1", 1), ask("txq.addr_mode_2", 4), is("texref", "handle", true),
                    is("surfref", "handle", false), is("samplerref", "handle", false)}),
        query_case("txq of layers", {"a2d", "u8", 4},
                   {ask("txq.array_size", 3), ask("txq.num_mipmap_levels", 0), ask("txq.num_samples", 0),
                    ask("txq.channel_data_type", cl_unorm_int8), ask("txq.channel_order", cl_rgba)}),
        query_case("txq of a sampler", {},
                   {ask("txq.force_unnormalized_coords", 1, "sampler"), ask("txq.filter_mode", 0, "sampler"),
                    ask("txq.addr_mode_0", 2, "sampler"), ask("txq.addr_mode_1", 3, "sampler"),
                    ask("txq.filter_mode", 1, "other"), ask("txq.force_unnormalized_coords", 0, "other"),
                    is("samplerref", "sampler", true), is("texref", "sampler", false), is("texref", "picture", true),
                    is("surfref", "picture", false), is("surfref", "canvas", true), is("texref", "0", false)},
                   ".global .samplerref sampler = {addr_mode_0 = clamp_ogl, addr_mode_1 = clamp_to_edge, filter_mode = "
                   "nearest, "
                   "force_unnormalized_coords = 1}, other = {filter_mode = 1}; .global .texref picture; .global "
                   ".surfref canvas;"),
        query_case("suq of a volume", {"3d", "s16", 2},
                   {ask("suq.width", 16),
                    ask("suq.height", 8),
                    ask("suq.depth", 4),
                    ask("suq.array_size", 0),
                    ask("suq.channel_data_type", cl_signed_int16),
                    ask("suq.channel_order", cl_rg),
                    is("surfref", "handle", true),
                    is("texref", "handle", false),
                    // The driver chooses the layout.
                    {"suq.memory_layout.b32 answer, [handle]; shr.u32 answer, answer, 1", 0}}),
        query_case("suq of layers", {"a1d"}, {ask("suq.array_size", 3)}),
    };
}

}  // namespace conformance
