// Arrays of random texels on the device, with their contents on the host.
#pragma once

#include <array>
#include <memory>

#include "tests/conformance/calls.h"
#include "tests/conformance/numbers.h"

namespace conformance {

struct ImageShape {
    std::string geometry = "2d";  ///< as PTX names it
    std::string channel = "f32";
    unsigned channels = 4;
    unsigned levels = 1;

    unsigned dimensions() const { return is_cube() ? 2 : geometry[geometry.size() - 2] - '0'; }
    bool is_layered() const { return geometry[0] == 'a'; }
    bool is_cube() const { return geometry.ends_with("cube"); }
    unsigned layers() const { return is_layered() ? 3 : 1; }
    /// Width, height and slices.
    std::array<unsigned, 3> size(unsigned level = 0) const;
    unsigned texel_bytes() const { return type_named(channel).bits / 8 * channels; }
    CUarray_format format() const;
};

class Image {
public:
    enum class Storage : uint8_t { array, linear, pitched };

    Image(const ImageShape& shape, Storage storage, unsigned array_flags);
    Image(const Image&) = delete;
    ~Image();

    const CUDA_RESOURCE_DESC& resource() const { return resource_; }
    const std::vector<uint8_t>& bytes(unsigned level = 0) const { return levels_[level]; }
    uint64_t channel_at(unsigned level, unsigned x, unsigned y, unsigned slice, unsigned channel) const;
    /// What an array holds now.
    std::vector<uint8_t> download() const;

private:
    CUDA_MEMCPY3D copy_of(unsigned level) const;
    void create_array(unsigned flags);
    void create_memory(bool is_pitched);

    ImageShape shape_;
    CUDA_RESOURCE_DESC resource_{};
    std::vector<std::vector<uint8_t>> levels_;
    std::unique_ptr<Buffer> memory_;
};

inline constexpr unsigned image_threads = 512;

/// A kernel `image` whose `body` has `handle` and reads the words i0 to i11 of its thread, and writes o0 to o3.
/// A sampler among the declarations selects the independent mode.
std::string image_module(const std::string& body, const std::string& declarations = {});
inline constexpr unsigned image_inputs = 12;
std::vector<uint32_t> run_image_kernel(const Module& module, uint64_t handle, const std::vector<uint32_t>& inputs);

/// {i0, i1, ...}: the layer, then the coordinates.
std::string coordinates_of(const ImageShape& shape);

}  // namespace conformance
