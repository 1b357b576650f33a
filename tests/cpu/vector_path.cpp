#include <catch2/catch.hpp>
#include <cstring>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>

#include "tests/conformance/driver.h"
#include "tests/cpu/patterns.h"

namespace conformance {
namespace {

using Words = std::vector<uint32_t>;

std::string kernels() {
    std::ostringstream text;
    text << std::ifstream(KERNELS).rdbuf();
    return text.str();
}

Words random_words(size_t count) {
    std::seed_seq seed{1};
    std::mt19937 random(seed);
    Words words(count);
    for (uint32_t& word : words) word = random();
    return words;
}

/// One for each class of layout.
constexpr Extent blocks[] = {{64}, {45}, {16, 6}, {16, 8}, {8, 2, 3}, {5, 7}};
constexpr uint32_t masks[] = {~0U, 0xfffffffe, 0x00ff0000, 0x9249a5c3};

/// Calls `check(shape, threads, active)` for every block and mask.
template <typename Check>
void each_launch(Check check) {
    for (const Extent& block : blocks) {
        for (const uint32_t active : masks) {
            CAPTURE(block.x, block.y, active);
            check(Shape{{3}, block}, 3 * block.count(), active);
        }
    }
}

bool is_active(uint32_t active, uint32_t thread) { return active >> thread % 32 & 1; }

}  // namespace

TEST_CASE("strided accesses touch their own elements and no others") {
    const struct {
        const char* kernel;
        int bytes, from_stride, to_stride;
    } moves[] = {{"move_1_1_1", 1, 1, 1},    {"move_2_3_2", 2, 3, 2},   {"move_4_2_3", 4, 2, 3},
                 {"move_4_back", 4, -1, -2}, {"move_4_33_7", 4, 33, 7}, {"move_8_1_2", 8, 1, 2},
                 {"move_16_1_1", 16, 1, 1},  {"move_16_2_1", 16, 2, 1}};
    const Module module(kernels());
    const Words input = random_words(13000);
    const Buffer in(input);
    for (const auto& move : moves) {
        CAPTURE(move.kernel);
        each_launch([&](const Shape& shape, uint32_t threads, uint32_t active) {
            Words expected(input.size());
            const Buffer out(expected);
            module.run(move.kernel, shape, {in.address(), out.address(), active});
            for (int i = 0; i < static_cast<int>(threads); ++i) {
                const auto offset = [&](int stride) { return ((stride < 0 ? 1000 : 0) + i * stride) * move.bytes; };
                if (!is_active(active, i)) continue;
                std::memcpy(reinterpret_cast<char*>(expected.data()) + offset(move.to_stride),
                            reinterpret_cast<const char*>(input.data()) + offset(move.from_stride), move.bytes);
            }
            CHECK((out.read<uint32_t>() == expected));
        });
    }
}

TEST_CASE("merged and guessed accesses do what a thread's own would") {
    using namespace patterns;
#define PATTERN(name, function) {"pattern_" #name, function},
    const std::pair<const char*, void (*)(const Job&)> all[] = {PATTERNS(PATTERN)};
#undef PATTERN
    const Module module(kernels());
    const Words input = random_words(13000);
    const Buffer in(input);
    for (const auto& pattern : all) {
        CAPTURE(pattern.first);
        each_launch([&](const Shape& shape, uint32_t threads, uint32_t active) {
            for (const int n : {2, 11}) {
                Words expected(input.rbegin(), input.rend());
                const Buffer out(expected);
                module.run(pattern.first, shape, {in.address(), out.address(), static_cast<uint32_t>(n), active});
                for (int i = 0; std::cmp_less(i, threads); ++i) {
                    if (is_active(active, i))
                        pattern.second({input.data(), expected.data(), i, static_cast<int>(threads), n});
                }
                CHECK((out.read<uint32_t>() == expected));
            }
        });
    }
}

TEST_CASE("values outlive barriers, whether warps leave early or use different ones", "[barriers]") {
    constexpr uint32_t turns = 5;
    const uint32_t leaving = GENERATE(0, 37);
    const Module module(kernels());
    const Buffer in(Words{turns});
    for (const char* kernel : {"ring_together", "ring_split"}) {
        for (const Extent& block : {Extent{256}, Extent{16, 6}, Extent{77}}) {
            const uint32_t staying = block.count() - leaving;
            CAPTURE(kernel, block.x, staying);
            Words a(staying), b(staying, 1);
            std::iota(a.begin(), a.end(), 0);
            for (uint32_t turn = 0, common = 1, other = 2; turn < turns;
                 ++turn, common = std::exchange(other, common + other)) {
                const Words passed = a;
                for (uint32_t t = 0; t < staying; ++t) a[t] = passed[(t + 1) % staying] + b[t] * common;
                const auto odd = std::ranges::count_if(a, [](uint32_t value) { return value & 1; });
                for (uint32_t t = 0; t < staying; ++t) b[t] = passed[t] + odd;
            }
            Words expected(block.count());
            const Buffer out(expected);
            std::ranges::transform(a, b, expected.begin(), std::bit_xor());
            module.run(kernel, {{1}, block}, {in.address(), out.address(), staying});
            CHECK(out.read<uint32_t>() == expected);
        }
    }
}

TEST_CASE("each warp keeps the count at which it left a loop across a barrier", "[barriers]") {
    const Words input = random_words(400);
    Words expected(256);
    const Module module(kernels());
    const Buffer in(input), out(expected);
    module.run("count_before_barrier", {{1}, {256}}, {in.address(), out.address()});
    for (uint32_t t = 0; t < 256; ++t) {
        while (input[t / 32 + expected[t]++] % 4) {
        }
    }
    CHECK(out.read<uint32_t>() == expected);
}

TEST_CASE("warps that leave a variable unset do not change it for those that set it", "[barriers]") {
    const Words input = random_words(256);
    Words expected(256);
    const Module module(kernels());
    const Buffer in(input), out(expected);
    module.run("set_by_some", {{1}, {256}}, {in.address(), out.address(), 7});
    for (uint32_t t = 0; t < 256; ++t) expected[t] = t < 32 ? input[t] + 1000 / 7 + 1 : input[t] / 7;
    CHECK(out.read<uint32_t>() == expected);
}

TEST_CASE("a turn that skips its barrier passes on its own value", "[barriers]") {
    constexpr uint32_t turns = 5;
    Words expected = random_words(256);
    const Module module(kernels());
    const Buffer in(expected), out(expected);
    module.run("skip_barrier", {{1}, {256}}, {in.address(), out.address(), turns});
    for (uint32_t& value : expected) {
        for (uint32_t turn = 1; turn <= turns; ++turn) {
            for (uint32_t bits = turn; bits != 0; bits /= 2) value = value * 3 + 1;
            if (turn % 2 == 0) value += 5;
        }
    }
    CHECK(out.read<uint32_t>() == expected);
}

TEST_CASE("a warp may be a barrier behind its neighbour", "[barriers]") {
    constexpr uint32_t turns = 4;
    Words expected(128);
    const Module module(kernels());
    const Buffer out(expected);
    module.run("staggered_warps", {{1}, {128}}, {out.address(), turns});
    for (const uint32_t first : {0, 64}) {
        for (uint32_t t = first; t < first + 32; ++t) {
            uint32_t &even = expected[t] = t, &odd = expected[t + 32] = t + 32;
            for (uint32_t turn = 0; turn < turns; ++turn) odd += even += turn ? odd : 0;
        }
    }
    CHECK(out.read<uint32_t>() == expected);
}

TEST_CASE("each warp keeps its own ticket across a barrier") {
    const Module module(kernels());
    const Buffer out(Words(4));
    module.run("warp_tickets", {{1}, {128}}, {out.address()});
    CHECK(out.read<uint32_t>() == Words(4, 32));
}

TEST_CASE("a vote waits for members that wait for other lanes") {
    const Module module(kernels());
    const Buffer flags(Words(64)), out(Words(64));
    module.run("wait_between_votes", {{1}, {64}}, {flags.address(), out.address()});
    Words expected(64);
    for (uint32_t t = 0; t < 64; ++t) {
        for (uint32_t other = t / 16 * 16; other < t / 16 * 16 + 16; ++other)
            expected[t] += (other % 3 == 0 ? 3U : other % 3 == 1) << other % 32;
    }
    CHECK(out.read<uint32_t>() == expected);
}

TEST_CASE("a vote waits for members that are a turn behind") {
    const Module module(kernels());
    const Buffer lock(Words(1)), out(Words(32));
    module.run("vote_between_locks", {{1}, {32}}, {lock.address(), out.address(), ~0U, 3});
    CHECK(out.read<uint32_t>() == Words(32, (0x49249249U * 3 + 0x92492492U) * 3 + 0x24924924U));
}

TEST_CASE("an address may come from a loop with several exits") {
    const Words input = random_words(1000);
    Words expected(3 * 64);
    const Module module(kernels());
    const Buffer in(input), out(expected);
    module.run("factor_from_loop", {{3}, {64}}, {in.address(), out.address()});
    for (uint32_t i = 0; i < expected.size(); ++i) {
        for (uint32_t turn = 0, t = i % 64; input[turn + t] % 16 && input[turn + t + 1] % 16; ++turn) {
            expected[i] = i / 64 * (input[turn] % 64) + t;
            if (input[2 * turn + t] % 4 != 1) continue;
            expected[i] = input[expected[i]];
            break;
        }
    }
    CHECK(out.read<uint32_t>() == expected);
}

TEST_CASE("indices may turn out consecutive, equal or scattered") {
    const Module module(kernels());
    const Words input = random_words(400);
    const Buffer in(input);
    each_launch([&](const Shape& shape, uint32_t threads, uint32_t active) {
        for (const uint32_t divisor : {1, 3, 64}) {
            Words expected(threads);
            const Buffer out(expected);
            module.run("look_up", shape, {in.address(), out.address(), divisor, active});
            for (uint32_t i = 0; i < threads; ++i)
                expected[(i + divisor) % threads] = is_active(active, i) ? input[i / divisor] : 0;
            CHECK(out.read<uint32_t>() == expected);
        }
    });
}

TEST_CASE("division is exact over the whole range") {
    Words input = random_words(8192), expected;
    for (size_t i = 0; i < input.size(); i += 2) {
        const uint32_t b = input[i + 1] = input[i + 1] >> i / 2 % 31 | 2;
        const uint32_t a = input[i] = i % 6 ? input[i] : input[i] / b * b - i / 6 % 2;
        const auto x = static_cast<int64_t>(static_cast<int32_t>(a)), y = static_cast<int64_t>(static_cast<int32_t>(b));
        expected.push_back(x / y * 7 + x % y * 5 + a / b * 3 + a % b);
    }
    const Module module(kernels());
    const Buffer in(input), out(Words(expected.size()));
    module.run("divide", {{32}, {128}}, {in.address(), out.address()});
    CHECK((out.read<uint32_t>() == expected));
}

TEST_CASE("a warp's additions to one counter give each thread its own range") {
    const Module module(kernels());
    each_launch([&](const Shape& shape, uint32_t threads, uint32_t active) {
        const Buffer counter(Words(1)), out(Words(3 * threads));
        module.run("take_tickets", shape, {counter.address(), out.address(), active});
        const Words holders = out.read<uint32_t>();
        std::vector<bool> seen(threads), expected(threads);
        uint32_t ticket = 0;
        for (; ticket < holders.size() && holders[ticket]; ticket += (holders[ticket] - 1) % 3 + 1)
            seen.at(holders[ticket] - 1) = true;
        for (uint32_t i = 0; i < threads; ++i) expected[i] = is_active(active, i);
        CHECK(seen == expected);
        CHECK(counter.read<uint32_t>()[0] == ticket);
    });
}

TEST_CASE("a warp's additions to one float are all made") {
    const Module module(kernels());
    each_launch([&](const Shape& shape, uint32_t threads, uint32_t active) {
        const Buffer sum(std::vector<float>{1});
        module.run("add_reals", shape, {sum.address(), active});
        float expected = 1;
        for (uint32_t i = 0; i < threads; ++i) expected += is_active(active, i) ? static_cast<float>(i) / 4 : 0;
        CHECK(sum.read<float>()[0] == expected);
    });
}

TEST_CASE("interleaved local arrays stay each thread's own") {
    constexpr uint32_t count = 13;
    const Module module(kernels());
    const Words input = random_words(400);
    const Buffer in(input);
    for (const Extent& block : blocks) {
        Words expected(3 * block.count());
        const Buffer out(expected);
        module.run("local_array", {{3}, block}, {in.address(), out.address(), count});
        for (uint32_t i = 0; i < expected.size(); ++i) {
            uint32_t words[count];
            for (uint32_t k = 0; k < count; ++k) words[k] = input[i] + k;
            for (uint32_t k = 0; k < count; ++k) words[(input[i] + k) % count] += words[k];
            expected[i] = words[input[i] % count];
        }
        CHECK(out.read<uint32_t>() == expected);
    }
}

TEST_CASE("blocks that wait for later ones get threads for them") {
    const Module module(kernels());
    const Buffer started(Words(1)), out(Words(9 * 64));
    module.run("wait_for_all_blocks", {{9}, {64}}, {started.address(), out.address()});
    CHECK(out.read<uint32_t>() == Words(9 * 64, 9));
}

TEST_CASE("recursion gets a stack, and is stopped at its end") {
    const Module module(kernels());
    const Buffer out(Words(32));
    module.run("recurse", {{1}, {32}}, {out.address(), 500});
    CHECK(out.read<uint32_t>() == Words(32, 501 + 250));
    CHECK(module.run_to_fault("recurse", {{1}, {32}}, {out.address(), 100'000'000}) ==
          "CUDA_ERROR_HARDWARE_STACK_ERROR");
}

TEST_CASE("an access far outside any allocation is an error, not a crash") {
    CHECK(Module(kernels()).run_to_fault("overrun", {{1}, {32}}, {0, 16}) == "CUDA_ERROR_ILLEGAL_ADDRESS");
}

TEST_CASE("barriers that cannot complete are an error, not a hang") {
    CHECK(Module(kernels()).run_to_fault("mismatched_barriers", {{1}, {64}}, {}) == "CUDA_ERROR_LAUNCH_FAILED");
}

}  // namespace conformance
