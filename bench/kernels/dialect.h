// Lets one source be compiled as CUDA, HIP or OpenCL C, each with its own natural spelling.
// Every file here holds one kernel, named as the file is.
#ifndef ZLUDA_BENCH_DIALECT_H
#define ZLUDA_BENCH_DIALECT_H

#ifdef __OPENCL_VERSION__
#define KERNEL __kernel void
#define DEVICE static inline
#define GLOBAL __global
#define SHARED __local
#define GLOBAL_X ((int)get_global_id(0))
#define GLOBAL_Y ((int)get_global_id(1))
#define GLOBAL_WIDTH ((int)get_global_size(0))
#define LOCAL_X ((int)get_local_id(0))
#define LOCAL_Y ((int)get_local_id(1))
#define GROUP_X ((int)get_group_id(0))
#define GROUP_Y ((int)get_group_id(1))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define atomicAdd atomic_add
#define make_float4 (float4)
#define cosf cos
#define expf exp
#define fmaxf fmax
#define logf log
#define rsqrtf rsqrt
#define sinf sin
#define sqrtf sqrt
#define tanhf tanh
#else
#define KERNEL extern "C" __global__ void
#define DEVICE static __device__ inline
#define GLOBAL
#define SHARED __shared__
#define GLOBAL_X ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define GLOBAL_Y ((int)(blockIdx.y * blockDim.y + threadIdx.y))
#define GLOBAL_WIDTH ((int)(gridDim.x * blockDim.x))
#define LOCAL_X ((int)threadIdx.x)
#define LOCAL_Y ((int)threadIdx.y)
#define GROUP_X ((int)blockIdx.x)
#define GROUP_Y ((int)blockIdx.y)
#define BARRIER() __syncthreads()
#endif

#endif
