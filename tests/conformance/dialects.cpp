// One kernel, out[i] = 3 * in[i] + i, written the way that each producer of PTX writes.
#include <bit>

#include "tests/conformance/case.h"

namespace conformance {
namespace {

constexpr const char* first_toolkits = R"(.version 1.4
.target sm_10, map_f64_to_f32
.file 1 "c:\cuda\kernel.cu"
.entry k (
    .param .u64 __cudaparm_k_in,
    .param .u64 __cudaparm_k_out)
{
    .reg .u16 %rh<2>; .reg .u32 %r<2>; .reg .u64 %rd<4>; .reg .f32 %f<4>;
    .loc 1 7 0
$LDWbegin_k:
    mov.u16 %rh1, %tid.x;
    cvt.s32.u16 %r1, %tid.x;
    cvt.u64.u16 %rd1, %rh1;
    mul.lo.u64 %rd1, %rd1, 4;
    ld.param.u64 %rd2, [__cudaparm_k_in];
    add.u64 %rd2, %rd2, %rd1;
    ld.global.f32 %f1, [%rd2+0];
    cvt.rn.f32.s32 %f2, %r1;
    mad.f32 %f3, %f1, 0f40400000, %f2;  // 3
    mad.ftz.sat.f32 %f0, %f1, 0f00000001, 0f40400000;  // 1
    mul.f32 %f3, %f3, %f0;
    ld.param.u64 %rd3, [__cudaparm_k_out];
    add.u64 %rd3, %rd3, %rd1;
    st.global.f32 [%rd3+0], %f3;
    exit;
$LDWend_k:
} // k
)";

constexpr const char* triton = R"(.version 8.7
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 global_smem[];
.visible .entry k(
    .param .u64 .ptr .global .align 1 k_param_0,
    .param .u64 .ptr .global .align 1 k_param_1
)
.reqntid 64
{
    .reg .pred %p<2>; .reg .b32 %r<6>; .reg .b64 %rd<6>;
    .loc 1 10 0
$L__func_begin0:
    ld.param.b64 %rd1, [k_param_0];
    ld.param.b64 %rd2, [k_param_1];
$L__tmp0:
    mov.u32 %r1, %tid.x;
    mad.wide.u32 %rd3, %r1, 4, %rd1;
    mad.wide.u32 %rd4, %r1, 4, %rd2;
    mov.pred %p1, -1;
    // begin inline asm
    mov.u32 %r2, 0x0;
    mov.u64 %rd5, 0x0;
    createpolicy.fractional.L2::evict_last.b64 %rd5, 1.0;
    @%p1 ld.global.L1::evict_last.L2::cache_hint.b32 { %r2 }, [ %rd3 + 0 ], %rd5;
    // end inline asm
    cvt.rn.f32.u32 %r3, %r1;
    mov.b32 %r4, 0f40400000;
    fma.rn.f32 %r5, %r2, %r4, %r3;
    @%p1 st.global.b32 [ %rd4 + 0 ], { %r5 };
    ret;
$L__func_end0:
}
    .file 1 "kernel.py"
    .section .debug_macinfo { }
)";

constexpr const char* by_hand = R"(.version 7.0
.target sm_70 .address_size 64
.const .f32 factors[2][2] = {{0.0, 1.}, {.2e1, .5 * 6.0}};
.func (.reg .f32 result) scale(.reg .f32 x, .reg .v2 .f32 more);
.visible .entry k(.param .align 8 .b8 first[8], .param .u64 second) {
    .reg .u64 p, q; .reg .u32 i; .reg .f32 x; .reg .v2 .f32 pair; .reg .v4 .u32 thread;
    .local .f32 kept[4];
    mov.v4.u32 thread, %tid; mov.u32 i, thread.x;
    mov.u64 p, first; ld.param.u64 p, [p]; ld.u64.param q, [second];
    { .reg .u64 i; cvt.u64.u32 i, thread.r; shl.b64 i, i, 1 + 1; add.u64 p, p, i; add.u64 q, i, q; bra over; trap; over: }
    ld .f32 x, [p]; st.local.f32 kept[2], x;
    { .reg .u32 two; mov.u32 two, WARP_SZ / 16; ld.local.f32 x, kept[two]; bra.uni.uni over; trap; over: }
    ld.const.f32 pair.x, [factors + 3 * 4]; cvt.f32.u32.rn pair.y, i;
    call (x), scale, (x, pair);
    call (_), scale, (x, pair);
    and.b32 i, i, 1; ends: .branchtargets end<2>; brx.idx i, ends;
    end0: st.f32.global [q], x; ret;
    end1: st.global.f32 [q], x;
}
.func (.reg .f32 result) scale(.reg .f32 x, .reg .v2 .f32 more) { fma.f32.rn result, x, more.x, more.y; }
)";

Problems check(const Module& module) {
    constexpr uint32_t threads = 64;
    std::vector<float> inputs;
    std::vector<uint32_t> expected;
    for (uint32_t thread = 0; thread < threads; ++thread) {
        inputs.push_back(static_cast<float>(thread * thread));
        expected.push_back(std::bit_cast<uint32_t>(static_cast<float>(3 * thread * thread + thread)));
    }
    const Buffer in(inputs), out{std::vector<uint32_t>(threads)};
    module.run("k", {{1}, {threads}}, {in.address(), out.address()});
    return differences(out.read<uint32_t>(), expected);
}

}  // namespace

std::vector<Case> dialect_cases() {
    const auto dialect = [](const char* name, const char* text) {
        return Case{name, "[instructions][dialects]", [=] { return text; }, check};
    };
    return {dialect("PTX of the first toolkits", first_toolkits), dialect("PTX in Triton's style", triton),
            dialect("PTX written by hand", by_hand)};
}

}  // namespace conformance
