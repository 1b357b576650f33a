// Arrays, textures and surfaces. The conformance suite covers how texels are filtered and converted.
#include <bit>

#include "tests/api/fixture.h"

using namespace api_test;

namespace {

/// Each kernel writes one result to `out`.
const std::string image_kernels = module_text(R"(
    .global .texref picture;
    .global .texref preset = {normalized_coords = 1, filter_mode = linear, addr_mode_1 = mirror};
    .global .surfref canvas;
    .entry by_object(.param .u64 out, .param .u64 texture, .param .f32 x, .param .f32 y, .param .f32 level) {
        .reg .b32 %r<4>; .reg .f32 %f<3>; .reg .b64 %d<2>;
        ld.param.u64 %d0, [out]; ld.param.u64 %d1, [texture];
        ld.param.f32 %f0, [x]; ld.param.f32 %f1, [y]; ld.param.f32 %f2, [level];
        tex.level.2d.v4.s32.f32 {%r0, %r1, %r2, %r3}, [%d1, {%f0, %f1}], %f2;
        st.global.u32 [%d0], %r0;
    }
    .entry by_reference(.param .u64 out) {
        .reg .b32 %r<5>; .reg .b64 %d;
        ld.param.u64 %d, [out]; mov.u32 %r4, 2;
        tex.1d.v4.s32.s32 {%r0, %r1, %r2, %r3}, [picture, {%r4}];
        st.global.u32 [%d], %r0;
    }
    .entry paint(.param .u64 surface) {
        .reg .b32 %r<3>; .reg .b64 %d;
        ld.param.u64 %d, [surface]; mov.u32 %r0, 4; mov.u32 %r1, 8; mov.u32 %r2, 99;
        sust.b.1d.b32.trap [%d, {%r0}], {%r2};
        sust.b.1d.b32.trap [canvas, {%r1}], {%r0};
    })");

struct ImageSession : Session {
    ImageSession() : Session(Forms::legacy) { OK(cuModuleLoadData(&module, image_kernels.c_str())); }

    CUfunction kernel(const char* name) const {
        CUfunction function = nullptr;
        OK(cuModuleGetFunction(&function, module, name));
        return function;
    }

    int sample(CUtexObject texture, float x, float y, float level = 0) {
        OK(launch(kernel("by_object"), 1, nullptr, {&cells, &texture, &x, &y, &level}));
        return download(cells, 1)[0];
    }
};

void fill_array(CUarray array, const Ints& values, size_t width) {
    const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_HOST,
                             .srcHost = values.data(),
                             .srcPitch = 4 * width,
                             .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                             .dstArray = array,
                             .WidthInBytes = 4 * width,
                             .Height = values.size() / width};
    OK(cuMemcpy2D_v2(&copy));
}

CUarray array_of(const Ints& values, size_t width) {
    const CUDA_ARRAY_DESCRIPTOR descriptor{width, values.size() > width ? values.size() / width : 0,
                                           CU_AD_FORMAT_SIGNED_INT32, 1};
    CUarray array = nullptr;
    OK(cuArrayCreate_v2(&array, &descriptor));
    fill_array(array, values, width);
    return array;
}

}  // namespace

TEST_CASE("copies reach into arrays, and not beyond them") {
    Session session;
    CUarray array = array_of(counting(6), 6), other = array_of(Ints(6), 6);
    const Ints more{70, 80};
    OK(cuMemcpyAtoA_v2(other, 0, array, 16, 8));
    OK(cuMemcpyHtoAAsync_v2(other, 8, more.data(), 8, nullptr));
    OK(cuMemcpyAtoD_v2(session.cells, array, 4, 8));
    OK(cuMemcpyDtoA_v2(other, 16, session.cells, 8));
    Ints seen(6);
    OK(cuMemcpyAtoHAsync_v2(seen.data(), other, 0, 24, nullptr));
    CHECK(seen == Ints{4, 5, 70, 80, 1, 2});
    INVALID(cuMemcpyAtoH_v2(seen.data(), other, 4, 24));

    CUDA_ARRAY_DESCRIPTOR flat{};
    CUDA_ARRAY3D_DESCRIPTOR d{};
    OK(cuArrayGetDescriptor_v2(&flat, array));
    OK(cuArray3DGetDescriptor_v2(&d, array));
    CHECK((flat.Width == 6 && d.Height == 0 && d.Format == CU_AD_FORMAT_SIGNED_INT32));
    OK(cuArrayDestroy(array));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuArrayDestroy(array));
    INVALID(cuArray3DCreate_v2(&array, &(d = {4, 4, 5, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP})));
    INVALID(cuArray3DCreate_v2(&array, &(d = {4, 4, 0, CU_AD_FORMAT_FLOAT, 3})));
    INVALID(cuArray3DCreate_v2(&array, &(d = {SIZE_MAX, 4, 0, CU_AD_FORMAT_FLOAT, 1})));

    OK(cuArray3DCreate_v2(&array, &(d = {8, 4, 0, CU_AD_FORMAT_NV12, 3})));
    OK(cuArrayGetPlane(&other, array, 1));
    OK(cuArrayGetDescriptor_v2(&flat, other));
    CHECK((flat.Width == 4 && flat.Height == 2 && flat.NumChannels == 2));
    INVALID(cuArrayGetPlane(&other, array, 2));
    OK(cuArray3DCreate_v2(&array, &(d = {7, 3, 0, CU_AD_FORMAT_Y444_PLANAR10, 3})));
    OK(cuArrayGetPlane(&other, array, 2));
    OK(cuArrayGetDescriptor_v2(&flat, other));
    CHECK((flat.Width == 7 && flat.Height == 3 && flat.NumChannels == 1 && flat.Format == CU_AD_FORMAT_UNSIGNED_INT16));
    OK(cuArray3DCreate_v2(&array, &(d = {7, 3, 0, CU_AD_FORMAT_YUV444_8bit_SemiPlanar, 3})));
    OK(cuArrayGetPlane(&other, array, 1));
    OK(cuArrayGetDescriptor_v2(&flat, other));
    CHECK((flat.Width == 7 && flat.NumChannels == 2 && flat.Format == CU_AD_FORMAT_UNSIGNED_INT8));
}

TEST_CASE("a texture reference starts as its initializer says") {
    ImageSession session;
    CUtexref reference = nullptr;
    CUaddress_mode addressing{};
    CUfilter_mode filter{};
    unsigned flags = 0;
    OK(cuModuleGetTexRef(&reference, session.module, "preset"));
    OK(cuTexRefGetAddressMode(&addressing, reference, 1));
    OK(cuTexRefGetFilterMode(&filter, reference));
    OK(cuTexRefGetFlags(&flags, reference));
    CHECK(addressing == CU_TR_ADDRESS_MODE_MIRROR);
    CHECK(filter == CU_TR_FILTER_MODE_LINEAR);
    CHECK(flags == CU_TRSF_NORMALIZED_COORDINATES);
}

TEST_CASE("a texture object reads an array, pitched memory or a view of some levels") {
    ImageSession session;
    CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY, {.array = {array_of(counting(12), 4)}}}, seen{};
    CUDA_TEXTURE_DESC sampling{.addressMode = {CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_BORDER}}, seen_sampling{};
    sampling.borderColor[0] = std::bit_cast<float>(1234);
    CUtexObject texture = 0;
    OK(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
    CHECK(Ints{session.sample(texture, 1, 2), session.sample(texture, 9, 1), session.sample(texture, 1, 3)} ==
          Ints{9, 7, 1234});
    OK(cuTexObjectGetResourceDesc(&seen, texture));
    OK(cuTexObjectGetTextureDesc(&seen_sampling, texture));
    CHECK((seen.res.array.hArray == resource.res.array.hArray &&
           seen_sampling.addressMode[1] == CU_TR_ADDRESS_MODE_BORDER));
    INVALID(cuSurfObjectDestroy(texture));
    OK(cuTexObjectDestroy(texture));
    INVALID(cuTexObjectDestroy(texture));

    resource = {CU_RESOURCE_TYPE_PITCH2D, {.pitch2D = {upload(counting(16)), CU_AD_FORMAT_SIGNED_INT32, 1, 3, 2, 32}}};
    OK(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
    CHECK(session.sample(texture, 5, 1) == 10);
    sampling.filterMode = CU_TR_FILTER_MODE_LINEAR;
    INVALID(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));

    const CUDA_ARRAY3D_DESCRIPTOR descriptor{4, 4, 0, CU_AD_FORMAT_FLOAT, 1};
    CUmipmappedArray levels = nullptr;
    CUarray level = nullptr;
    OK(cuMipmappedArrayCreate(&levels, &descriptor, 9));
    INVALID(cuMipmappedArrayGetLevel(&level, levels, 3));
    for (int i = 0; i < 3; ++i) {
        OK(cuMipmappedArrayGetLevel(&level, levels, i));
        fill_array(level, Ints(16 >> 2 * i, 100 + i), 4 >> i);
    }
    resource = {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, {.mipmap = {levels}}};
    sampling = {.flags = CU_TRSF_NORMALIZED_COORDINATES, .maxMipmapLevelClamp = 5};
    CUDA_RESOURCE_VIEW_DESC view{CU_RES_VIEW_FORMAT_SINT_1X32, 4, 4, 0, 1, 2}, seen_view{};
    OK(cuTexObjectCreate(&texture, &resource, &sampling, &view));
    CHECK(Ints{session.sample(texture, 0.5, 0.5, 0), session.sample(texture, 0.5, 0.5, 4)} == Ints{101, 102});
    OK(cuTexObjectGetResourceViewDesc(&seen_view, texture));
    CHECK(seen_view.lastMipmapLevel == 2);

    CUtexref reference = nullptr;
    CUmipmappedArray bound = nullptr;
    OK(cuModuleGetTexRef(&reference, session.module, "picture"));
    OK(cuTexRefSetMipmappedArray(reference, levels, CU_TRSA_OVERRIDE_FORMAT));
    OK(cuTexRefGetMipmappedArray(&bound, reference));
    CHECK(bound == levels);
    OK(cuMipmappedArrayDestroy(levels));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuArrayDestroy(level));
}

TEST_CASE("a launch sees a texture reference as it was bound at that time") {
    ImageSession session;
    CUtexref reference = nullptr;
    FAILS(CUDA_ERROR_NOT_FOUND, cuModuleGetTexRef(&reference, session.module, "canvas"));
    OK(cuModuleGetTexRef(&reference, session.module, "picture"));
    CUfunction read = session.kernel("by_reference");
    OK(cuParamSetTexRef(read, CU_PARAM_TR_DEFAULT, reference));
    CUdeviceptr memory = upload({0, 0, 55, 0}), second_cell = session.cells + 4, address = 0;
    CUarray array = array_of({0, 0, 66}, 3), bound = nullptr;
    {
        const Gate gate(session.stream);
        OK(cuTexRefSetAddress_v2(nullptr, reference, memory, 16));
        OK(cuTexRefSetFormat(reference, CU_AD_FORMAT_SIGNED_INT32, 1));
        OK(launch(read, 1, session.stream, {&session.cells}));
        OK(cuTexRefSetArray(reference, array, CU_TRSA_OVERRIDE_FORMAT));
        OK(launch(read, 1, session.stream, {&second_cell}));
    }
    CHECK(download(session.cells, 2) == Ints{55, 66});
    OK(cuTexRefGetArray(&bound, reference));
    INVALID(cuTexRefGetAddress_v2(&address, reference));
    const CUDA_ARRAY_DESCRIPTOR plane{2, 1, CU_AD_FORMAT_HALF, 2};
    OK(cuTexRefSetAddress2D_v2(reference, &plane, memory, 32));
    OK(cuTexRefSetAddress2D_v3(reference, &plane, memory, 64));
    OK(cuTexRefGetAddress_v2(&address, reference));
    CUarray_format format{};
    int channels = 0, anisotropy = 0;
    OK(cuTexRefGetFormat(&format, &channels, reference));
    CHECK((bound == array && address == memory && format == CU_AD_FORMAT_HALF && channels == 2));

    float colour[4] = {1, 2, 3, 4}, seen[7] = {};
    OK(cuTexRefSetAddressMode(reference, 1, CU_TR_ADDRESS_MODE_MIRROR));
    OK(cuTexRefSetFilterMode(reference, CU_TR_FILTER_MODE_LINEAR));
    OK(cuTexRefSetMipmapFilterMode(reference, CU_TR_FILTER_MODE_POINT));
    OK(cuTexRefSetBorderColor(reference, colour));
    OK(cuTexRefSetMipmapLevelBias(reference, 5));
    OK(cuTexRefSetMipmapLevelClamp(reference, 6, 7));
    OK(cuTexRefSetMaxAnisotropy(reference, 8));
    OK(cuTexRefSetFlags(reference, CU_TRSF_SRGB));
    CUaddress_mode mode{};
    CUfilter_mode filter{}, mipmap_filter{};
    unsigned flags = 0;
    OK(cuTexRefGetAddressMode(&mode, reference, 1));
    OK(cuTexRefGetFilterMode(&filter, reference));
    OK(cuTexRefGetMipmapFilterMode(&mipmap_filter, reference));
    OK(cuTexRefGetBorderColor(seen, reference));
    OK(cuTexRefGetMipmapLevelBias(seen + 4, reference));
    OK(cuTexRefGetMipmapLevelClamp(seen + 5, seen + 6, reference));
    OK(cuTexRefGetMaxAnisotropy(&anisotropy, reference));
    OK(cuTexRefGetFlags(&flags, reference));
    CHECK(std::vector(seen, seen + 7) == std::vector<float>{1, 2, 3, 4, 5, 6, 7});
    CHECK((mode == CU_TR_ADDRESS_MODE_MIRROR && filter == CU_TR_FILTER_MODE_LINEAR &&
           mipmap_filter == CU_TR_FILTER_MODE_POINT));
    CHECK((anisotropy == 8 && flags == CU_TRSF_SRGB));
    size_t width = 0;
    OK(cuDeviceGetTexture1DLinearMaxWidth(&width, CU_AD_FORMAT_FLOAT, 4, 0));
    CHECK(width == 1 << 28);
}

TEST_CASE("kernels write to surfaces") {
    ImageSession session;
    CUarray array = array_of(Ints(4), 4), bound = nullptr;
    CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY, {.array = {array}}}, seen{};
    CUsurfObject surface = 0;
    CUsurfref reference = nullptr;
    OK(cuSurfObjectCreate(&surface, &resource));
    OK(cuSurfObjectGetResourceDesc(&seen, surface));
    OK(cuModuleGetSurfRef(&reference, session.module, "canvas"));
    OK(cuSurfRefSetArray(reference, array, 0));
    OK(cuSurfRefGetArray(&bound, reference));
    CHECK((seen.res.array.hArray == array && bound == array));
    {
        const Gate gate(nullptr);
        OK(launch(session.kernel("paint"), 1, nullptr, {&surface}));
        OK(cuSurfObjectDestroy(surface));
    }
    Ints texels(4);
    OK(cuMemcpyAtoH_v2(texels.data(), array, 0, 16));
    CHECK(texels == Ints{0, 99, 4, 0});
}
