// Carries the PTX of a link's inputs over to the cubin that it makes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace zluda::shims {

/// From the fat binaries in a file, where a linker may take machine code in its place.
std::vector<std::string> ptx_beside_machine_code(std::string_view input);

/// Adds a section for each unit whose definitions the cubin's PTX lacks. All that the cubin holds stays where it is.
std::string with_missing_ptx(std::string cubin, const std::vector<std::string>& units);

}  // namespace zluda::shims
