// The device runtime's PTX, as a C string.
    .section .rodata
    .globl zluda_device_runtime_ptx
    .hidden zluda_device_runtime_ptx
zluda_device_runtime_ptx:
    .incbin DEVICE_RUNTIME_PTX
    .byte 0
    .section .note.GNU-stack, "", @progbits
