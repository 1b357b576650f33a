#include "cpu_backend/runtime/faulting_instruction.h"

namespace zluda::cpu {

bool is_misaligned_access(const uint8_t* instruction, std::span<const uint64_t, 16> registers) {
    const uint8_t* next = instruction;
    while (*next == 0x66 || *next == 0xf2 || *next == 0xf3) ++next;
    // The high bits of the index and base registers are bits 1 and 0, as in a REX prefix.
    unsigned extension = (*next & 0xf0) == 0x40 ? *next++ : 0, map = 1;
    switch (*next) {
    case 0x0f:
        map = next[1] == 0x38 ? 2 : next[1] == 0x3a ? 3 : 1;
        next += map == 1 ? 1 : 2;
        break;
    case 0xc5: next += 2; break;
    case 0xc4:
    case 0x62:
        extension = ~next[1] >> 5;
        map = next[1] & 7;
        next += *next == 0xc4 ? 3 : 4;
        break;
    default: return false;
    }
    const uint8_t opcode = next[0], operands = next[1], scaled = next[2];
    const bool gathers_or_scatters = map == 2 && ((opcode & 0xfc) == 0x90 || (opcode & 0xfc) == 0xa0);
    if (gathers_or_scatters || operands >> 6 == 3) return false;

    // A displacement is too small to matter.
    const bool has_index = (operands & 7) == 4;
    const unsigned base = (has_index ? scaled : operands) & 7, index = (scaled >> 3 & 7) | (extension & 2) << 2;
    uint64_t address = base == 5 && operands >> 6 == 0 ? 0 : registers[base | (extension & 1) << 3];
    if (has_index && index != 4) address += registers[index] << (scaled >> 6);
    return address >> 47 == 0;
}

}  // namespace zluda::cpu
