#include "bench/cpu/workloads.h"

#include <cstring>
#include <random>

namespace zluda::bench {
namespace {

template <typename Value, typename Make>
Bytes filled(size_t count, Make make) {
    Bytes bytes(count * sizeof(Value));
    for (size_t index = 0; index < count; ++index) {
        const Value value = make();
        std::memcpy(&bytes[index * sizeof value], &value, sizeof value);
    }
    return bytes;
}

}  // namespace

std::vector<Workload> workloads() {
    using enum Workload::Output;
    std::seed_seq seed{1};
    std::mt19937 random(seed);
    const auto reals = [&](size_t count) { return filled<float>(count, [&] { return (random() >> 8) * 0x1p-24F; }); };
    const auto words = [&](size_t count) { return filled<uint32_t>(count, [&] { return random(); }); };

    constexpr int side = 2048, n = side * side, matrix = 512, bodies = 4096, rows = 1 << 18, points = 1 << 17;
    constexpr size_t bytes = size_t{4} * n;
    int entries = 0, next_entries = 0;
    Bytes starts = filled<int>(rows + 1, [&] {
        entries = next_entries;
        next_entries += 4 + random() % 17;
        return entries;
    });
    Bytes columns = filled<int>(entries, [&] { return random() % rows; });

    return {
        {"saxpy", {n / 256, 1}, {256, 1}, floats, bytes, {reals(n), reals(n)}, {n}},
        {"stencil", {side / 32, side / 8}, {32, 8}, floats, bytes, {reals(n)}, {side, side}},
        {"matmul", {matrix / 16, matrix / 16}, {16, 16}, floats, bytes / 16, {reals(n / 16), reals(n / 16)}, {matrix}},
        {"reduction", {n / 512, 1}, {256, 1}, floats, bytes / 512, {reals(n)}, {n}},
        {"scan", {n / 256, 1}, {256, 1}, integers, bytes, {words(n)}, {}},
        {"histogram", {256, 1}, {256, 1}, integers, 1024, {words(n)}, {n}},
        {"nbody", {bodies / 128, 1}, {128, 1}, floats, size_t{16} * bodies, {reals(size_t{4} * bodies)}, {bodies}},
        {"mandelbrot", {64, 64}, {16, 16}, integers, bytes / 4, {}, {1024, 1024}, 0.01},
        {"hash", {n / 1024, 1}, {256, 1}, integers, bytes / 4, {words(n / 4)}, {64}},
        {"spmv",
         {rows / 128, 1},
         {128, 1},
         floats,
         size_t{4} * rows,
         {starts, columns, reals(entries), reals(rows)},
         {rows}},
        {"transpose", {side / 32, side / 32}, {32, 8}, floats, bytes, {reals(n)}, {side}},
        {"transcendental", {n / 256, 1}, {256, 1}, floats, bytes, {reals(n)}, {n}},
        {"softmax", {side, 1}, {256, 1}, floats, bytes, {reals(n)}, {side}},
        {"blur", {side / 16, side / 16}, {16, 16}, integers, n, {words(n / 4)}, {side, side}},
        {"bitonic", {n / 2048, 1}, {256, 1}, integers, bytes / 4, {words(n / 4)}, {}},
        {"nearest",
         {points / 128, 1},
         {128, 1},
         integers,
         size_t{4} * points,
         {reals(size_t{24} * points), reals(size_t{24} * 32)},
         {24, 32},
         0.001},
    };
}

}  // namespace zluda::bench
