// The AMD interpreter reads instructions through LLVM's disassembler. On Windows it asks a Linux process for each.
#pragma once

#include <cstdint>

struct DisassemblyRequest {
    char processor[16];
    uint8_t code[24];
    uint64_t code_bytes;
};

struct DisassemblyAnswer {
    uint64_t instruction_bytes;
    char text[504];
};
