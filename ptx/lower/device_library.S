// The device library's bitcode, as data.
    .section .rodata
    .globl zluda_device_library, zluda_device_library_end
    .hidden zluda_device_library, zluda_device_library_end
    .balign 8
zluda_device_library:
    .incbin "device_library.bc"
zluda_device_library_end:
    .section .note.GNU-stack, "", %progbits
