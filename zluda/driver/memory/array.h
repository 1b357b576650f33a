// CUDA's arrays. They are pitched linear memory: rows, then slices, where a slice is a plane, a layer or a cube's face.
#pragma once

#include "ptx/texture_abi.h"
#include "zluda/driver/core/context.h"

namespace zluda::driver {

/// How an element is stored, and how a texture reads it.
struct ElementFormat {
    using Channel = ptx::Image::Channel;

    Channel channel;
    uint32_t channel_bytes;
    uint32_t channels;
    uint32_t image_flags = 0;  ///< that the format itself implies

    /// The width and height in texels of one element, which may be a compressed block.
    uint32_t side() const { return channel >= Channel::bc1 ? 4 : 1; }
    uint32_t bytes() const;

    /// These throw for formats that no texture can read.
    static ElementFormat of(CUarray_format format, unsigned channels);
    static ElementFormat of(CUresourceViewFormat format);
};

/// The memory of an array and of all its levels or planes.
class ArrayMemory;

class Array : public Object {
public:
    using Handle = CUarray;
    static constexpr const char* kind = "array";

    Array(Context& owner, const CUDA_ARRAY3D_DESCRIPTOR& its_descriptor, const ElementFormat& its_format);
    ~Array() override;

    Address address() const;
    uint64_t slice_pitch() const { return pitch * rows; }
    uint64_t bytes() const { return slice_pitch() * slices; }

    const CUDA_ARRAY3D_DESCRIPTOR descriptor;
    const ElementFormat format;
    const uint64_t row_bytes, pitch, rows, slices;

    std::shared_ptr<ArrayMemory> memory;
    uint64_t offset = 0;
    bool is_part = false;  ///< a level or a plane, which ends with its whole
    std::vector<std::shared_ptr<Array>> planes;
};

class MipmappedArray : public Object {
public:
    using Handle = CUmipmappedArray;
    static constexpr const char* kind = "mipmapped array";

    using Object::Object;
    ~MipmappedArray() override;

    std::vector<std::shared_ptr<Array>> levels;
};

}  // namespace zluda::driver
