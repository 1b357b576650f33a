// A dump's log of calls, as `zluda summary` and `zluda precompile` read it, or the description of a captured launch.
#include <filesystem>

#include "dumper/format.h"
#include "dumper/tools/captured_launch.h"
#include "dumper/tools/tools.h"
#include "dumper/tools/workload.h"
#include "support/os/file.h"
#include "tests/fuzz/fuzzer.h"

namespace {

using namespace zluda;
namespace fs = std::filesystem;

/// Returns the folder of its one launch. Its one unit has a name of zeros.
fs::path make_dump(const fs::path& folder) {
    fs::create_directory(folder / dumper::modules_folder);
    os::write_file(folder / dumper::modules_folder / (std::string(32, '0') + ".ptx"),
                   ".version 8.0 .target sm_90a .entry exotic() { wgmma.fence.sync.aligned; }");
    fs::create_directories(folder / "process/launch");
    return folder / "process/launch";
}

}  // namespace

void try_input(std::string_view bytes) {
    static const os::TemporaryFolder folder;
    static const fs::path launch = make_dump(folder.path()), process = launch.parent_path();
    if (bytes.find("\"stack_bytes\"") != std::string_view::npos) {
        os::write_file(launch / dumper::launch_file, bytes);
        dumper::read_captured_launch(launch);
        return;
    }
    os::write_file(process / dumper::calls_file, bytes);
    dumper::summarise(process, false);
    dumper::read_workload(process);
}
