// What the kernels of museum.cu must give.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "tests/conformance/case.h"

namespace conformance {
namespace {

using Words = std::vector<uint32_t>;

/// One word of the output, seen as the thread of the same number.
struct Place {
    const Words& in;
    const Shape& shape;
    uint32_t id;

    uint32_t threads() const { return shape.block.count(); }
    uint32_t all_threads() const { return threads() * shape.grid.count(); }
    uint32_t thread() const { return id % threads(); }
    uint32_t block() const { return id / threads(); }
    uint32_t lane() const { return thread() % 32; }
    uint32_t mine() const { return in[id]; }
    uint32_t of_thread(uint32_t other) const { return in[id - thread() + other]; }
    uint32_t of_lane(uint32_t other) const { return in[id - lane() + other]; }
    uint32_t sum(
        uint32_t first, uint32_t count, uint32_t (*term)(uint32_t) = [](uint32_t word) { return word; }) const {
        return std::transform_reduce(&in[first], &in[first + count], 0U, std::plus(), term);
    }
};
using At = const Place&;

struct Exhibit {
    const char* kernel;
    std::vector<Shape> shapes;
    uint32_t (*expected)(At);
};

uint32_t tree(uint32_t depth, uint32_t& parent) {
    if (depth < 2) return ++parent;
    uint32_t mine = depth;
    const uint32_t left = tree(depth - 1, mine), right = tree(depth - 2, parent);
    return left * 3 + right + mine;
}

uint32_t descend(uint32_t thread, uint32_t threads, uint32_t depth) {
    if (depth == 0) return thread;
    return descend((thread + depth) % threads, threads, depth - 1) * 3 + descend(thread, threads, depth - 1);
}

uint32_t nested_breaks(At at) {
    uint32_t value = at.mine();
    for (uint32_t i = 0; i < 6; ++i) {
        for (uint32_t j = 0; j < value % 5; ++j) {
            value = value * 5 + j;
            if (value % 7 == 0) return value;
            if (value % 3 == 0) break;
            if (value % 11 == 0) return 0;
        }
        if (!(value & 4)) value ^= i;
    }
    return value;
}

uint32_t last_writes_through_switch(At at) {
    const auto case_of = [&](uint32_t thread) { return (thread + at.in[0] % 7) % 7; };
    if (case_of(at.thread()) != 1 && case_of(at.thread()) != 5) return 0;
    uint32_t count = 0, highest = 0;
    for (uint32_t thread = 0; thread < at.threads(); ++thread) {
        count += case_of(thread) % 4 == 0;
        if (case_of(thread) == 3 || case_of(thread) == 6) highest = thread;
    }
    return (case_of(at.thread()) == 1 ? at.in[at.id] : 0) + count + at.in[1] + (highest << 8);
}

uint32_t one_last_write(At at) { return at.thread() == at.in[0] % 32 ? 0 : at.in[1]; }

uint32_t rounds_of_leaving(At at) {
    uint32_t sum = 0;
    for (uint32_t round = 0; round < 3 + at.in[0] % 2; ++round) {
        if (at.thread() == round * 9) return 0;
        sum = sum * 3 + at.in[round];
    }
    return sum;
}

uint32_t last_writes_from_many_exits(At at) {
    if (at.thread() < 100) return 0;
    const uint32_t other = at.thread() - 100;
    uint32_t value = at.of_thread(other) + 2 * other + at.in[0] % 2 + 1;
    for (uint32_t step = 0; step < 16; ++step) value = value * value + step;
    return value;
}

std::vector<Exhibit> exit_exhibits() {
    const std::vector<Shape> even = {{{3}, {128}}}, uneven = {{{3}, {128}}, {{2}, {7, 5, 3}}};
    return {
        {"last_write_before_barrier", uneven, one_last_write},
        {"last_write_after_wait", uneven, one_last_write},
        {"last_write_before_counted_barrier", even, one_last_write},
        {"last_writes_in_barrier_loop", uneven, rounds_of_leaving},
        {"last_writes_after_search", uneven, rounds_of_leaving},
        {"last_writes_by_retries", uneven, rounds_of_leaving},
        {"last_writes_after_sleep", uneven, rounds_of_leaving},
        {"last_writes_from_many_exits", even, last_writes_from_many_exits},
        {"last_write_in_shared_tail", even,
         [](At at) { return at.in[at.id / 8 * 8 + at.in[0] % 8] + (at.id % 8 != at.in[0] % 8); }},
        {"last_writes_through_switch", uneven, last_writes_through_switch},
        {"last_write_after_shuffle", uneven,
         [](At at) { return at.thread() < 8 ? 0 : at.of_thread(at.thread() % 8 ^ 1); }},
        {"shuffle_after_loop_with_idle_barrier", even, [](At at) { return at.sum(0, (at.thread() ^ 1) % 4 + 1); }},
        {"barrier_with_and_without_count", even,
         [](At at) { return at.thread() < 70 ? at.of_thread(127 - at.thread()) : 0; }},
        {"barrier_with_number_in_register", even, [](At at) { return at.of_thread(127 - at.thread()); }},
        {"last_writes_of_a_team", even,
         [](At at) { return at.thread() / 32 % 2 ? (2 + at.in[0] % 2) * at.of_thread((at.thread() - 32) ^ 64) : 0; }},
        {"last_write_after_arrival", even, [](At at) { return at.thread() < 32 ? 0 : at.of_thread(at.lane() ^ 1); }},
        {"counted_barrier_after_exit", even,
         [](At at) { return at.thread() < 70 ? at.of_thread(69 - at.thread()) : 0; }},
    };
}

std::vector<Exhibit> barrier_exhibits() {
    const std::vector<Shape> even = {{{3}, {128}}}, uneven = {{{3}, {128}}, {{2}, {7, 5, 3}}};
    return {
        {"exit_before_barrier", uneven,
         [](At at) {
             const auto stays = [&](uint32_t thread) { return at.of_thread(thread) % 3 != 0 && thread / 32 != 1; };
             const uint32_t other = at.threads() - 1 - at.thread();
             return stays(at.thread()) ? (stays(other) ? at.of_thread(other) : 0) + 1 : 0;
         }},
        {"exit_in_barrier_loop", even,
         [](At at) {
             uint32_t sum = 0;
             if (at.thread() >= at.threads() / 2) return sum;
             for (uint32_t i = at.thread(); i < at.threads(); i += std::bit_ceil(at.thread() + 1))
                 sum += at.of_thread(i);
             return sum;
         }},
        {"count_after_exit", uneven,
         [](At at) {
             return at.thread() < 70 ? at.sum(at.id - at.thread(), 70, [](uint32_t word) { return word & 1; }) : 0;
         }},
        {"barrier_and_exit_in_call", uneven,
         [](At at) {
             const uint32_t other = at.of_thread(at.threads() - 1 - at.thread());
             return at.mine() % 5 ? (other % 5 ? other : 0) + 1 : 0;
         }},
        {"barrier_in_both_branches", even,
         [](At at) { return at.mine() & 1 ? at.of_thread(at.thread() ^ 33) + 1 : at.of_thread(at.thread() ^ 1) * 3; }},
        {"producer_and_consumer", even,
         [](At at) {
             uint32_t sum = 0;
             for (uint32_t round = 0; round < 5; ++round) sum = sum * 3 + at.in[round * 32 + 31 - at.lane()];
             return at.thread() >= 32 && at.thread() < 96 ? sum : 0;
         }},
        {"private_array_across_barrier", uneven,
         [](At at) {
             uint32_t value = at.mine() + at.mine() % 16;
             for (uint32_t round = 0; round < 3; ++round) value *= at.in[at.id + round] % 16 == at.mine() % 16 ? 3 : 1;
             return value;
         }},
        {"barrier_in_recursion", uneven, [](At at) { return descend(at.thread(), at.threads(), 2 + at.in[0] % 2); }},
        {"large_shared",
         {{{2}, {256}, 4096},
          {{2}, {256}, 65536 - 256},
          {{5}, {256}, 98304},
          {{30}, {32}, 66000},
          {{3, 2, 5}, {32}, 66000},
          {{2}, {1024}, 162 * 1024}},
         [](At at) {
             const uint32_t first = at.shape.shared_bytes / 4 - at.threads();
             return (first + at.thread() + at.mine() % first) * 7 + 2 * at.block() + 2 + at.thread() % 64;
         }},
    };
}

std::vector<Exhibit> warp_exhibits() {
    const std::vector<Shape> even = {{{3}, {128}}, {{2}, {8, 4, 3}}};
    return {
        {"partial_warp",
         {{{2}, {1}}, {{2}, {33}}, {{2}, {7, 5, 3}}},
         [](At at) {
             const uint32_t count = std::min(32U, at.threads() - (at.thread() - at.lane()));
             return (~0U >> (32 - count)) + at.of_lane(count - 1);
         }},
        {"shuffle_in_branches", even,
         [](At at) {
             return at.lane() < 8 ? at.of_lane(at.lane() ^ 7) + 1 : at.lane() & 1 ? at.of_lane(31) * 3 : at.mine();
         }},
        {"shuffle_across_branches", even,
         [](At at) { return at.mine() & 1 ? at.of_lane(at.lane() ^ 1) + 1 : at.of_lane(at.lane() ^ 2) * 3; }},
        {"warp_sync_across_branches", even,
         [](At at) { return at.lane() < 16 ? at.in[at.id + 16] + 1 : at.in[at.id - 16] * 3; }},
        {"reconvergence_after_loop", even,
         [](At at) {
             uint32_t value = at.of_lane(at.lane() ^ 1);
             while (value % 7 != 0) value = value / 2 + at.in[value % 64] % 2 * (value > 9);
             return value;
         }},
        {"loops_with_one_header", even,
         [](At at) {
             // Three exchanges leave each lane with its neighbour's value.
             uint32_t value = at.of_lane(at.lane() ^ 1);
             for (int round = 0; round < 3; ++round) {
                 do value = value * 5 + 1;
                 while (value % 4);
                 value /= 4;
             }
             return value;
         }},
        {"ballot_after_exit", even,
         [](At at) {
             uint32_t lanes = 0;
             for (uint32_t lane = 0; lane < 32; ++lane) lanes |= uint32_t{at.of_lane(lane) % 4 != 0} << lane;
             return at.mine() % 4 ? lanes : 0;
         }},
        {"aggregated_atomic", even,
         [](At at) {
             const uint32_t count = at.sum(0, at.all_threads(), [](uint32_t word) { return uint32_t{word % 3 != 0}; });
             return at.id == 0 ? count : at.id <= count;
         }},
    };
}

uint32_t waits_between_barriers(At at) {
    using Four = std::array<uint32_t, 4>;
    const auto hand_down = [](Four values, uint32_t added) {
        for (uint32_t& value : values) value += added;
        for (uint32_t index = 3; index-- > 0;) values[index] = values[index] * 3 + values[index + 1];
        return values;
    };
    const uint32_t own = at.id % 4, *given = &at.in[at.id - own];
    const Four first = hand_down({given[0], given[1], given[2], given[3]}, 0);
    if (given[0] % 3 == 0) return first[own];
    if (at.block() % 2) return hand_down(first, 1)[own] ^ first[own];
    uint32_t staying = 0;
    for (uint32_t thread = 0; thread < at.threads(); ++thread) staying += at.of_thread(thread & ~3) % 3 != 0;
    const Four second = hand_down(first, staying);
    return first[own] + hand_down(second, 0)[own] - second[own];
}

std::vector<Exhibit> waiting_exhibits() {
    const std::vector<Shape> shapes = {{{3}, {70}}};
    return {
        {"spin_lock", shapes, [](At at) { return at.id == 1 ? at.sum(0, at.all_threads()) : 0; }},
        {"lock_in_recursion", shapes,
         [](At at) {
             return at.id == 1 ? at.sum(0, at.all_threads(),
                                        [](uint32_t word) { return word % 3 == 0   ? 1U
                                                                   : word % 3 == 1 ? 4U
                                                                                   : 13U; })
                               : 0;
         }},
        {"shared_ticket_lock", shapes, [](At at) { return at.sum(at.id - at.thread(), at.threads()); }},
        {"waits_between_barriers", {{{3}, {72}}, {{2}, {128}}}, waits_between_barriers},
        {"wait_for_thread_that_left", shapes, [](At at) { return at.thread() == at.in[0] % 32 ? 0 : at.in[1] | 1; }},
        {"relay_against_lane_order", shapes,
         [](At at) {
             uint32_t total = 0;
             for (uint32_t thread = at.threads(); thread-- > at.thread();) total = total * 3 + at.of_thread(thread);
             return total;
         }},
        {"compare_and_swap_loop", shapes,
         [](At at) {
             uint32_t product = 1;
             for (uint32_t i = 0; i < at.all_threads(); ++i)
                 product *= i % at.threads() % 3 == at.id ? at.in[i] | 1 : 1;
             return product - 1;
         }},
        {"contended_atomics", shapes,
         [](At at) -> uint32_t {
             const auto first = at.in.begin(), last = first + at.all_threads();
             if (at.id == 8) return *std::max_element(first, last);
             if (at.id == 9) return std::bit_cast<uint32_t>(static_cast<float>(at.all_threads()));
             if (at.id == 10) return at.all_threads() % 100;
             return std::count_if(first, last, [&](uint32_t word) { return word % 8 == at.id; });
         }},
        {"look_back_scan",
         {{{100}, {32}}},
         [](At at) {
             return at.id < 100 ? 2U << 30 | at.sum(0, 32 * (at.id + 1), [](uint32_t word) { return word % 1000; }) : 0;
         }},
        {"last_block_sums",
         {{{40}, {64}}},
         [](At at) {
             return at.id == 0 ? 40 : at.id == 1 ? at.sum(0, 40) : at.id < 42 ? at.in[at.id - 2] : 0;
         }},
    };
}

std::vector<Exhibit> thread_exhibits() {
    const std::vector<Shape> shapes = {{{3}, {100}}};
    return {
        {"block_shape",
         {{{1}, {1}},
          {{2, 3, 2}, {7, 5, 3}},
          {{2}, {1, 1, 64}},
          {{1, 2}, {3, 341}},
          {{2}, {1024}},
          {{1, 1, 3}, {48, 2}}},
         [](At at) {
             const Extent& block = at.shape.block;
             const uint32_t row = at.thread() / block.x;
             return at.thread() % block.x | row % block.y << 10 | row / block.y << 20 | at.lane() << 27;
         }},
        {"irreducible_loop", shapes,
         [](At at) {
             uint32_t value = at.mine();
             for (uint32_t step = 0; step <= at.mine() % 8; ++step) {
                 value = (step + at.mine() / 8) % 2 ? value ^ 0x55 : value * 3 + 1;
             }
             return value;
         }},
        {"nested_breaks", shapes, nested_breaks},
        {"free_values_at_a_join", shapes,
         [](At at) {
             const uint32_t* pairs = &at.in[2 * at.id];
             const uint32_t values[] = {0, pairs[0], pairs[2], pairs[4], 7};
             return values[at.mine() % 5] + (pairs[1] ^ pairs[3] ^ pairs[5]);
         }},
        {"recursion", shapes,
         [](At at) {
             uint32_t root = at.thread();
             return tree(at.mine() % 8, root);
         }},
        {"virtual_calls", shapes,
         [](At at) {
             const uint32_t value = at.mine(), twice = value >> 8 & 1 ? value * 9 : value + 2;
             return value % 3 == 0 ? value + 1 : value % 3 == 1 ? value * 3 : twice;
         }},
        {"wrapping_indices",
         {{{3}, {128}}},
         [](At at) {
             return at.in[(at.id + 250) % 256] + 3 * at.in[(at.id + 228) % 256] +
                    5 * at.in[at.id < 16 ? 0 : at.id - 16] + 7 * at.in[(at.id + 13) % 64];
         }},
        {"same_address_store", shapes, [](At at) { return at.id < 3 ? at.id + 1 : 0; }},
    };
}

Problems check(const Module& module, const Exhibit& exhibit) {
    const Words in = Random(1).words(4096);
    const Buffer input(in);
    Problems problems;
    for (const Shape& shape : exhibit.shapes) {
        Words expected(shape.grid.count() * shape.block.count());
        const Buffer output(expected);
        module.run(exhibit.kernel, shape, {output.address(), input.address()});
        for (uint32_t id = 0; id < expected.size(); ++id) expected[id] = exhibit.expected({in, shape, id});
        for (const std::string& problem : differences(output.read<uint32_t>(), expected)) {
            problems.push_back(format("block {}x{}x{}, {} shared bytes: {}", shape.block.x, shape.block.y,
                                      shape.block.z, shape.shared_bytes, problem));
        }
    }
    return problems;
}

}  // namespace

std::vector<Case> museum_cases() {
    std::vector<Case> cases;
    for (const auto& room :
         {thread_exhibits(), exit_exhibits(), barrier_exhibits(), warp_exhibits(), waiting_exhibits()}) {
        for (const Exhibit& exhibit : room) {
            cases.push_back({exhibit.kernel, "[museum][quick]", [] { return museum_ptx; },
                             [=](const Module& module) { return check(module, exhibit); }});
        }
    }
    return cases;
}

}  // namespace conformance
