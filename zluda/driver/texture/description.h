// From CUDA's description of a texture or a surface to the one that kernels read.
#pragma once

#include <string>

#include "ptx/texture_abi.h"
#include "zluda/api/cuda_types.h"

namespace zluda::driver {

class Device;

ptx::Image describe_texture(const Device& device, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling,
                            const CUDA_RESOURCE_VIEW_DESC* view);
ptx::Image describe_surface(const Device& device, const CUDA_RESOURCE_DESC& resource);

/// What kernels read at a handle.
std::string bytes_of(const ptx::Image& image);
inline constexpr size_t max_image_bytes = sizeof(ptx::Image) + sizeof(ptx::BptcTables);

}  // namespace zluda::driver
