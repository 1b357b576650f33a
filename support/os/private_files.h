// Files that only their user may write, because code is run from them. Failures throw as in file.h.
#pragma once

#include <string>
#include <string_view>

namespace zluda::os {

/// Creates it and its parents if need be. Throws if it is another user's, or if others can write to it.
void make_private_folder(const std::string& path);
/// Throws likewise, and for anything but a regular file.
std::string read_private_file(const std::string& path);
/// As `replace_file`, for a path in a private folder.
void replace_private_file(const std::string& path, std::string_view bytes);

}  // namespace zluda::os
