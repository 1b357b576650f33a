// What a dump says of one captured launch.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace zluda::dumper {

struct CapturedLaunch {
    struct Buffer {
        uint64_t address, bytes;
        std::string variable;  ///< if it is a module's
    };

    std::string kernel;
    std::array<unsigned, 3> grid{}, block{};
    unsigned shared_bytes = 0;
    size_t stack_bytes = 0;
    bool cooperative = false;
    std::vector<std::string> units;  ///< their paths
    std::vector<Buffer> buffers;
};

CapturedLaunch read_captured_launch(const std::filesystem::path& folder);

}  // namespace zluda::dumper
