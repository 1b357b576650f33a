#include "tests/conformance/images.h"

#include <algorithm>
#include <cstring>

namespace conformance {

std::array<unsigned, 3> ImageShape::size(unsigned level) const {
    const unsigned height = is_cube() ? 16 : dimensions() > 1 ? 8 : 1;
    const unsigned slices = dimensions() == 3 ? std::max(4U >> level, 1U) : layers() * (is_cube() ? 6 : 1);
    return {16U >> level, std::max(height >> level, 1U), slices};
}

CUarray_format ImageShape::format() const {
    const Type& type = type_named(channel);
    if (type.is_float()) return type.bits == 16 ? CU_AD_FORMAT_HALF : CU_AD_FORMAT_FLOAT;
    return static_cast<CUarray_format>((type.is_signed ? CU_AD_FORMAT_SIGNED_INT8 : CU_AD_FORMAT_UNSIGNED_INT8) +
                                       type.bits / 16);
}

Image::Image(const ImageShape& shape, Storage storage, unsigned array_flags) : shape_(shape) {
    const Type& type = type_named(shape.channel);
    Random random(shape.texel_bytes());
    for (unsigned level = 0; level < shape.levels; ++level) {
        const auto [width, height, slices] = shape.size(level);
        std::vector<uint8_t>& bytes = levels_.emplace_back(width * height * slices * shape.texel_bytes());
        for (size_t at = 0; at < bytes.size(); at += type.bits / 8) {
            const uint64_t value = type.is_float() ? type.encode(random.below(257) / 256.0) : random.next();
            std::memcpy(&bytes[at], &value, type.bits / 8);
        }
    }
    if (storage == Storage::array) {
        create_array(array_flags);
    } else {
        create_memory(storage == Storage::pitched);
    }
}

Image::~Image() {
    if (resource_.resType == CU_RESOURCE_TYPE_ARRAY) DRIVER(cuArrayDestroy)(resource_.res.array.hArray);
    if (resource_.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
        DRIVER(cuMipmappedArrayDestroy)(resource_.res.mipmap.hMipmappedArray);
}

CUDA_MEMCPY3D Image::copy_of(unsigned level) const {
    const auto [width, height, slices] = shape_.size(level);
    CUDA_MEMCPY3D copy{};
    copy.WidthInBytes = copy.srcPitch = copy.dstPitch = width * shape_.texel_bytes();
    copy.Height = copy.srcHeight = copy.dstHeight = height;
    copy.Depth = slices;
    return copy;
}

void Image::create_array(unsigned flags) {
    const auto [width, height, slices] = shape_.size();
    flags |= (shape_.is_layered() ? CUDA_ARRAY3D_LAYERED : 0) | (shape_.is_cube() ? CUDA_ARRAY3D_CUBEMAP : 0);
    const CUDA_ARRAY3D_DESCRIPTOR description{
        width, shape_.dimensions() > 1 ? height : 0, slices > 1 ? slices : 0, shape_.format(), shape_.channels, flags};
    if (shape_.levels == 1) {
        resource_.resType = CU_RESOURCE_TYPE_ARRAY;
        CALL(cuArray3DCreate, &resource_.res.array.hArray, &description);
    } else {
        resource_.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
        CALL(cuMipmappedArrayCreate, &resource_.res.mipmap.hMipmappedArray, &description, shape_.levels);
    }
    for (unsigned level = 0; level < shape_.levels; ++level) {
        CUDA_MEMCPY3D copy = copy_of(level);
        copy.srcMemoryType = CU_MEMORYTYPE_HOST;
        copy.srcHost = levels_[level].data();
        copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
        copy.dstArray = resource_.res.array.hArray;
        if (shape_.levels > 1)
            CALL(cuMipmappedArrayGetLevel, &copy.dstArray, resource_.res.mipmap.hMipmappedArray, level);
        CALL(cuMemcpy3D, &copy);
    }
}

void Image::create_memory(bool is_pitched) {
    constexpr size_t pitch = 512;
    const auto [width, height, slices] = shape_.size();
    const size_t row_bytes = width * shape_.texel_bytes();
    std::vector<uint8_t> padded(height * pitch, 0x55);
    for (size_t row = 0; row < height; ++row)
        std::memcpy(&padded[row * pitch], &levels_[0][row * row_bytes], row_bytes);
    memory_ = std::make_unique<Buffer>(padded);
    resource_.resType = is_pitched ? CU_RESOURCE_TYPE_PITCH2D : CU_RESOURCE_TYPE_LINEAR;
    if (is_pitched) {
        resource_.res.pitch2D = {memory_->address(), shape_.format(), shape_.channels, width, height, pitch};
    } else {
        resource_.res.linear = {memory_->address(), shape_.format(), shape_.channels, row_bytes};
    }
}

uint64_t Image::channel_at(unsigned level, unsigned x, unsigned y, unsigned slice, unsigned channel) const {
    const auto [width, height, slices] = shape_.size(level);
    const size_t bytes = type_named(shape_.channel).bits / 8;
    uint64_t value = 0;
    std::memcpy(&value, &levels_[level].at((((slice * height + y) * width + x) * shape_.channels + channel) * bytes),
                bytes);
    return value;
}

std::vector<uint8_t> Image::download() const {
    std::vector<uint8_t> bytes(levels_[0].size());
    CUDA_MEMCPY3D copy = copy_of(0);
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = resource_.res.array.hArray;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstHost = bytes.data();
    CALL(cuMemcpy3D, &copy);
    return bytes;
}

std::string image_module(const std::string& body, const std::string& declarations) {
    return format(R"(.version 8.8
.target sm_80{}
.address_size 64
{}
.visible .entry image(.param .u64 handle_, .param .u64 inputs, .param .u64 outputs) {{
.reg .b16 h<4>;
.reg .b32 i<12>, o<4>, thread;
.reg .b64 handle, at, wide;
mov.u32 thread, %tid.x;
ld.param.u64 handle, [handle_];
ld.param.u64 at, [inputs];
mad.wide.u32 at, thread, 48, at;
ld.v4.b32 {{i0, i1, i2, i3}}, [at]; ld.v4.b32 {{i4, i5, i6, i7}}, [at+16]; ld.v4.b32 {{i8, i9, i10, i11}}, [at+32];
mov.v4.b32 {{o0, o1, o2, o3}}, {{0, 0, 0, 0}};
{}
ld.param.u64 at, [outputs];
mad.wide.u32 at, thread, 16, at;
st.v4.b32 [at], {{o0, o1, o2, o3}};
}}
)",
                  declarations.find(".samplerref") == std::string::npos ? "" : ", texmode_independent", declarations,
                  body);
}

std::vector<uint32_t> run_image_kernel(const Module& module, uint64_t handle, const std::vector<uint32_t>& inputs) {
    const auto threads = static_cast<uint32_t>(inputs.size() / image_inputs);
    const Buffer in(inputs), out(std::vector<uint32_t>(4 * threads));
    module.run("image", {{1}, {threads}}, {handle, in.address(), out.address()});
    return out.read<uint32_t>();
}

std::string coordinates_of(const ImageShape& shape) {
    const unsigned count = shape.dimensions() + shape.is_cube() + shape.is_layered();
    std::string text;
    for (unsigned index = 0; index < (count == 3 ? 4 : count); ++index) {
        text += format("{}i{}", index ? ", " : "{", index + !shape.is_layered());
    }
    return text + "}";
}

}  // namespace conformance
