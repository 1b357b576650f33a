#include "dumper/tools/captured_launch.h"

#include "dumper/format.h"
#include "dumper/tools/reading.h"
#include "support/os/file.h"

namespace zluda::dumper {
namespace {

std::array<unsigned, 3> extent_in(const Json& sizes, const fs::path& file) {
    return {count_in<unsigned>(sizes.at(0), file), count_in<unsigned>(sizes.at(1), file),
            count_in<unsigned>(sizes.at(2), file)};
}

}  // namespace

CapturedLaunch read_captured_launch(const fs::path& folder) {
    const std::string path = checked_file(folder / launch_file);
    try {
        const Json json = parse_record(os::read_file(path), path);
        check_format(json, path);
        CapturedLaunch launch{.kernel = json.at("kernel"),
                              .grid = extent_in(json.at("grid"), path),
                              .block = extent_in(json.at("block"), path),
                              .shared_bytes = count_in<unsigned>(json.at("shared_bytes"), path),
                              .stack_bytes = count_in<size_t>(json.at("stack_bytes"), path),
                              .cooperative = json.at("cooperative") != 0};
        for (const Json& unit : json.at("units")) launch.units.push_back(unit_path(folder.parent_path(), unit));
        for (const Json& buffer : json.at("buffers")) {
            const std::string address = buffer.at("address");
            launch.buffers.push_back({std::strtoull(address.c_str(), nullptr, 16),
                                      count_in<uint64_t>(buffer.at("bytes"), path), buffer.value("variable", "")});
        }
        return launch;
    } catch (const Json::exception& error) {
        reject_damage(path, error.what());
    }
}

}  // namespace zluda::dumper
