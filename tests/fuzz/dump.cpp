// A dump's log of calls, as `zluda summary` reads it.
#include <filesystem>

#include "dumper/format.h"
#include "dumper/tools/tools.h"
#include "support/os/file.h"
#include "tests/fuzz/fuzzer.h"

void try_input(std::string_view bytes) {
    using namespace zluda;
    static const os::TemporaryFolder folder;
    const std::filesystem::path process = std::filesystem::path(folder.path()) / "process";
    std::filesystem::create_directory(process);
    os::write_file(process / dumper::calls_file, bytes);
    dumper::summarise(process, false);
}
