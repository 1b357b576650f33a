// mma, by shuffles. ptx/lower/matrix.cpp describes the layout.
#include "ptx/library/device.h"

namespace zluda::ptx {
namespace {

HELPER u32 fetch(u32 word, u32 source) { return shuffle(whole_warp, word, source); }
HELPER u64 fetch(u64 word, u32 source) {
    return fetch(static_cast<u32>(word), source) | static_cast<u64>(fetch(static_cast<u32>(word >> 32), source)) << 32;
}

// Each adds the products of the elements in one word of A and one of B.

HELPER float dot_f16(u32 a, u32 b, float sum, u32 /*variant*/) {
    return fma(half_to_float(a >> 16), half_to_float(b >> 16), fma(half_to_float(a), half_to_float(b), sum));
}

HELPER float dot_bf16(u32 a, u32 b, float sum, u32 /*variant*/) {
    constexpr u32 high = 0xffff'0000;
    return fma(bit_cast<float>(a & high), bit_cast<float>(b & high),
               fma(bit_cast<float>(a << 16), bit_cast<float>(b << 16), sum));
}

HELPER float dot_tf32(u32 a, u32 b, float sum, u32 /*variant*/) {
    constexpr u32 kept = 0xffff'e000;
    return fma(bit_cast<float>(a & kept), bit_cast<float>(b & kept), sum);
}

HELPER float dot_fp8(u32 a, u32 b, float sum, u32 variant) {
#pragma unroll
    for (u32 first = 0; first < 32; first += 8) {
        sum = fma(zluda_fp8_to_f32(a >> first & 0xff, variant & 1), zluda_fp8_to_f32(b >> first & 0xff, variant >> 1),
                  sum);
    }
    return sum;
}

HELPER u32 dot_i8(u32 a, u32 b, u32 sum, u32 variant) { return zluda_dot4(a, b, sum, variant & 1, variant >> 1); }

HELPER u32 dot_i4(u32 a, u32 b, u32 sum, u32 variant) {
#pragma unroll
    for (u32 first = 0; first < 32; first += 4)
        sum += field(a, first, 4, variant & 1) * field(b, first, 4, variant >> 1);
    return sum;
}

HELPER u32 dot_b1(u32 a, u32 b, u32 sum, u32 variant) { return sum + __builtin_popcount(pick(variant, a ^ b, a & b)); }

HELPER double dot_f64(u64 a, u64 b, double sum, u32 variant) {
    const auto rounding = static_cast<Rounding>(variant);
    if (rounding == Rounding::nearest) return fma(bit_cast<double>(a), bit_cast<double>(b), sum);
    return zluda_rounded_fma_f64(bit_cast<double>(a), bit_cast<double>(b), sum, rounding);
}

template <auto dot, u32 tiles, typename Sum, typename Word>
HELPER void multiply(Sum* sums, const Word* a, const Word* b, u32 variant) {
    const u32 own_row = lane() & ~3U, own_column = lane() % 4 * 8;
    Sum s0 = sums[0], s1 = sums[1], s2 = sums[2], s3 = sums[3];
#pragma unroll
    for (u32 tile = 0; tile < tiles; ++tile) {
        const Word a_upper = a[2 * tile], a_lower = a[2 * tile + 1], b_own = b[tile];
        // Kernels have hundreds of these, so the loop stays a loop.
#pragma nounroll
        for (u32 word = 0; word < 4; ++word) {
            const Word upper = fetch(a_upper, own_row + word), lower = fetch(a_lower, own_row + word);
            const Word left = fetch(b_own, own_column + word), right = fetch(b_own, own_column + 4 + word);
            s0 = dot(upper, left, s0, variant);
            s1 = dot(upper, right, s1, variant);
            s2 = dot(lower, left, s2, variant);
            s3 = dot(lower, right, s3, variant);
        }
    }
    sums[0] = s0;
    sums[1] = s1;
    sums[2] = s2;
    sums[3] = s3;
}

/// In m8n8k4, lanes 4q to 4q + 3 and those 16 above them share a product. This is the lane of member 0 to 7.
HELPER u32 quad_pair_lane(u32 member) { return (lane() & 12) + member % 4 + member / 4 * 16; }

/// Element `k` of line `line` of A or B. Each member holds a line, or else the same k of four lines.
HELPER float quad_pair_element(u64 own, u32 line, u32 k, bool holds_lines) {
    const u64 words = fetch(own, quad_pair_lane(pick(holds_lines, line, (line & 4) + k)));
    return half_to_float(words >> 16 * pick(holds_lines, k, line % 4));
}

}  // namespace

#define X(kind, k, Sum, Word, words)                                                     \
    void zluda_mma_##kind##_k##k(Sum* sums, const Word* a, const Word* b, u32 variant) { \
        multiply<dot_##kind, words>(sums, a, b, variant);                                \
    }
ZLUDA_MMA_FUNCTIONS(X)
#undef X

/// The bits of `variant` say that A is by columns, B is by columns, C is f32 and D is f32.
extern "C" void zluda_mma_quad_pairs(float* sums, const u32* a, const u32* b, u32 variant) {
    const u64 own_a = a[0] | static_cast<u64>(a[1]) << 32, own_b = b[0] | static_cast<u64>(b[1]) << 32;
    const u32 member = lane() % 4 + lane() / 16 * 4;
    const bool d_is_f32 = variant & 8, changes_layout = d_is_f32 && !(variant & 4);
    float results[8];
#pragma unroll
    for (u32 index = 0; index < 8; ++index) {
        const u32 row = pick(d_is_f32, (member & 5) + (index & 2), member);
        const u32 column = pick(d_is_f32, (index & 5) + (member & 2), index);
        float sum = sums[index];
        if (changes_layout) {
            const u32 left = fetch(bit_cast<u32>(sums[index & 5]), quad_pair_lane(row));
            const u32 right = fetch(bit_cast<u32>(sums[index | 2]), quad_pair_lane(row));
            sum = bit_cast<float>(pick(member & 2, right, left));
        }
#pragma nounroll
        for (u32 k = 0; k < 4; ++k) {
            sum = fma(quad_pair_element(own_a, row, k, !(variant & 1)),
                      quad_pair_element(own_b, column, k, variant & 2), sum);
        }
        results[index] = sum;
    }
#pragma unroll
    for (u32 index = 0; index < 8; ++index) sums[index] = results[index];
}

/// This lane's word of dense tile 0 or 1. A sparse line keeps two of every four units, and `metadata` has two bits for
/// each unit that is kept: its place among its four.
extern "C" u32 zluda_spread_sparse(u32 kept, u32 metadata, u32 unit_bits, u32 tile) {
    const u32 word = 4 * tile + lane() % 4;
    const u32 source = fetch(kept, (lane() & ~3U) + word / 2);
    const bool by_halves = unit_bits == 16;
    const u32 places = metadata >> 4 * pick(by_halves, word / 2, word),
              pair = pick(by_halves, source, source >> word % 2 * 16);
    const u64 mask = (1U << unit_bits) - 1;
    const u64 four = (pair & mask) << (places & 3) * unit_bits | (pair >> unit_bits & mask)
                                                                     << (places >> 2 & 3) * unit_bits;
    return four >> pick(by_halves, word % 2 * 32, 0U);
}

}  // namespace zluda::ptx
