// Kernels so large that a driver may compile them in another way.
#include <array>

#include "tests/conformance/case.h"

namespace conformance {
namespace {

constexpr unsigned functions = 32, rounds = 250, slots = 128, threads = 64;
constexpr uint32_t scales[] = {3, 5};

uint32_t key_of(unsigned function, unsigned round) { return (function * rounds + round) * 2654435761U | 1; }

/// Each keeps an aligned array on its stack across the call of the next, and uses a variable of the module.
std::string function_text(unsigned number) {
    std::string text = format(
        ".func (.reg .b32 x) step{}(.reg .b32 given) {{\n.reg .b32 r, slot; .reg .b64 at;\n.local .align 256 .b32 "
        "kept[{}];\n"
        "ld.global.u32 r, [scale{}]; mad.lo.u32 x, given, r, {};\n",
        number, slots, number % 2, number);
    text += format("and.b32 slot, x, {}; mov.u64 at, kept; mad.wide.u32 at, slot, 4, at; st.local.u32 [at], x;\n",
                   slots - 1);
    for (unsigned round = 0; round < rounds; ++round)
        text += format("shr.u32 r, x, 13; xor.b32 x, x, r; mad.lo.u32 x, x, {}, given;\n", key_of(number, round));
    if (number % 8 != 0) text += format("call (x), step{}, (x);\n", number - 1);
    // A zero that no compiler knows, or the array would be optimised away.
    text += "ld.global.u32 r, [scale0]; shr.u32 r, r, 8; mad.wide.u32 at, r, 4, at;\n";
    return text + "ld.local.u32 r, [at]; add.u32 x, x, r;\nret;\n}\n";
}

uint32_t step(unsigned number, uint32_t given) {
    const uint32_t kept = given * scales[number % 2] + number;
    uint32_t x = kept;
    for (unsigned round = 0; round < rounds; ++round) x = (x ^ x >> 13) * key_of(number, round) + given;
    return (number % 8 != 0 ? step(number - 1, x) : x) + kept;
}

constexpr std::array<unsigned, 4> calls[] = {{7, 15, 23, 31}, {30, 23, 15, 7}};

std::string module_text() {
    std::string text = format(".version 8.8\n.target sm_80\n.address_size 64\n.global .u32 scale0 = {}, scale1 = {};\n",
                              scales[0], scales[1]);
    for (unsigned number = 0; number < functions; ++number) text += function_text(number);
    for (unsigned kernel = 0; kernel < std::size(calls); ++kernel) {
        text += format(
            ".visible .entry large{}(.param .u64 out) {{\n.reg .b32 x; .reg .b64 at;\nld.param.u64 at, [out];\n"
            "mov.u32 x, %tid.x; mad.wide.u32 at, x, 4, at;\n",
            kernel);
        for (const unsigned number : calls[kernel]) text += format("call (x), step{}, (x);\n", number);
        text += "st.u32 [at], x;\nret;\n}\n";
    }
    return text;
}

Problems check(const Module& module) {
    for (unsigned kernel = 0; kernel < std::size(calls); ++kernel) {
        std::vector<uint32_t> expected(threads);
        const Buffer out(expected);
        module.run(format("large{}", kernel), {{1}, {threads}}, {out.address()});
        for (uint32_t thread = 0; thread < threads; ++thread) {
            expected[thread] = thread;
            for (const unsigned number : calls[kernel]) expected[thread] = step(number, expected[thread]);
        }
        if (Problems problems = differences(out.read<uint32_t>(), expected); !problems.empty()) return problems;
    }
    return {};
}

constexpr unsigned long_rounds = 3000;

std::string long_block_text() {
    std::string text =
        ".version 8.8\n.target sm_80\n.address_size 64\n.visible .entry long_block(.param .u64 out) {\n"
        ".reg .b32 x, r, given; .reg .b64 at;\nld.param.u64 at, [out];\n"
        "mov.u32 given, %tid.x; mad.wide.u32 at, given, 4, at; mov.u32 x, 1;\n";
    for (unsigned round = 0; round < long_rounds; ++round)
        text += format("shr.u32 r, x, 13; xor.b32 x, x, r; mad.lo.u32 x, x, {}, given;\n", key_of(0, round));
    return text + "st.u32 [at], x;\nret;\n}\n";
}

Problems check_long_block(const Module& module) {
    std::vector<uint32_t> expected(threads, 1);
    const Buffer out(expected);
    module.run("long_block", {{1}, {threads}}, {out.address()});
    for (uint32_t thread = 0; uint32_t& x : expected) {
        for (unsigned round = 0; round < long_rounds; ++round) x = (x ^ x >> 13) * key_of(0, round) + thread;
        ++thread;
    }
    return differences(out.read<uint32_t>(), expected);
}

}  // namespace

std::vector<Case> large_cases() {
    return {{"kernels that share large functions", "[large][quick]", module_text, check},
            {"a kernel of one long block", "[large]", long_block_text, check_long_block}};
}

}  // namespace conformance
