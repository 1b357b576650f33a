// Reads the tables of a 64-bit ELF file. Anything out of bounds throws Status::invalid_image.
#pragma once

#include <cstring>
#include <string_view>
#include <vector>

#include "support/elf.h"
#include "support/error.h"

namespace zluda::cpu {

class ElfFile {
public:
    explicit ElfFile(std::string_view bytes) : bytes_(bytes), header(table<Elf64_Ehdr>(0, 1)[0]) {
        if (!bytes.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) damaged();
        segments = table<Elf64_Phdr>(header.e_phoff, header.e_phnum);
        sections = table<Elf64_Shdr>(header.e_shoff, header.e_shnum);
    }

    [[noreturn]] static void damaged() { fail(Status::invalid_image, "the CPU code object is damaged"); }

    std::string_view slice(uint64_t offset, uint64_t size) const {
        if (offset > bytes_.size() || size > bytes_.size() - offset) damaged();
        return bytes_.substr(offset, size);
    }

    template <typename Entry>
    std::vector<Entry> entries(const Elf64_Shdr& section) const {
        return table<Entry>(section.sh_offset, section.sh_size / sizeof(Entry));
    }

    const Elf64_Shdr& linked(const Elf64_Shdr& section) const {
        if (section.sh_link >= sections.size()) damaged();
        return sections[section.sh_link];
    }

    std::string_view name_of(const Elf64_Sym& symbol, const Elf64_Shdr& symbols) const {
        const std::string_view names = slice(linked(symbols).sh_offset, linked(symbols).sh_size);
        if (symbol.st_name >= names.size()) damaged();
        return names.substr(symbol.st_name, names.find('\0', symbol.st_name) - symbol.st_name);
    }

    struct Symbol {
        std::string_view name;
        Elf64_Sym entry;
    };
    /// Those that the file defines.
    std::vector<Symbol> symbols() const {
        std::vector<Symbol> found;
        for (const Elf64_Shdr& section : sections) {
            if (section.sh_type != SHT_SYMTAB) continue;
            for (const Elf64_Sym& symbol : entries<Elf64_Sym>(section)) {
                if (symbol.st_shndx != SHN_UNDEF) found.push_back({name_of(symbol, section), symbol});
            }
        }
        return found;
    }

private:
    template <typename Entry>
    std::vector<Entry> table(uint64_t offset, uint64_t count) const {
        const std::string_view stored = slice(offset, count * sizeof(Entry));
        std::vector<Entry> result(count);
        if (count) std::memcpy(result.data(), stored.data(), stored.size());
        return result;
    }

    std::string_view bytes_;

public:
    Elf64_Ehdr header;
    std::vector<Elf64_Phdr> segments;
    std::vector<Elf64_Shdr> sections;
};

}  // namespace zluda::cpu
