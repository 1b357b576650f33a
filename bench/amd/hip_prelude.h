// What the kernels need of HIP's headers, spelled as those headers do, so that clang can compile them without ROCm.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))

#define AXIS(name, value)                                 \
    __declspec(property(get = get_##name)) unsigned name; \
    static __device__ unsigned get_##name() { return value; }
#define VARIABLE(name, first, second) \
    struct name##Type {               \
        AXIS(x, first)                \
        AXIS(y, second)               \
    };                                \
    extern const __device__ __attribute__((weak)) name##Type name;
#define BLOCK_COUNT(axis) ((const unsigned __attribute__((address_space(4)))*)__builtin_amdgcn_implicitarg_ptr())[axis]

VARIABLE(threadIdx, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y())
VARIABLE(blockIdx, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y())
VARIABLE(blockDim, __builtin_amdgcn_workgroup_size_x(), __builtin_amdgcn_workgroup_size_y())
VARIABLE(gridDim, BLOCK_COUNT(0), BLOCK_COUNT(1))

using float4 = float __attribute__((ext_vector_type(4)));
#define make_float4(...) (float4{__VA_ARGS__})

__device__ inline void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ inline unsigned atomicAdd(unsigned* place, unsigned value) {
    return __hip_atomic_fetch_add(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

extern "C" __device__ float __ocml_sin_f32(float), __ocml_cos_f32(float), __ocml_rsqrt_f32(float);
#define sinf __ocml_sin_f32
#define cosf __ocml_cos_f32
#define rsqrtf __ocml_rsqrt_f32
#define expf __builtin_expf
#define logf __builtin_logf
#define sqrtf __builtin_sqrtf
#define fmaxf __builtin_fmaxf

__device__ inline int min(int a, int b) { return a < b ? a : b; }
__device__ inline int max(int a, int b) { return a > b ? a : b; }
