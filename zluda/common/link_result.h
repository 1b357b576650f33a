// The result of cuLinkComplete: the PTX of all inputs in one self-contained image, which programs may save.
#pragma once

#include <string>
#include <string_view>

#include "ptx/container.h"

namespace zluda {

/// 32 hexadecimal digits that differ where the text does, found without decompressing it.
std::string unit_identity(const ptx::StoredUnit& unit);

/// Adds a unit to the body of a link result.
void append_unit(std::string& body, const ptx::StoredUnit& unit);
std::string link_result_of(const std::string& body);

/// As ptx::read_image, for link results too.
ptx::ImageContents contents_of(std::string_view file);
ptx::ImageContents contents_at(const void* image);

}  // namespace zluda
