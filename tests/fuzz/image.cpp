// Fat binaries, cubins and the results of links.
#include "tests/fuzz/fuzzer.h"
#include "zluda/common/link_result.h"

void try_input(std::string_view bytes) {
    for (const auto& unit : zluda::contents_of(bytes).units) zluda::ptx::text_of(unit);
}
