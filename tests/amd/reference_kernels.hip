#include "reference_kernels.h"

using namespace reference;

#define KERNEL(name) extern "C" __attribute__((global)) void name(u64* out, const u64* in)
#define THREAD __builtin_amdgcn_workitem_id_x()
#define ID (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + THREAD)

// The second kernel gives each block the same operands, which brings in the scalar unit.
#define X(name, result)                                                          \
    KERNEL(vector_##name) { out[ID] = name(in[2 * ID], in[2 * ID + 1]); }        \
    KERNEL(scalar_##name) {                                                      \
        const u32 block = __builtin_amdgcn_workgroup_id_x();                     \
        out[block] = name(in[2 * block], in[2 * block + 1]);                     \
    }
REFERENCE_FUNCTIONS(X)

__attribute__((device)) static void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL(block_sums) {
    __attribute__((shared)) u64 words[256];
    words[THREAD] = in[ID];
    for (u32 half = 128; half > 0; half /= 2) {
        barrier();
        if (THREAD < half) words[THREAD] += words[THREAD + half];
    }
    if (THREAD == 0) __hip_atomic_fetch_add(out, words[0], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

KERNEL(neighbours) {
    const int value = static_cast<int>(in[ID]), lane = __builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, 0));
    const u32 mirrored = __builtin_amdgcn_update_dpp(0, value, 0x140, 15, 15, false);
    out[ID] = u64(mirrored) << 32 | u32(__builtin_amdgcn_ds_bpermute(4 * (lane ^ 21), value));
}

KERNEL(mixed_spaces) {
    __attribute__((shared)) u64 words[256];
    u64 mine = 5;
    words[THREAD] = 7;
    u64* volatile place = THREAD % 3 == 0 ? &mine : THREAD % 3 == 1 ? &words[THREAD] : &out[ID];
    *place = in[ID];
    out[ID] += mine + words[THREAD];
}

// What the interpreter must refuse.

KERNEL(overrun) { out[ID + 1] = 0; }

KERNEL(overrun_lds) {
    __attribute__((shared)) volatile u32 words[8];
    words[THREAD] = 0;
}

KERNEL(missing_wait) {
    u32 value;
    asm volatile("ds_bpermute_b32 %0, %1, %1\nv_not_b32 %0, %0" : "=v"(value) : "v"(0));
    out[ID] = value;
}

KERNEL(unknown_opcode) { asm volatile("s_icache_inv"); }
