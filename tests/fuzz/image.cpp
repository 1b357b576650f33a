// Fat binaries, cubins and the results of links.
#include "tests/fuzz/fuzzer.h"
#include "zluda/common/link_result.h"

namespace {

void read(std::string_view image) {
    for (const auto& unit : zluda::contents_of(image).units) zluda::ptx::text_of(unit);
}

}  // namespace

void try_input(std::string_view bytes) {
    // A link result's checksum would stop nearly every input, so its body first gets a header that matches.
    constexpr size_t header_bytes = 40;
    if (bytes.starts_with("\x7fZLUDALK") && bytes.size() > header_bytes)
        read(zluda::link_result_of(std::string(bytes.substr(header_bytes))));
    read(bytes);
}
