#include "cpu_backend/runtime/fiber.h"

extern "C" void zluda_enter_fiber();

#ifndef _WIN32
asm(".hidden zluda_switch_fiber, zluda_enter_fiber");
#endif

#if defined(__x86_64__)
asm(R"(
    .text
    .globl zluda_switch_fiber, zluda_enter_fiber
    .p2align 5
zluda_switch_fiber:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
zluda_enter_fiber:
)"
#ifdef _WIN32
    "mov %r14, %rcx; sub $32, %rsp; call *%r15; ud2"
#else
    ".cfi_startproc; .cfi_undefined rip; mov %r14, %rdi; call *%r15; ud2; .cfi_endproc"
#endif
);
namespace {
constexpr int saved_words = 7, return_word = 6;
}
#elif defined(__aarch64__)
asm(R"(
    .text
    .globl zluda_switch_fiber, zluda_enter_fiber
    .p2align 5
zluda_switch_fiber:
    stp x19, x20, [sp, #-160]!; stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]; stp x25, x26, [sp, #48]
    stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]
    stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
    ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]
    ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x25, x26, [sp, #48]; ldp x19, x20, [sp], #160
    ret
zluda_enter_fiber:
    .cfi_startproc
    .cfi_undefined x30
    mov x0, x20
    blr x19
    brk #0
    .cfi_endproc
)");
namespace {
constexpr int saved_words = 20, return_word = 11;
}
#else
#error "The CPU device needs a stack switch for this processor."
#endif

namespace zluda::cpu {

Suspended start_fiber(uint64_t stack_top, void (*start)(void*), void* argument) {
    void** saved = reinterpret_cast<void**>(stack_top) - saved_words;
    saved[0] = reinterpret_cast<void*>(start);
    saved[1] = argument;
    saved[return_word] = reinterpret_cast<void*>(zluda_enter_fiber);
    return saved;
}

}  // namespace zluda::cpu
