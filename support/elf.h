// The parts of 64-bit ELF that we read, under the names of its specification. Windows has no <elf.h>.
#pragma once

#ifndef _WIN32
#include <elf.h>
#else
#include <cstdint>

struct Elf64_Ehdr {
    unsigned char e_ident[16];
    uint16_t e_type, e_machine;
    uint32_t e_version;
    uint64_t e_entry, e_phoff, e_shoff;
    uint32_t e_flags;
    uint16_t e_ehsize, e_phentsize, e_phnum, e_shentsize, e_shnum, e_shstrndx;
};
struct Elf64_Phdr {
    uint32_t p_type, p_flags;
    uint64_t p_offset, p_vaddr, p_paddr, p_filesz, p_memsz, p_align;
};
struct Elf64_Shdr {
    uint32_t sh_name, sh_type;
    uint64_t sh_flags, sh_addr, sh_offset, sh_size;
    uint32_t sh_link, sh_info;
    uint64_t sh_addralign, sh_entsize;
};
struct Elf64_Sym {
    uint32_t st_name;
    unsigned char st_info, st_other;
    uint16_t st_shndx;
    uint64_t st_value, st_size;
};
struct Elf64_Rela {
    uint64_t r_offset, r_info;
    int64_t r_addend;
};
struct Elf64_Dyn {
    int64_t d_tag;
    union {
        uint64_t d_val, d_ptr;
    } d_un;
};
struct Elf64_Nhdr {
    uint32_t n_namesz, n_descsz, n_type;
};

#define ELFMAG "\177ELF"
#define ELF64_R_SYM(info) ((info) >> 32)
#define ELF64_R_TYPE(info) ((info) & 0xffffffff)
#define ELF64_ST_TYPE(info) ((info) & 0xf)

inline constexpr int EI_CLASS = 4, EI_ABIVERSION = 8, ELFCLASS64 = 2, SELFMAG = 4, ET_DYN = 3;
inline constexpr int EM_X86_64 = 62, EM_CUDA = 190, EM_AMDGPU = 224;
inline constexpr uint32_t PT_LOAD = 1, PT_NOTE = 4;
inline constexpr uint32_t SHT_PROGBITS = 1, SHT_SYMTAB = 2, SHT_RELA = 4, SHT_DYNAMIC = 6, SHT_DYNSYM = 11;
inline constexpr int SHF_ALLOC = 2, SHN_UNDEF = 0, SHN_LORESERVE = 0xff00, STT_FUNC = 2, DT_NEEDED = 1;
inline constexpr uint32_t R_X86_64_64 = 1, R_X86_64_GLOB_DAT = 6, R_X86_64_JUMP_SLOT = 7, R_X86_64_RELATIVE = 8;
#endif
