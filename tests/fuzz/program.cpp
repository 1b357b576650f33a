// What `zluda check` reads: ELF and PE files, archives, and the fat binaries in them.
#include "ptx/container.h"
#include "tests/fuzz/fuzzer.h"
#include "zluda/cli/file_formats.h"

namespace {

void read(std::string_view name, std::string_view bytes) {
    using namespace zluda;
    cli::is_one_module(name, bytes);
    cli::read_program(bytes);
    for (const ptx::ImageContents& image : ptx::find_images(bytes)) {
        for (const ptx::StoredUnit& unit : image.units) ptx::text_of(unit);
    }
}

}  // namespace

void try_input(std::string_view bytes) {
    if (bytes.starts_with("PK")) return zluda::cli::read_zip(bytes, zluda::cli::may_hold_code, read);
    read("input", bytes);
}
