// The approximate functions. The instructions flush subnormal numbers, so those are scaled around them.
#include "hip_backend/library/wave.h"

namespace zluda::ptx {

float sine(float x) asm("llvm.sin.f32");
float cosine(float x) asm("llvm.cos.f32");
float power_of_two(float x) asm("llvm.exp2.f32");
float logarithm(float x) asm("llvm.log2.f32");

namespace {

HELPER float scaled(float x, s32 exponent) { return __builtin_amdgcn_ldexpf(x, exponent); }
HELPER bool is_tiny(float x) { return !hip::flushes() && x < 0x1p-126F; }

}  // namespace

float zluda_approximate_reciprocal_f32(float x) {
    return scaled(__builtin_amdgcn_rcpf(__builtin_amdgcn_frexp_mantf(x)), -__builtin_amdgcn_frexp_expf(x));
}

float zluda_approximate_sqrt_f32(float x) {
    return scaled(__builtin_amdgcn_sqrtf(scaled(x, pick(is_tiny(x), 32, 0))), pick(is_tiny(x), -16, 0));
}

float zluda_approximate_rsqrt_f32(float x) {
    return __builtin_amdgcn_rsqf(x * pick(is_tiny(x), 0x1p24F, 1.0F)) * pick(is_tiny(x), 0x1p12F, 1.0F);
}

float zluda_divide_full_f32(float a, float b) {
    const float quotient = __builtin_amdgcn_frexp_mantf(a) * __builtin_amdgcn_rcpf(__builtin_amdgcn_frexp_mantf(b));
    return scaled(quotient, __builtin_amdgcn_frexp_expf(a) - __builtin_amdgcn_frexp_expf(b));
}

float zluda_divide_approximately_f32(float a, float b) {
    const float scale = pick(is_tiny(abs(b)), 0x1p24F, 1.0F);
    return a * scale * __builtin_amdgcn_rcpf(b * scale);
}

// LLVM expands these for the processor and the kernel's denormal mode.
float zluda_approximate_sin_f32(float x) { return sine(x); }
float zluda_approximate_cos_f32(float x) { return cosine(x); }
float zluda_approximate_ex2_f32(float x) { return power_of_two(x); }
float zluda_approximate_lg2_f32(float x) { return logarithm(x); }

}  // namespace zluda::ptx
