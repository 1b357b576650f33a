#include "bench/cpu/ceilings.h"

#ifdef __AVX512F__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <tuple>
#include <utility>

namespace zluda::bench {
namespace {

constexpr size_t lanes = 16;
using Floats = float __attribute__((ext_vector_type(lanes)));
using Words = unsigned __attribute__((ext_vector_type(lanes)));
using Truths = int __attribute__((ext_vector_type(lanes)));
constexpr Words ramp{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

#ifdef __AVX512F__
/// Independent chains that fit the registers.
constexpr size_t chains = 4;
#else
constexpr size_t chains = 1;
#endif

template <typename Vector, typename Element>
Vector load(const Element* place) {
    Vector vector;
    std::memcpy(&vector, place, sizeof vector);
    return vector;
}
template <typename Vector, typename Element>
void store(Element* place, Vector vector) {
    std::memcpy(place, &vector, sizeof vector);
}
template <typename Element>
auto pointers(const Arguments& arguments) {
    return std::tuple(static_cast<Element*>(arguments.output), static_cast<const Element*>(arguments.inputs[0]),
                      static_cast<const Element*>(arguments.inputs[1]));
}

Floats reciprocal_root(Floats x) {
#ifdef __AVX512F__
    const Floats estimate = _mm512_rsqrt14_ps(x);
    return estimate * (1.5F - 0.5F * x * estimate * estimate);
#else
    return 1 / __builtin_elementwise_sqrt(x);
#endif
}

void saxpy(const Arguments& arguments, unsigned first, unsigned end) {
    const auto [out, x, y] = pointers<float>(arguments);
    for (size_t i = first * size_t{256}; i < end * size_t{256}; i += lanes)
        store(out + i, 2.5F * load<Floats>(x + i) + load<Floats>(y + i));
}

void stencil(const Arguments& arguments, unsigned first, unsigned end) {
    const auto [out, in, unused] = pointers<float>(arguments);
    const size_t width = arguments.numbers[0], height = arguments.numbers[1];
    for (size_t y = std::max<size_t>(height * first / arguments.blocks, 1);
         y < std::min(height * end / arguments.blocks, height - 1); ++y) {
        for (size_t i = y * width; i < (y + 1) * width; i += lanes) {
            store(out + i, 0.2F * (load<Floats>(in + i) + load<Floats>(in + i - 1) + load<Floats>(in + i + 1) +
                                   load<Floats>(in + i - width) + load<Floats>(in + i + width)));
        }
        out[y * width] = out[(y + 1) * width - 1] = 0;
    }
}

void matmul(const Arguments& arguments, unsigned first, unsigned end) {
    const auto [c, a, b] = pointers<float>(arguments);
    constexpr size_t rows = 4;
    const size_t n = arguments.numbers[0];
    for (size_t column = 0; column < n; column += chains * lanes) {
        for (size_t row = n * first / arguments.blocks; row < n * end / arguments.blocks; row += rows) {
            Floats sums[rows][chains] = {};
            for (size_t k = 0; k < n; ++k) {
                for (size_t i = 0; i < rows; ++i) {
                    for (size_t j = 0; j < chains; ++j)
                        sums[i][j] += a[(row + i) * n + k] * load<Floats>(b + k * n + column + j * lanes);
                }
            }
            for (size_t i = 0; i < rows; ++i) std::memcpy(c + (row + i) * n + column, sums[i], sizeof sums[i]);
        }
    }
}

void reduction(const Arguments& arguments, unsigned first, unsigned end) {
    const auto [sums, in, unused] = pointers<float>(arguments);
    for (size_t block = first; block < end; ++block) {
        Floats partial[4] = {};
        for (size_t i = 0; i < 512 / lanes; ++i) partial[i % 4] += load<Floats>(in + block * 512 + i * lanes);
        const Floats all = partial[0] + partial[1] + partial[2] + partial[3];
        const auto halves = all.lo + all.hi;
        const auto quarters = halves.lo + halves.hi;
        sums[block] = quarters.x + quarters.y + quarters.z + quarters.w;
    }
}

template <int distance, int... lane>
Words shifted_up(Words values, std::integer_sequence<int, lane...>) {
    return __builtin_shufflevector(Words{}, values, (lanes + lane - distance)...);
}

void scan(const Arguments& arguments, unsigned first, unsigned end) {
    const auto [out, in, unused] = pointers<unsigned>(arguments);
    constexpr auto each_lane = std::make_integer_sequence<int, lanes>();
    for (size_t block = first; block < end; ++block) {
        Words before = 0;
        for (size_t i = block * 256; i < (block + 1) * 256; i += lanes) {
            auto sums = load<Words>(in + i);
            sums += shifted_up<1>(sums, each_lane);
            sums += shifted_up<2>(sums, each_lane);
            sums += shifted_up<4>(sums, each_lane);
            sums += shifted_up<8>(sums, each_lane);
            store(out + i, sums + before);
            before += sums[lanes - 1];
        }
    }
}

void nbody(const Arguments& arguments, unsigned first, unsigned end) {
    const auto [forces, bodies, unused] = pointers<float>(arguments);
    for (size_t start = first * size_t{128}; start < end * size_t{128}; start += chains * lanes) {
        Floats own[chains][3] = {}, force[chains][3] = {};
        for (size_t i = 0; i < chains * lanes; ++i) {
            for (size_t axis = 0; axis < 3; ++axis) own[i / lanes][axis][i % lanes] = bodies[(start + i) * 4 + axis];
        }
        for (const float* other = bodies; other < bodies + size_t{4} * arguments.numbers[0]; other += 4) {
            for (size_t i = 0; i < chains; ++i) {
                const Floats dx = other[0] - own[i][0], dy = other[1] - own[i][1], dz = other[2] - own[i][2];
                const Floats closeness = reciprocal_root(0.01F + dx * dx + dy * dy + dz * dz);
                const Floats pull = other[3] * closeness * (closeness * closeness);
                force[i][0] += dx * pull;
                force[i][1] += dy * pull;
                force[i][2] += dz * pull;
            }
        }
        for (size_t i = 0; i < chains * lanes; ++i) {
            for (size_t axis = 0; axis < 3; ++axis) forces[(start + i) * 4 + axis] = force[i / lanes][axis][i % lanes];
        }
    }
}

void mandelbrot(const Arguments& arguments, unsigned first, unsigned end) {
    auto* const out = static_cast<unsigned*>(arguments.output);
    const size_t width = arguments.numbers[0], height = arguments.numbers[1];
    for (size_t row = height * first / arguments.blocks; row < height * end / arguments.blocks; row += chains) {
        for (unsigned column = 0; column < width; column += lanes) {
            const Floats cx = __builtin_convertvector(ramp + column, Floats) * (3.0F / 1024) - 2;
            Floats x[chains] = {}, y[chains] = {};
            Truths steps[chains] = {};
            for (int step = 0; step < 256; ++step) {
                Truths goes_on = 0;
                for (size_t i = 0; i < chains; ++i) {
                    // A point that has left never comes back, and a NaN compares as having left.
                    const Truths is_inside = x[i] * x[i] + y[i] * y[i] < 4;
                    const Floats next = x[i] * x[i] - y[i] * y[i] + cx;
                    y[i] = 2 * x[i] * y[i] + (static_cast<float>(row + i) * (2.0F / 1024) - 1);
                    x[i] = next;
                    steps[i] -= is_inside;
                    goes_on |= is_inside;
                }
                if (!__builtin_reduce_or(goes_on)) break;
            }
            for (size_t i = 0; i < chains; ++i) store(out + (row + i) * width + column, steps[i]);
        }
    }
}

void hash(const Arguments& arguments, unsigned first, unsigned end) {
    const auto [out, in, unused] = pointers<unsigned>(arguments);
    const auto rotated = [](Words value, unsigned count) { return value << count | value >> (32 - count); };
    for (unsigned start = first * 256; start < end * 256; start += chains * lanes) {
        Words a[chains], b[chains], c[chains], d[chains];
        for (unsigned i = 0; i < chains; ++i) {
            a[i] = load<Words>(in + start + i * lanes);
            b[i] = 0x9e3779b9U;
            c[i] = ramp + static_cast<unsigned>(start + i * lanes);
            d[i] = 0x85ebca6bU;
        }
        for (int round = 0; round < arguments.numbers[0]; ++round) {
            for (size_t i = 0; i < chains; ++i) {
                a[i] += b[i];
                d[i] = rotated(d[i] ^ a[i], 16);
                c[i] += d[i];
                b[i] = rotated(b[i] ^ c[i], 12) * 0xcc9e2d51U;
            }
        }
        for (size_t i = 0; i < chains; ++i) store(out + start + i * lanes, a[i] ^ b[i] ^ c[i] ^ d[i]);
    }
}

void nearest(const Arguments& arguments, unsigned first, unsigned end) {
    const auto [labels, points, centres] = pointers<float>(arguments);
    const size_t dimensions = arguments.numbers[0];
    constexpr unsigned together = 2 * chains;
    for (size_t start = first * size_t{128}; start < end * size_t{128}; start += lanes) {
        Floats own[32], least = 1e30F;
        for (size_t d = 0; d < dimensions; ++d) {
            Floats column{};
            for (size_t lane = 0; lane < lanes; ++lane) column[lane] = points[(start + lane) * dimensions + d];
            own[d] = column;
        }
        Words label = 0;
        for (unsigned centre = 0; std::cmp_less(centre, arguments.numbers[1]); centre += together) {
            Floats distances[together] = {};
            for (size_t d = 0; d < dimensions; ++d) {
                for (unsigned i = 0; i < together; ++i) {
                    const Floats difference = own[d] - centres[(centre + i) * dimensions + d];
                    distances[i] += difference * difference;
                }
            }
            for (unsigned i = 0; i < together; ++i) {
                label = distances[i] < least ? Words(centre + i) : label;
                least = distances[i] < least ? distances[i] : least;
            }
        }
        store(labels + start, label);
    }
}

}  // namespace

Ceiling find_ceiling(std::string_view name) {
    constexpr std::pair<std::string_view, Ceiling> all[] = {
        {"saxpy", saxpy},         {"stencil", stencil}, {"matmul", matmul},         {"sgemm", matmul},
        {"reduction", reduction}, {"scan", scan},       {"mandelbrot", mandelbrot}, {"nbody", nbody},
        {"nearest", nearest},     {"hash", hash}};
    const auto* found = std::ranges::find(all, name, &std::pair<std::string_view, Ceiling>::first);
    return found == std::end(all) ? nullptr : found->second;
}

}  // namespace zluda::bench
