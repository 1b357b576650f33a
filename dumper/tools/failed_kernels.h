#pragma once

#include <map>
#include <set>

#include "dumper/tools/reading.h"

namespace zluda::dumper {

/// Saves the compiler's message for each kernel, its PTX, and its neutral IR if the translation gets so far.
/// `messages` is by kernel, and each of `modules` is a list of units.
void save_failed_kernels(const fs::path& process_folder, const std::map<std::string, std::string>& messages,
                         const std::set<std::vector<std::string>>& modules);

}  // namespace zluda::dumper
