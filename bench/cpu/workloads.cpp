#include "bench/cpu/workloads.h"

#include <cstring>
#include <random>
#include <utility>

namespace zluda::bench {
namespace {

using enum Workload::Output;
using Random = std::mt19937;
using Input = std::function<Bytes()>;

constexpr int side = 2048, n = side * side;
constexpr size_t bytes = size_t{4} * n;

/// `make` gets the generator and the element's index.
template <typename Value, typename Make>
Input filled(size_t count, unsigned seed, Make make) {
    return [=] {
        Random random(seed);
        Bytes result(count * sizeof(Value));
        auto own_make = make;
        for (size_t index = 0; index < count; ++index) {
            const Value value = own_make(random, index);
            std::memcpy(&result[index * sizeof value], &value, sizeof value);
        }
        return result;
    };
}

Input reals(size_t count, unsigned seed = 1) {
    return filled<float>(count, seed, [](Random& random, size_t) { return (random() >> 8) * 0x1p-24F; });
}
Input words(size_t count) {
    return filled<uint32_t>(count, 1, [](Random& random, size_t) { return random(); });
}
Input zeros(size_t count) {
    return [=] { return Bytes(count); };
}

std::vector<Launch> once(std::array<unsigned, 2> grid, std::array<unsigned, 2> block, std::vector<int> numbers = {}) {
    return {{grid, block, std::move(numbers)}};
}

Workload sparse_product() {
    constexpr int rows = 1 << 18, longest = 20;
    const Input starts = filled<int>(rows + 1, 2, [next = 0](Random& random, size_t) mutable {
        return std::exchange(next, next + 4 + random() % (longest - 3));
    });
    const Input columns =
        filled<int>(size_t{rows} * longest, 3, [](Random& random, size_t) { return random() % rows; });
    return {"spmv",
            once({rows / 128, 1}, {128, 1}, {rows}),
            floats,
            size_t{4} * rows,
            {starts, columns, reals(size_t{rows} * longest), reals(rows, 4)}};
}

Workload radix_sort() {
    constexpr int keys = 1 << 20, tiles = keys / 4096;
    Workload sort{"cub_sort", {}, integers, size_t{4} * keys, {words(keys), zeros(size_t{8} * keys)}};
    for (int pass = 0; pass < 8; ++pass) {
        sort.launches.push_back({{tiles, 1}, {256, 1}, {keys, pass}, "count_digits"});
        sort.launches.push_back({{1, 1}, {256, 1}, {keys, tiles * 16 / 256}, "scan_counts"});
        sort.launches.push_back({{tiles, 1}, {256, 1}, {keys, pass}, "scatter_keys"});
    }
    return sort;
}

/// Blocks of ggml's Q4_0: a scale in half precision, here near 1/64, and 32 nibbles.
Input quantised_weights(size_t count) {
    return filled<uint16_t>(count / 32 * 9, 5, [](Random& random, size_t index) {
        return index % 9 ? random() : 0x2400 + random() % 1024;
    });
}

/// Numbers that ggml's rounding to eight bits leaves as they are, so that every contender works out the same product.
Input activations(size_t count) {
    return filled<float>(count, 6, [](Random& random, size_t index) {
        return (index % 32 ? static_cast<int>(random() % 31) - 15 : 127) / 128.0F;
    });
}

}  // namespace

std::vector<Workload> own_workloads() {
    constexpr int matrix = 512, bodies = 4096, points = 1 << 17, particles = 1 << 19;
    const std::vector<Input> factors{reals(n / 16), reals(n / 16, 2)};
    return {
        {"saxpy", once({n / 256, 1}, {256, 1}, {n}), floats, bytes, {reals(n), reals(n, 2)}},
        {"stencil", once({side / 32, side / 8}, {32, 8}, {side, side}), floats, bytes, {reals(n)}},
        {"matmul", once({matrix / 16, matrix / 16}, {16, 16}, {matrix}), floats, bytes / 16, factors},
        {"sgemm", once({matrix / 64, matrix / 64}, {16, 16}, {matrix}), floats, bytes / 16, factors},
        {"gemv", once({side / 128, 1}, {128, 1}, {side}), floats, size_t{4} * side, {reals(n), reals(side, 2)}},
        {"reduction", once({n / 512, 1}, {256, 1}, {n}), floats, bytes / 512, {reals(n)}},
        {"scan", once({n / 256, 1}, {256, 1}), integers, bytes, {words(n)}},
        {"histogram", once({256, 1}, {256, 1}, {n}), integers, 1024, {words(n)}},
        {"nbody",
         once({bodies / 128, 1}, {128, 1}, {bodies}),
         floats,
         size_t{16} * bodies,
         {reals(size_t{4} * bodies)}},
        {"particles",
         once({particles / 256, 1}, {256, 1}, {particles}),
         floats,
         size_t{28} * particles,
         {reals(size_t{7} * particles)},
         0.0001},
        {"mandelbrot", once({64, 64}, {16, 16}, {1024, 1024}), integers, bytes / 4, {}, 0.01},
        {"hash", once({n / 1024, 1}, {256, 1}, {64}), integers, bytes / 4, {words(n / 4)}},
        sparse_product(),
        {"transpose", once({side / 32, side / 32}, {32, 8}, {side}), floats, bytes, {reals(n)}},
        {"transcendental", once({n / 256, 1}, {256, 1}, {n}), floats, bytes, {reals(n)}},
        {"softmax", once({side, 1}, {256, 1}, {side}), floats, bytes, {reals(n)}},
        {"blur", once({side / 16, side / 16}, {16, 16}, {side, side}), integers, n, {words(n / 4)}},
        {"convolution", once({side / 16, side / 16}, {16, 16}, {side}), floats, bytes, {reals(n), reals(49, 2)}},
        {"bitonic", once({n / 2048, 1}, {256, 1}), integers, bytes / 4, {words(n / 4)}},
        {"nearest",
         once({points / 128, 1}, {128, 1}, {24, 32}),
         integers,
         size_t{4} * points,
         {reals(size_t{24} * points), reals(size_t{24} * 32, 2)},
         0.001},
    };
}

std::vector<Workload> real_workloads() {
    constexpr int tiles = n / 2048, depth = 4096, vectors = 64;
    std::vector<Workload> all{
        radix_sort(),
        {"cub_scan",
         {{{tiles, 1}, {256, 1}, {}, "sum_tiles"},
          {{1, 1}, {256, 1}, {tiles / 256}, "scan_sums"},
          {{tiles, 1}, {256, 1}, {}, "scan_tiles"}},
         integers,
         bytes,
         {words(n), zeros(1 << 20)}},
        {"torch_gelu", {{{n / 256, 1}, {256, 1}, {}, "gelu"}}, floats, bytes, {reals(n)}},
        {"torch_sum", {{{side, 1}, {256, 1}, {side}, "sum"}}, floats, size_t{4} * side, {reals(n)}},
        {"torch_softmax", {{{side, 1}, {256, 1}, {side}, "softmax"}}, floats, bytes, {reals(n)}},
        {"ggml_q4_vector",
         {{{depth, 1}, {64, 1}, {depth}, "product"}},
         floats,
         size_t{4} * depth,
         {quantised_weights(size_t{depth} * depth), activations(depth)}},
        {"ggml_q4_matrix",
         {{{side / 64, vectors / 64}, {16, 16}, {side, side}, "product"}},
         floats,
         size_t{4} * side * vectors,
         {quantised_weights(n), activations(size_t{side} * vectors)}},
    };
    for (Workload& workload : all)
        workload.origin = workload.name.starts_with("cub_") ? Workload::Origin::cub : Workload::Origin::framework;
    return all;
}

}  // namespace zluda::bench
