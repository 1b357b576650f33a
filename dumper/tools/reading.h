// A dump may come from anybody, so only regular files inside it are read, under names that we choose or check.
#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

namespace zluda::dumper {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// The folders, not links, whose names start with `prefix`, by their numbers.
std::vector<fs::path> numbered_folders(const fs::path& parent, std::string_view prefix);
/// Those of a dump, or the folder itself if it is one. Throws if there is none.
std::vector<fs::path> process_folders(const fs::path& folder);

/// Throws unless it is a regular file, and no link.
std::string checked_file(const fs::path& path);
std::string unit_path(const fs::path& process_folder, const std::string& unit);
/// Writes a file into a dump, whatever had its name.
void write_into_dump(const fs::path& path, std::string_view bytes);

/// The writer's records are shallow, so one that is deep enough to exhaust the stack is damage.
Json parse_record(const std::string& line, const fs::path& file);

using Visitor = std::function<void(const Json& record)>;
/// A record that lacks what a visitor asks for is reported as damage.
void read_log(const fs::path& process_folder, const Visitor& visit, const Visitor& visit_header = {});

void check_format(const Json& header, const fs::path& file);
[[noreturn]] void reject_damage(const fs::path& file, const std::string& cause);

/// The library's own conversion would cut a number that is too large, or a fraction.
template <typename Count>
Count count_in(const Json& value, const fs::path& file) {
    if (!value.is_number_unsigned() || !std::in_range<Count>(value.get<uint64_t>()))
        reject_damage(file, value.dump().substr(0, 40) + " is not a possible count");
    return value.get<Count>();
}

}  // namespace zluda::dumper
