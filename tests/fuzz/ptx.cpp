// The index, the parser and the checker.
#include <cstdlib>

#include "ptx/program.h"
#include "tests/fuzz/fuzzer.h"

void try_input(std::string_view bytes) {
    const auto units = [&] { return std::vector<zluda::ptx::Unit>{{"input", [=] { return std::string(bytes); }}}; };
    const zluda::ptx::Program program(units()), restored(units(), program.saved_index());
    for (size_t kernel = 0; kernel < program.kernels().size(); ++kernel) {
        if (program.source_of(kernel) != restored.source_of(kernel)) std::abort();
    }
    program.check();
}
