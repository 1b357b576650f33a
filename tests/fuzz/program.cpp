// What `zluda check` reads: ELF and PE files, archives, and the fat binaries in them.
#include "ptx/container.h"
#include "tests/fuzz/fuzzer.h"
#include "zluda/cli/pe_file.h"

void try_input(std::string_view bytes) {
    using namespace zluda;
    if (bytes.starts_with("PK")) return cli::read_zip(bytes, [](auto) { return true; }, [](auto, auto) {});
    cli::read_elf(bytes);
    cli::read_pe(bytes);
    ptx::find_images(bytes);
}
