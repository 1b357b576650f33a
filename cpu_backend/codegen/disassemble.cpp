#include "cpu_backend/codegen/disassemble.h"

#include <capstone/capstone.h>

#include "cpu_backend/elf_file.h"

namespace zluda::cpu {
namespace {

class Disassembler {
public:
    explicit Disassembler(bool is_x86) : shortest_(is_x86 ? 1 : 4) {
        if (cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_x86 ? CS_MODE_64 : CS_MODE_ARM, &handle_) != CS_ERR_OK) {
            fail(Status::not_supported, "Capstone cannot read this processor's code");
        }
        instruction_ = cs_malloc(handle_);
    }
    Disassembler(const Disassembler&) = delete;
    Disassembler& operator=(const Disassembler&) = delete;
    ~Disassembler() {
        cs_free(instruction_, 1);
        cs_close(&handle_);
    }

    std::string text_of(std::string_view code, uint64_t address) {
        std::string text;
        const auto* next = reinterpret_cast<const uint8_t*>(code.data());
        for (size_t left = code.size(); left > 0;) {
            text += format("{:8x}:  ", address);
            if (cs_disasm_iter(handle_, &next, &left, &address, instruction_)) {
                text += format("{} {}\n", instruction_->mnemonic, instruction_->op_str);
                continue;
            }
            text += ".byte";
            for (size_t count = std::min(unknown_bytes(next, left), left); count > 0; --count, --left, ++address) {
                text += format(" {:#04x}", *next++);
            }
            text += '\n';
        }
        return text;
    }

private:
    /// Older Capstones lack much of AVX-512. Its prefix still tells the length, which keeps the rest in step.
    size_t unknown_bytes(const uint8_t* code, size_t left) const {
        if (shortest_ != 1 || left < 6 || (code[0] != 0x62 && code[0] != 0xc4 && code[0] != 0xc5)) return shortest_;
        const size_t prefix = code[0] == 0x62 ? 4 : code[0] == 0xc4 ? 3 : 2;
        const unsigned map = prefix == 2 ? 1 : code[1] & 7, opcode = code[prefix];
        const unsigned mode = code[prefix + 1] >> 6, base = code[prefix + 1] & 7;
        const bool has_index = mode != 3 && base == 4 && left > prefix + 2;
        const bool is_absolute = mode == 0 && (has_index ? code[prefix + 2] & 7 : base) == 5;
        const bool has_immediate =
            map == 3 ||
            (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6)));
        return prefix + 2 + has_index + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0) + has_immediate;
    }

    size_t shortest_;
    csh handle_ = 0;
    cs_insn* instruction_ = nullptr;
};

}  // namespace

std::string disassemble(std::string_view object) {
    const ElfFile file(object);
    Disassembler disassembler(file.header.e_machine == EM_X86_64);
    std::string text;
    for (const auto& [name, symbol] : file.symbols()) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
        const Elf64_Shdr& section = file.sections.at(symbol.st_shndx);
        const std::string_view code = file.slice(section.sh_offset + symbol.st_value - section.sh_addr, symbol.st_size);
        text += format("{}:\n{}\n", name, disassembler.text_of(code, symbol.st_value));
    }
    return text;
}

}  // namespace zluda::cpu
