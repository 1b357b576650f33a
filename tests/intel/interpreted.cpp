// The interpreter's own rules. Its results are checked by the random kernels, some of which Intel's runtime runs too.
#include <catch2/catch.hpp>

#include "support/os/file.h"
#include "tests/intel/interpreter/launch.h"

namespace {

std::vector<uint32_t> interpret(const char* kernel, uint32_t threads) {
    constexpr size_t local_words = 32, global_words = 64;
    const spirv::Module module(zluda::os::read_file(INTERPRETED_MODULE));
    std::vector<uint32_t> output(global_words);
    const auto address = reinterpret_cast<uint64_t>(output.data());
    const std::string structure(reinterpret_cast<const char*>(&address), sizeof address);
    const std::vector<spirv::Argument> arguments{{structure.size(), structure}, {4 * local_words}};
    const auto is_global = [&](uint64_t start, size_t) { return start - address < 4 * global_words; };
    spirv::run({module, *module.kernel(kernel), arguments, {1, 1, 1}, threads, is_global});
    return output;
}

}  // namespace

TEST_CASE("interpreted lanes that leave a loop wait for the others") {
    const std::vector<uint32_t> lanes = interpret("loop", 32);
    for (uint32_t lane = 0; lane < 32; ++lane) CHECK(lanes[lane] == (~0U << lane) + ~0U);
}

TEST_CASE("an undefined result is noise in the interpreter") {
    const std::vector<uint32_t> shifted = interpret("undefined", 64);
    for (uint32_t count = 0; count < 64; ++count) CHECK((shifted[count] == 0) == (count < 32));
}

TEST_CASE("the interpreter stops at what a GPU need not survive") {
    CHECK_NOTHROW(interpret("barrier", 32));
    CHECK_THROWS_WITH(interpret("barrier", 64), Catch::Contains("only part of a group"));
    CHECK_NOTHROW(interpret("local", 32));
    CHECK_THROWS_WITH(interpret("local", 64), Catch::Contains("leaves its storage class"));
    CHECK_THROWS_WITH(interpret("undefined", 96), Catch::Contains("leaves its storage class"));
    CHECK_THROWS_WITH(interpret("irreducible", 32), Catch::Contains("another entry"));
}
