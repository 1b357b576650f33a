// The PTX modules in a file.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "ptx/container.h"
#include "ptx/program.h"
#include "support/error.h"

namespace zluda::bench {

inline std::string read_file(const std::string& path) {
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(path, error);
    std::string bytes(error ? 0 : size, '\0');
    if (error || !std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size))) {
        fail(Status::not_found, "cannot read {}", path);
    }
    return bytes;
}

/// `file` is PTX text, or holds fat binaries.
inline std::vector<ptx::ImageContents> images_in(std::string_view file) {
    return file.find('\0') == std::string_view::npos ? std::vector{ptx::read_image(file)} : ptx::find_images(file);
}

inline std::vector<ptx::Unit> units_of(const ptx::ImageContents& image) {
    std::vector<ptx::Unit> units;
    units.reserve(image.units.size());
    for (const ptx::StoredUnit& unit : image.units) units.push_back({unit.name, [unit] { return ptx::text_of(unit); }});
    return units;
}

}  // namespace zluda::bench
