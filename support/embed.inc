// For assembly files. `embed NAME, "FILE"` defines NAME and NAME_end around the file's bytes, and a zero after them.
.macro embed name, file
#ifdef _WIN32
    .section .rdata, "dr"
#else
    .section .note.GNU-stack, "", %progbits
    .section .rodata
    .hidden \name, \name\()_end
#endif
    .globl \name, \name\()_end
    .balign 8
\name:
    .incbin "\file"
\name\()_end:
    .byte 0
.endm
