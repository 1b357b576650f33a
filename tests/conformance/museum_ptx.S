    .section .rodata
    .globl museum_ptx
museum_ptx:
    .incbin MUSEUM_PTX
    .byte 0

    .section .note.GNU-stack, "", %progbits
