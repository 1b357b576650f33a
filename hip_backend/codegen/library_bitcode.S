    .section .rodata
    .globl zluda_hip_library, zluda_hip_library_end
    .hidden zluda_hip_library, zluda_hip_library_end
    .balign 8
zluda_hip_library:
    .incbin "hip_library.bc"
zluda_hip_library_end:
    .section .note.GNU-stack, "", %progbits
