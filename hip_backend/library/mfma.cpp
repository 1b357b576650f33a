// mma by MFMA, on CDNA 3 and 4.
//
// MFMA multiplies 16 by 16 matrices with a whole wave, which is two warps. Lane 16c + i holds quarter c of line i of
// each operand, and sums 4c to 4c + 3 of column i. Each warp supplies eight lines of both operands, and half of the
// sums, which mix the warps, are dropped. We compute the transposed product, so that a lane ends with sums of one row.
#include "hip_backend/library/wave.h"

namespace zluda::hip {

template <typename T>
using Four = T __attribute__((ext_vector_type(4)));

#define MFMA(name) asm("llvm.amdgcn.mfma." name)
Four<float> mfma(Four<_Float16>, Four<_Float16>, Four<float>, u32, u32, u32) MFMA("f32.16x16x16f16");
Four<float> mfma(Four<short>, Four<short>, Four<float>, u32, u32, u32) MFMA("f32.16x16x16bf16.1k");
Four<u32> mfma(u64, u64, Four<u32>, u32, u32, u32) MFMA("i32.16x16x32.i8");

namespace {

HELPER u32 read_wave(u32 value, u32 source) {
    return __builtin_amdgcn_ds_bpermute(static_cast<s32>(4 * source), static_cast<s32>(value));
}

template <typename Quarter, u32 tiles, typename Sum>
HELPER bool multiply(Sum* sums, const u32* a, const u32* b) {
    // The instruction writes the registers of lanes that are switched off, too.
    if (wave_ballot(true) != ~0ULL) return false;
    const u32 own = ptx::thread_index() % 64, line = own % 16, quarter = own / 16;
    const auto gather = [&](const u32* words, u32 stride, u32 of_line) __attribute__((always_inline)) {
        u64 both = read_wave(words[0], 4 * of_line + quarter);
        if constexpr (tiles == 2) both |= static_cast<u64>(read_wave(words[stride], 4 * of_line + quarter)) << 32;
        return ptx::bit_cast<Quarter>(both);
    };
    // In this order a lane's sums are those of columns 2c and 2c + 1, for the first warp and then for the second.
    const Quarter columns = gather(b, 1, line / 2 % 2 * 8 + line / 4 * 2 + line % 2);
#pragma unroll
    for (u32 half = 0; half < 2; ++half) {
        const auto product = ptx::bit_cast<Four<u32>>(mfma(columns, gather(a + half, 2, line), Four<Sum>{}, 0, 0, 0));
#pragma unroll
        for (u32 index = 0; index < 2; ++index) {
            const u32 sum = pick<u32>(line < 8, product[index], product[2 + index]);
            sums[2 * half + index] += ptx::bit_cast<Sum>(read_wave(sum, own % 4 * 16 + own / 4));
        }
    }
    return true;
}

}  // namespace

// Each returns 0 if it leaves the product to the portable function.
#define PRODUCT(name, Sum, Quarter, tiles, only_variant)                                          \
    extern "C" u32 zluda_hip_try_mma_##name(Sum* sums, const u32* a, const u32* b, u32 variant) { \
        return variant == (only_variant) && multiply<Quarter, tiles>(sums, a, b);                 \
    }
PRODUCT(f16_k8, float, Four<_Float16>, 1, 0)
PRODUCT(f16_k16, float, Four<_Float16>, 2, 0)
PRODUCT(bf16_k8, float, Four<short>, 1, 0)
PRODUCT(bf16_k16, float, Four<short>, 2, 0)
// The instruction has only signed bytes.
PRODUCT(i8_k16, u32, u64, 1, 3)
PRODUCT(i8_k32, u32, u64, 2, 3)

}  // namespace zluda::hip
