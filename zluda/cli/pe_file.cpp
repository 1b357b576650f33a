// The layouts are those of Microsoft's "PE Format".
#include "zluda/cli/pe_file.h"

#include "support/wire.h"

namespace zluda::cli {
namespace {

struct Section {
    char name[8];
    uint32_t virtual_bytes, address, stored_bytes, offset;
    uint32_t unused[4];
};

/// One of the two tables of imported libraries, and where its entries keep their fields.
struct ImportTable {
    uint32_t directory, entry_bytes, name_field, functions_field;
};
constexpr ImportTable import_tables[] = {{1, 20, 12, 0}, {13, 32, 4, 16}};

class PeFile {
public:
    PeFile(std::string_view file, uint64_t signature);
    ProgramContents contents() const;

private:
    template <typename T>
    static T read(std::string_view bytes, uint64_t offset) {
        if (offset > bytes.size() || sizeof(T) > bytes.size() - offset)
            fail(Status::invalid_image, "the file ends early");
        return wire::decode<T>(bytes.substr(offset, sizeof(T)));
    }
    /// From a loaded address to the end of its section.
    std::string_view at(uint64_t address) const;
    std::string text_at(uint64_t address) const;
    void add_functions(uint32_t list, ProgramContents& contents) const;

    std::string_view file_;
    bool is_64_bit_;
    uint64_t directories_;
    std::vector<Section> sections_;
};

PeFile::PeFile(std::string_view file, uint64_t signature) : file_(file) {
    const uint64_t optional_header = signature + 24;
    is_64_bit_ = read<uint16_t>(file, optional_header) == 0x20b;
    directories_ = optional_header + (is_64_bit_ ? 112 : 96);
    const uint64_t table = optional_header + read<uint16_t>(file, signature + 20);
    for (uint64_t i = 0; i < read<uint16_t>(file, signature + 6); ++i) {
        const Section& section = sections_.emplace_back(read<Section>(file, table + i * sizeof(Section)));
        if (uint64_t{section.offset} + section.stored_bytes > file.size())
            fail(Status::invalid_image, "the file ends early");
    }
}

std::string_view PeFile::at(uint64_t address) const {
    for (const Section& section : sections_) {
        if (address - section.address < section.stored_bytes)
            return file_.substr(section.offset, section.stored_bytes).substr(address - section.address);
    }
    fail(Status::invalid_image, "an import lies outside the file's sections");
}

std::string PeFile::text_at(uint64_t address) const {
    constexpr size_t max_name_bytes = 4096;
    const std::string_view rest = at(address).substr(0, max_name_bytes);
    return std::string(rest.substr(0, rest.find('\0')));
}

void PeFile::add_functions(uint32_t list, ProgramContents& contents) const {
    constexpr size_t max_imports = 1 << 18;
    const std::string_view entries = at(list);
    const unsigned width = is_64_bit_ ? 8 : 4;
    for (uint64_t offset = 0;; offset += width) {
        const uint64_t entry = is_64_bit_ ? read<uint64_t>(entries, offset) : read<uint32_t>(entries, offset);
        if (entry == 0) return;
        if (contents.imports.size() == max_imports) fail(Status::invalid_image, "it has over {} imports", max_imports);
        const bool is_by_number = entry >> (8 * width - 1);
        contents.imports.push_back(is_by_number ? "" : text_at(entry + sizeof(uint16_t)));
    }
}

ProgramContents PeFile::contents() const {
    ProgramContents contents;
    for (const ImportTable& table : import_tables) {
        if (table.directory >= read<uint32_t>(file_, directories_ - 4)) continue;
        const auto address = read<uint32_t>(file_, directories_ + uint64_t{8} * table.directory);
        if (address == 0) continue;
        const std::string_view entries = at(address);
        for (uint64_t entry = 0; read<uint32_t>(entries, entry + table.name_field); entry += table.entry_bytes) {
            contents.libraries.push_back(text_at(read<uint32_t>(entries, entry + table.name_field)));
            // Some linkers leave out the list of names, which the list of addresses repeats until the file is loaded.
            const auto names = read<uint32_t>(entries, entry + table.functions_field);
            add_functions(names ? names : read<uint32_t>(entries, entry + 16), contents);
        }
    }
    for (const Section& section : sections_) {
        if (std::string_view(section.name, sizeof section.name) == "__nv_rel")
            contents.relocatable_code = file_.substr(section.offset, section.stored_bytes);
    }
    return contents;
}

}  // namespace

ProgramContents read_pe(std::string_view file) {
    constexpr size_t signature_field = 0x3c;
    if (!file.starts_with("MZ") || file.size() < signature_field + sizeof(uint32_t)) return {};
    const auto signature = wire::decode<uint32_t>(file.substr(signature_field, sizeof(uint32_t)));
    if (signature > file.size() || !file.substr(signature).starts_with(std::string_view("PE\0\0", 4))) return {};
    return PeFile(file, signature).contents();
}

}  // namespace zluda::cli
