#include "dumper/tools/reading.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "dumper/format.h"
#include "support/error.h"
#include "support/os/file.h"

namespace zluda::dumper {

Json parse_record(const std::string& line, const fs::path& file) {
    constexpr int max_depth = 100;
    // Watching the depth is slow, and few lines have enough brackets to need it.
    if (std::ranges::count(line, '{') + std::ranges::count(line, '[') <= max_depth) return Json::parse(line);
    return Json::parse(line, [&](int depth, Json::parse_event_t, const Json&) {
        if (depth > max_depth) reject_damage(file, "a record is too deep");
        return true;
    });
}

std::vector<fs::path> numbered_folders(const fs::path& parent, std::string_view prefix) {
    std::vector<fs::path> found;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(parent, error)) {
        if (entry.path().filename().string().starts_with(prefix) && fs::is_directory(entry.symlink_status()))
            found.push_back(entry);
    }
    if (error) fail(Status::not_found, "cannot read {}: {}", parent.string(), error.message());
    std::ranges::sort(found, {}, [](const fs::path& path) { return std::pair(path.native().size(), path.native()); });
    return found;
}

std::vector<fs::path> process_folders(const fs::path& folder) {
    if (fs::exists(folder / calls_file)) return {fs::canonical(folder)};
    std::vector<fs::path> found = numbered_folders(folder, process_prefix);
    if (found.empty())
        fail(Status::not_found, "{} is not a dump, or no process in it has called CUDA", folder.string());
    return found;
}

std::string checked_file(const fs::path& path) {
    if (!fs::is_regular_file(fs::symlink_status(path))) reject_damage(path, "it is missing, or not a regular file");
    return path.string();
}

std::string unit_path(const fs::path& process_folder, const std::string& unit) {
    const fs::path folder = process_folder.parent_path() / modules_folder;
    constexpr size_t digits = 32;
    if (unit.find_first_not_of("0123456789abcdef") != digits || unit.substr(digits) != ".ptx") {
        reject_damage(process_folder, format("'{}' is not the name of a unit", unit));
    }
    if (fs::is_symlink(folder)) reject_damage(folder, "it is a link");
    return checked_file(folder / unit);
}

void write_into_dump(const fs::path& path, std::string_view bytes) {
    fs::remove(path);
    os::write_file(path.string(), bytes);
}

void check_format(const Json& header, const fs::path& file) {
    const auto version = count_in<uint32_t>(header.at("format"), file);
    if (version != format_version) {
        fail(Status::invalid_image, "{} has format {}, and this release reads {}", file.string(), version,
             format_version);
    }
}

void reject_damage(const fs::path& file, const std::string& cause) {
    fail(Status::invalid_image, "{} is damaged: {}", file.string(), cause);
}

void read_log(const fs::path& process_folder, const Visitor& visit, const Visitor& visit_header) {
    const std::string path = checked_file(process_folder / calls_file);
    std::ifstream log(fs::path(path), std::ios::binary);
    uint64_t number = 1;
    bool has_header = false;
    // A process that dies leaves zero bytes after its last record, and perhaps half of that record.
    for (std::string line; std::getline(log, line); ++number) {
        if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
        if (log.eof() && !Json::accept(line)) break;
        try {
            const Json record = parse_record(line, path);
            for (const char* count : {"process", "time", "call", "thread", "timed", "return"}) {
                if (record.contains(count) && !record[count].is_number_unsigned())
                    reject_damage(path, format("line {}: '{}' is not a count", number, count));
            }
            if (std::exchange(has_header, true)) {
                visit(record);
                continue;
            }
            check_format(record, path);
            if (visit_header) visit_header(record);
        } catch (const Json::exception& error) {
            reject_damage(path, format("line {}: {}", number, error.what()));
        }
    }
    if (!has_header) reject_damage(path, "it has no whole record");
}

}  // namespace zluda::dumper
