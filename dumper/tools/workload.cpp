#include "dumper/tools/workload.h"

#include "dumper/format.h"
#include "dumper/tools/reading.h"
#include "zluda/common/variants.h"

namespace zluda::dumper {
namespace {

void note_module(Workload& workload, const fs::path& process, const Json& record) {
    const std::string origin = record.value("origin", "");
    const auto names = record.value("names", std::vector<std::string>());
    std::vector<Workload::Unit> units;
    for (const std::string unit : record.at("units")) {
        const std::string own = units.size() < names.size() ? names[units.size()] : "";
        units.push_back({unit_path(process, unit), !own.empty() ? own : origin.empty() ? "<memory>" : origin});
    }
    if (!units.empty()) workload.modules.insert(std::move(units));
}

void note_call(Workload& workload, const fs::path& log, const std::string& function, const Json& arguments) {
    const Json& given = arguments.contains("config") ? arguments.at("config") : arguments;
    const auto number = [&](const char* name, uint32_t usual) {
        return given.contains(name) ? count_in<uint32_t>(given[name], log) : usual;
    };
    const bool is_launch = function.starts_with("cuLaunch");
    const bool is_question = function.starts_with("cuOccupancy") || function.ends_with("GetAttribute");
    if (!is_launch && !is_question) return;

    const backend::LaunchShape shape{{number("gridDimX", 1), number("gridDimY", 1), number("gridDimZ", 1)},
                                     {number("blockDimX", number("blockSize", likely_block_threads)),
                                      number("blockDimY", 1), number("blockDimZ", 1)},
                                     number("sharedMemBytes", number("dynamicSMemSize", 0))};
    if (shape.block.count() == 0 || std::max({shape.block.x, shape.block.y, shape.block.z}) > ptx::max_block_threads)
        return;
    std::vector<Workload::Use>& uses = workload.kernels[arguments.at("kernel_name")];
    auto use = std::ranges::find_if(uses, [&](const Workload::Use& other) {
        return other.shape.block == shape.block && other.shape.dynamic_shared_bytes == shape.dynamic_shared_bytes;
    });
    if (use == uses.end()) use = uses.insert(use, {shape});
    if (is_launch) use->weight = weight_after(use->weight, shape);
}

}  // namespace

bool is_dump(const std::string& folder) {
    std::error_code absent;
    if (!fs::is_directory(folder, absent)) return false;
    return fs::exists(fs::path(folder) / calls_file, absent) ||
           (fs::exists(fs::path(folder) / modules_folder, absent) && !numbered_folders(folder, process_prefix).empty());
}

Workload read_workload(const std::string& folder) {
    Workload workload;
    for (const fs::path& process : process_folders(folder)) {
        read_log(process, [&](const Json& record) {
            if (record.contains("module")) note_module(workload, process, record);
            if (record.contains("call") && record.at("arguments").contains("kernel_name"))
                note_call(workload, process / calls_file, record.at("function"), record.at("arguments"));
        });
    }
    return workload;
}

}  // namespace zluda::dumper
