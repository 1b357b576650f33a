// Directed rounding by the MODE register. LLVM does not keep arithmetic on its side of a change of mode, so the change,
// the instruction and the change back are one piece of assembly. Every expf of CUDA's has one of these.
#include "hip_backend/library/wave.h"

namespace zluda::ptx {
namespace {

// LLVM inserts no waits around assembly: GFX9 needs them between writes of MODE, and GFX11 after a transcendental.
#define IN_MODE(instruction, mode, before, after) \
    asm(before #mode "\n" instruction "\n" after "0" : "=v"(result) : "v"(a), "v"(b), "v"(c))
#define SET_MODE "s_nop 1\ns_setreg_imm32_b32 hwreg(1, 0, 4), "
#define ROUNDED(instruction, mode)                                                            \
    if (hip::generation() == 9) {                                                             \
        IN_MODE(instruction, mode, SET_MODE, SET_MODE);                                       \
    } else if (hip::generation() == 11) {                                                     \
        IN_MODE(instruction, mode, "s_waitcnt_depctr 0xfff\ns_round_mode ", "s_round_mode "); \
    } else {                                                                                  \
        IN_MODE(instruction, mode, "s_round_mode ", "s_round_mode ");                         \
    }                                                                                         \
    return result

#define DIRECTED(name, Float, instruction)                            \
    HELPER Float name(Float a, Float b, Float c, Rounding rounding) { \
        Float result;                                                 \
        switch (rounding) {                                           \
        case Rounding::up: ROUNDED(instruction, 5);                   \
        case Rounding::down: ROUNDED(instruction, 10);                \
        default: ROUNDED(instruction, 15);                            \
        }                                                             \
    }
DIRECTED(fused, float, "v_fma_f32 %0, %1, %2, %3")
DIRECTED(fused, double, "v_fma_f64 %0, %1, %2, %3")

template <typename Bits, typename Float>
HELPER Float rounded(Float a, Float b, Float c, Rounding rounding) {
    if (rounding == Rounding::nearest) return fma(a, b, c);
    if (rounding != Rounding::odd) return fused(a, b, c, rounding);
    const Float below = fused(a, b, c, Rounding::down), above = fused(a, b, c, Rounding::up);
    return pick(bit_cast<Bits>(below) & 1, below, above);
}

/// The zero that leaves the sign of a zero product as it is.
HELPER float neutral_zero(Rounding rounding) { return pick(rounding == Rounding::down, 0.0F, -0.0F); }

}  // namespace

#define OPERATIONS(Float, Bits, suffix)                                              \
    Float zluda_rounded_fma_##suffix(Float a, Float b, Float c, Rounding rounding) { \
        return rounded<Bits>(a, b, c, rounding);                                     \
    }                                                                                \
    Float zluda_rounded_add_##suffix(Float a, Float b, Rounding rounding) {          \
        return rounded<Bits, Float>(a, 1, b, rounding);                              \
    }                                                                                \
    Float zluda_rounded_mul_##suffix(Float a, Float b, Rounding rounding) {          \
        return rounded<Bits, Float>(a, b, neutral_zero(rounding), rounding);         \
    }
OPERATIONS(float, u32, f32)
OPERATIONS(double, u64, f64)

}  // namespace zluda::ptx
