// A cache entry, and after a marker the PTX that it may be the index of. The entry's checksum would stop nearly every
// input, so the contents are also read as if it had matched: as code, which is loaded but not run, and as an index.
#include "zluda/common/cache.h"
#include "cpu_backend/runtime/kernel.h"
#include "ptx/program.h"
#include "support/os/file.h"
#include "support/os/private_files.h"
#include "tests/fuzz/fuzzer.h"

void try_input(std::string_view bytes) {
    using namespace zluda;
    constexpr size_t key_offset = 8, header_bytes = 40;
    const size_t marker = bytes.rfind("//text\n");
    const std::string_view text(marker == std::string_view::npos ? ".version 8.0 .target sm_80 .entry k() {}"
                                                                 : bytes.substr(marker + 7));
    bytes = bytes.substr(0, marker);

    static const os::TemporaryFolder folder;
    static const DiskCache cache(folder.path(), 1 << 20);
    const Digest key =
        bytes.size() < header_bytes ? Digest{} : wire::decode<Digest>(bytes.substr(key_offset, sizeof key));
    const std::string path = format("{}/{}.entry", folder.path(), key.hex());
    os::replace_private_file(path, bytes);
    cache.find(key);
    std::remove(path.c_str());

    bytes.remove_prefix(std::min(bytes.size(), header_bytes));
    try {
        const cpu::Kernel kernel(wire::decode<backend::Code>(bytes), {});
    } catch (const Error&) {
        const ptx::Program program({{"input", [&] { return std::string(text); }}}, bytes);
        for (size_t index = 0; index < program.kernels().size(); ++index) program.source_of(index);
        program.check();
    }
}
