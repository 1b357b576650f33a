// mma by WMMA, on RDNA 3 and 4.
//
// WMMA multiplies 16 by 16 matrices, with a line of each operand and a column of the result in each lane and its twin
// 16 above. We compute the transposed product, so that a lane ends with four useful sums of one row, and four exchanges
// bring them into NVIDIA's layout. The order along K is free as long as both operands share it.
#include "hip_backend/library/wave.h"

namespace zluda::hip {

template <typename T, u32 count>
using Vector = T __attribute__((ext_vector_type(count)));
using Floats = Vector<float, 8>;
using Integers = Vector<u32, 8>;

// RDNA 3 takes whole lines in each lane, RDNA 4 half of one.
#define WMMA(name) asm("llvm.amdgcn.wmma." name)
Floats wmma(Vector<_Float16, 16>, Vector<_Float16, 16>, Floats) WMMA("f32.16x16x16.f16.v8f32.v16f16");
Floats wmma(Vector<_Float16, 8>, Vector<_Float16, 8>, Floats) WMMA("f32.16x16x16.f16.v8f32.v8f16");
Floats wmma(Vector<short, 16>, Vector<short, 16>, Floats) WMMA("f32.16x16x16.bf16.v8f32.v16i16");
Floats wmma(Vector<short, 8>, Vector<short, 8>, Floats) WMMA("f32.16x16x16.bf16.v8f32.v8i16");
Integers wmma(bool, Vector<u32, 4>, bool, Vector<u32, 4>, Integers, bool) WMMA("i32.16x16x16.iu8.v8i32.v4i32");
Integers wmma(bool, Vector<u32, 2>, bool, Vector<u32, 2>, Integers, bool) WMMA("i32.16x16x16.iu8.v8i32.v2i32");

namespace {

/// `share` of the four words that each tile has in a line.
template <u32 share, u32 room>
struct Operands {
    Vector<u32, share * room> row = {}, column = {};

    HELPER Operands(const u32* a, const u32* b, u32 tiles) {
        const u32 first = pick(share == 2, lane() / 16 * 2, 0U);
        // Either way, sum i of a lane in half h then belongs to column 2i + h.
        const u32 own_column = pick(share == 2, lane() % 4 * 2 + lane() / 8 % 2, lane() % 8);
#pragma unroll
        for (u32 index = 0; index < share * tiles; ++index) {
            const u32 tile = index / share, word = first + index % share, source = lane() % 8 * 4 + word;
            row[index] = pick(lane() & 8, read_lane(a[2 * tile + 1], source), read_lane(a[2 * tile], source));
            column[index] = read_lane(b[tile], own_column * 4 + word);
        }
    }
};

/// Element i becomes element i ^ key.
HELPER Vector<u32, 4> exchanged(Vector<u32, 4> words, u32 key) {
    words = pick<Vector<u32, 4>>(key & 1, words.yxwz, words);
    return pick<Vector<u32, 4>>(key & 2, words.zwxy, words);
}

/// In each step every lane sends a different one of its sums, and hears from a different one of its four sources.
template <typename Sum>
HELPER void accumulate(Sum* sums, Vector<Sum, 8> product) {
    Vector<u32, 4> words = exchanged(ptx::bit_cast<Integers>(product).lo, lane() / 16 + lane() / 8 % 2 * 2);
#pragma unroll
    for (u32 step = 0; step < 4; ++step) {
        const u32 wanted = step ^ lane() % 4;
        words[step] = read_lane(words[step], lane() / 4 + wanted / 2 * 8 + wanted % 2 * 16);
    }
    words = exchanged(words, lane() % 4);
#pragma unroll
    for (u32 index = 0; index < 4; ++index) sums[index] += ptx::bit_cast<Sum, u32>(words[index]);
}

template <typename Element, u32 share>
HELPER Floats multiply_halves(const u32* a, const u32* b, u32 tiles) {
    using Line = Vector<Element, 4 * share>;
    const Operands<share, 2> operands(a, b, tiles);
    return wmma(ptx::bit_cast<Line>(operands.column), ptx::bit_cast<Line>(operands.row), Floats{});
}

template <u32 share>
HELPER Integers multiply_bytes(const u32* a, const u32* b, u32 variant, Integers sums) {
    const Operands<share, 1> operands(a, b, 1);
    // The instruction takes the signs only as constants.
    switch (variant) {
    case 0: return wmma(false, operands.column, false, operands.row, sums, false);
    case 1: return wmma(false, operands.column, true, operands.row, sums, false);
    case 2: return wmma(true, operands.column, false, operands.row, sums, false);
    default: return wmma(true, operands.column, true, operands.row, sums, false);
    }
}

HELPER Integers multiply_bytes(const u32* a, const u32* b, u32 variant, Integers sums) {
    return generation() == 11 ? multiply_bytes<4>(a, b, variant, sums) : multiply_bytes<2>(a, b, variant, sums);
}

}  // namespace

#define HALVES(kind, k, Element)                                                                \
    extern "C" void zluda_hip_mma_##kind##_k##k(float* sums, const u32* a, const u32* b, u32) { \
        accumulate(sums, generation() == 11 ? multiply_halves<Element, 4>(a, b, k / 8)          \
                                            : multiply_halves<Element, 2>(a, b, k / 8));        \
    }
HALVES(f16, 8, _Float16)
HALVES(f16, 16, _Float16)
HALVES(bf16, 8, short)
HALVES(bf16, 16, short)

extern "C" void zluda_hip_mma_i8_k16(u32* sums, const u32* a, const u32* b, u32 variant) {
    accumulate(sums, multiply_bytes(a, b, variant, Integers{}));
}

extern "C" void zluda_hip_mma_i8_k32(u32* sums, const u32* a, const u32* b, u32 variant) {
    accumulate(sums, multiply_bytes(a + 2, b + 1, variant, multiply_bytes(a, b, variant, Integers{})));
}

}  // namespace zluda::hip
