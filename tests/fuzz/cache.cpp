// A cache entry. Its checksum would stop nearly every input, so the contents are also read as if it had matched: as
// code, which is loaded but not run, and as a saved index.
#include "zluda/common/cache.h"
#include "cpu_backend/runtime/kernel.h"
#include "ptx/program.h"
#include "support/os/file.h"
#include "support/os/private_files.h"
#include "tests/fuzz/fuzzer.h"

void try_input(std::string_view bytes) {
    using namespace zluda;
    constexpr size_t header_bytes = 40;
    static const os::TemporaryFolder folder;
    os::replace_private_file(format("{}/{}.entry", folder.path(), Digest{}.hex()), bytes);
    DiskCache(folder.path(), 1 << 20).find({});
    if (bytes.size() < header_bytes) return;
    bytes.remove_prefix(header_bytes);
    try {
        const cpu::Kernel kernel(wire::decode<backend::Code>(bytes), {});
    } catch (const Error&) {
        const ptx::Program program({{"input", [] { return std::string(".version 8.0 .target sm_80 .entry k() {}"); }}},
                                   bytes);
        for (size_t index = 0; index < program.kernels().size(); ++index) program.source_of(index);
    }
}
