// Registers the cases with Catch2. ZLUDA_CONFORMANCE_KERNELS and ZLUDA_CONFORMANCE_SEED choose the random kernels.

#include <catch2/catch.hpp>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include <fstream>
#include <iostream>
#include <set>

#include "support/os/file.h"
#include "support/os/program.h"
#include "tests/conformance/case.h"

namespace conformance {
namespace {

uint64_t setting(const char* name, uint64_t fallback, uint64_t limit) {
    const char* text = std::getenv(name);
    if (!text || !*text) return fallback;
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text, text + std::strlen(text), value);
    if (error != std::errc() || *end || value > limit) {
        std::cerr << format("{} must be a number from 0 to {}, not '{}'\n", name, limit, zluda::printable(text));
        std::exit(2);
    }
    return value;
}

const std::vector<Case>& all_cases() {
    static const std::vector<Case> cases = [] {
        const std::ios_base::Init streams;
        const uint64_t seed = setting("ZLUDA_CONFORMANCE_SEED", 1, UINT32_MAX);
        const uint64_t kernels = setting("ZLUDA_CONFORMANCE_KERNELS", 40, 1'000'000);
        std::vector<Case> all;
        for (const auto& part : {instruction_cases(), matrix_cases(), texture_cases(), texture_format_cases(),
                                 image_query_cases(), surface_cases(), dialect_cases(), museum_cases(), large_cases(),
                                 random_cases(seed, kernels), message_cases()}) {
            all.insert(all.end(), part.begin(), part.end());
        }
        return all;
    }();
    return cases;
}

class Invoker : public Catch::ITestInvoker {
public:
    explicit Invoker(const Case& test) : case_(test) {}

    void invoke() const override {
        const Problems problems = case_.check(Module(case_.ptx()));
        for (const std::string& problem : problems) UNSCOPED_INFO(problem);
        CHECK(problems.empty());
    }

private:
    const Case& case_;
};

[[maybe_unused]] const bool registered = [] {
    for (const Case& test : all_cases()) {
        const Catch::AutoReg registration(new Invoker(test), CATCH_INTERNAL_LINEINFO, "", {test.name, test.tags});
    }
    return true;
}();

bool ptxas_accepts(const char* ptxas, const std::string& ptx) {
    const zluda::os::TemporaryFolder folder;
    const std::string path = folder.path() + "/kernel.ptx";
    zluda::os::write_file(path, ptx);
    constexpr int oldest_architecture = 75;
    const int target = std::stoi(ptx.substr(ptx.find(".target sm_") + 11, 3));
    const std::string architecture = format("-arch=sm_{}", std::max(target, oldest_architecture));
    return zluda::os::run_and_read({ptxas, architecture, "-O0", "-w", "-o", path + ".o", path},
                                   [](std::string_view text) { std::cerr << text; }) == 0;
}

}  // namespace

Problems differences(const std::vector<uint32_t>& got, const std::vector<uint32_t>& expected) {
    Problems problems;
    size_t wrong = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
        if (got.at(i) != expected[i] && ++wrong <= 4) {
            problems.push_back(format("word {}: got {:#x}, expected {:#x}", i, got[i], expected[i]));
        }
    }
    if (wrong) problems.push_back(format("{} of {} words are wrong", wrong, expected.size()));
    return problems;
}

TEST_CASE("ptxas accepts every kernel", "[.][ptxas]") {
    const char* ptxas = std::getenv("ZLUDA_CONFORMANCE_PTXAS");
    std::set<std::string> seen;
    for (const Case& test : all_cases()) {
        const std::string ptx = test.ptx();
        INFO(test.name);
        if (seen.insert(ptx).second) CHECK(ptxas_accepts(ptxas ? ptxas : "ptxas", ptx));
    }
}

TEST_CASE("write every kernel into the current folder", "[.][write]") {
    for (const Case& test : all_cases()) {
        std::string name = test.name;
        std::ranges::replace_if(name, [](unsigned char letter) { return !std::isalnum(letter); }, '_');
        std::ofstream file(name + ".ptx");
        CHECK((file << test.ptx() << std::flush).good());
    }
}

}  // namespace conformance
