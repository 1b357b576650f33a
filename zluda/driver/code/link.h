// The result of cuLinkComplete: the PTX of all inputs in one self-contained image, which programs may save.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ptx/container.h"

namespace zluda::driver {

bool is_link_result(std::string_view file);
/// Its bytes, if the image is one.
std::optional<std::string_view> link_result_at(const void* image);
ptx::ImageContents read_link_result(std::string_view bytes);

/// Throws CUDA_ERROR_FILE_NOT_FOUND.
std::string read_input_file(const char* path);

}  // namespace zluda::driver
