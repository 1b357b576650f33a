// The interpreter, on code that clang compiled from HIP.
#include <catch2/catch.hpp>
#include <cstring>
#include <fstream>
#include <numeric>
#include <random>

#include "tests/amd/interpreter/dispatch.h"
#include "tests/amd/reference_kernels.h"

namespace {

using namespace amdgpu;
using Words = std::vector<uint64_t>;

constexpr uint32_t threads = 1024;

std::string image_for(const std::string& processor) {
    std::ifstream file(format("{}/{}.co", REFERENCE_FOLDER, processor), std::ios::binary);
    return {std::istreambuf_iterator(file), {}};
}

struct Bench {
    Processor processor{GENERATE(as<std::string>(), "gfx1030", "gfx1100", "gfx1201", "gfx942")};
    Memory memory;
    CodeObject object{image_for(processor.name).data(), processor, memory};
    Words in = Words(2 * threads);
    Counts counts{};

    Bench() {
        // Random words, and some with the exponents at the ends of the range of f32 or f64.
        std::mt19937_64 random(std::hash<std::string>()(processor.name));
        constexpr uint64_t masks[] = {~0ULL, ~0ULL, ~0ULL, 0x801fffff80ffffff, 0xfff00000ff800000, 0xffff};
        for (uint64_t& word : in) word = (random() & masks[random() % 6]) | (random() % 8 ? 0 : 0x7fd000007e800000);
    }

    Words run(const std::string& name, uint32_t block = 256) {
        const auto kernel = std::ranges::find(object.kernels(), name, &Kernel::name);
        REQUIRE(kernel != object.kernels().end());
        Words out(threads);
        const Region output = memory.allocate(8 * out.size(), Region::Kind::device);
        const Region input = memory.allocate(8 * in.size(), Region::Kind::device);
        std::memcpy(output.contents, out.data(), output.bytes);
        std::memcpy(input.contents, in.data(), input.bytes);
        Dispatch dispatch{
            &*kernel, {threads / block, 1, 1}, {block, 1, 1}, 0, 4096, std::vector<std::byte>(kernel->argument_bytes)};
        const std::array addresses{output.address, input.address};
        std::memcpy(dispatch.arguments.data(), addresses.data(), sizeof addresses);
        counts = amdgpu::run(dispatch, processor, memory);
        std::memcpy(out.data(), output.contents, output.bytes);
        return out;
    }

    void check(const std::string& name, uint32_t block, const std::function<uint64_t(uint32_t)>& expected) {
        const Words out = run(name, block);
        uint32_t i = 0;
        while (i + 1 < threads && out[i] == expected(i)) ++i;
        INFO(format("{} on {}, thread {}, operands {:#x} {:#x}", name, processor.name, i, in[2 * i], in[2 * i + 1]));
        CHECK(out[i] == expected(i));
    }
};

}  // namespace

TEST_CASE("arithmetic, loops and calls give what they give on the host") {
    Bench bench;
    const auto check = [&](const std::string& name, reference::u64 (*function)(reference::u64, reference::u64)) {
        const auto expected = [&](uint32_t i) { return function(bench.in[2 * i], bench.in[2 * i + 1]); };
        bench.check("vector_" + name, 256, expected);
        bench.check("scalar_" + name, 1, expected);
    };
#define X(name, result) check(#name, reference::name);
    REFERENCE_FUNCTIONS(X)
#undef X
}

TEST_CASE("waves share LDS, barriers and atomics") {
    Bench bench;
    CHECK(bench.run("block_sums")[0] == std::accumulate(&bench.in[0], &bench.in[threads], uint64_t{0}));
}

TEST_CASE("lanes exchange values") {
    Bench bench;
    bench.check("neighbours", 256,
                [&](uint32_t i) { return bench.in[i ^ 15] << 32 | (bench.in[i ^ 21] & 0xffffffff); });
}

TEST_CASE("each lane of a flat access finds its own address space") {
    Bench bench;
    constexpr uint64_t others[] = {7, 5, 12};
    bench.check("mixed_spaces", 256, [&](uint32_t i) { return bench.in[i] + others[i % 256 % 3]; });
    CHECK(bench.counts[static_cast<size_t>(Category::flat)] >= threads / bench.processor.wave_size());
}

TEST_CASE("the interpreter stops at what it must not let pass") {
    using Catch::Contains;
    Bench bench;
    CHECK_THROWS_WITH(bench.run("overrun"), Contains("out of bounds"));
    CHECK_THROWS_WITH(bench.run("overrun_lds"), Contains("out of bounds of 32 bytes of LDS"));
    CHECK_THROWS_WITH(bench.run("missing_wait"), Contains("before its wait counter"));
    CHECK_THROWS_WITH(bench.run("unknown_opcode"), Contains("unknown opcode in 's_icache_inv"));
    CHECK_THROWS_WITH(CodeObject(image_for(bench.processor.name).data(), {"gfx1010"}, bench.memory),
                      Contains("made for"));
}
