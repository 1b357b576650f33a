#include "zluda/cli/file_formats.h"

#include <zlib.h>

#include <algorithm>

#include "support/elf.h"
#include "support/wire.h"
#include "zluda/cli/pe_file.h"

namespace zluda::cli {
namespace {

std::string_view part(std::string_view bytes, uint64_t offset, uint64_t size) {
    if (offset > bytes.size() || size > bytes.size() - offset) fail(Status::invalid_image, "the file ends early");
    return bytes.substr(offset, size);
}

template <typename T>
T read(std::string_view bytes, uint64_t offset) {
    return wire::decode<T>(part(bytes, offset, sizeof(T)));
}

std::string_view string_at(std::string_view table, uint64_t offset) {
    part(table, offset, 1);
    return table.substr(offset, table.find('\0', offset) - offset);
}

std::string inflated(std::string_view packed, uint64_t size) {
    constexpr uint64_t max_ratio = 1032;
    if (size > UINT32_MAX || packed.size() > UINT32_MAX) fail(Status::invalid_image, "a member is larger than 4 GiB");
    if (size > packed.size() * max_ratio) fail(Status::invalid_image, "a member is damaged");
    std::string bytes(size, '\0');
    z_stream stream{.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data())),
                    .avail_in = static_cast<uInt>(packed.size()),
                    .next_out = reinterpret_cast<Bytef*>(bytes.data()),
                    .avail_out = static_cast<uInt>(size)};
    const bool complete = inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    if (!complete) fail(Status::invalid_image, "a member is damaged");
    return bytes;
}

}  // namespace

ProgramContents read_elf(std::string_view file) {
    if (!file.starts_with(ELFMAG "\2\1")) return {};
    const auto header = read<Elf64_Ehdr>(file, 0);
    ProgramContents contents{.is_cubin = header.e_machine == EM_CUDA};
    const auto section = [&](uint64_t index) {
        return read<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
    };
    const auto data = [&](const Elf64_Shdr& of) { return part(file, of.sh_offset, of.sh_size); };
    for (size_t i = 0; i < header.e_shnum; ++i) {
        const Elf64_Shdr s = section(i);
        if (s.sh_type == SHT_PROGBITS && string_at(data(section(header.e_shstrndx)), s.sh_name) == "__nv_relfatbin") {
            contents.relocatable_code = data(s);
        }
        for (size_t at = 0; s.sh_type == SHT_DYNSYM && at < s.sh_size; at += sizeof(Elf64_Sym)) {
            const auto symbol = read<Elf64_Sym>(data(s), at);
            if (symbol.st_shndx == SHN_UNDEF)
                contents.imports.emplace_back(string_at(data(section(s.sh_link)), symbol.st_name));
        }
        for (size_t at = 0; s.sh_type == SHT_DYNAMIC && at < s.sh_size; at += sizeof(Elf64_Dyn)) {
            const auto entry = read<Elf64_Dyn>(data(s), at);
            if (entry.d_tag == DT_NEEDED)
                contents.libraries.emplace_back(string_at(data(section(s.sh_link)), entry.d_un.d_val));
        }
    }
    return contents;
}

void read_zip(std::string_view file, const std::function<bool(std::string_view)>& is_wanted,
              const std::function<void(std::string_view, std::string_view)>& visit) {
    // The offsets are those of PKWARE's APPNOTE. A field of all ones has its value in a 64-bit extension.
    const size_t end = file.rfind("PK\5\6");
    if (end == std::string_view::npos) fail(Status::invalid_image, "the archive has no directory");
    uint64_t entry = read<uint32_t>(file, end + 16);
    if (entry == UINT32_MAX) entry = read<uint64_t>(file, read<uint64_t>(file, end - 12) + 48);
    while (part(file, entry, 4) == "PK\1\2") {
        const auto method = read<uint16_t>(file, entry + 10);
        uint64_t packed = read<uint32_t>(file, entry + 20), size = read<uint32_t>(file, entry + 24),
                 start = read<uint32_t>(file, entry + 42);
        const std::string_view name = part(file, entry + 46, read<uint16_t>(file, entry + 28));
        const std::string_view extra = part(file, entry + 46 + name.size(), read<uint16_t>(file, entry + 30));
        entry += 46 + name.size() + extra.size() + read<uint16_t>(file, entry + 32);
        if (!is_wanted(name)) continue;

        for (size_t block = 0; block + 4 <= extra.size(); block += 4 + read<uint16_t>(extra, block + 2)) {
            size_t next = block + 4;
            for (uint64_t* field : {&size, &packed, &start}) {
                if (read<uint16_t>(extra, block) != 1 || *field != UINT32_MAX) continue;
                *field = read<uint64_t>(extra, next);
                next += sizeof(uint64_t);
            }
        }
        const std::string_view bytes =
            part(file, start + 30 + read<uint16_t>(file, start + 26) + read<uint16_t>(file, start + 28), packed);
        if (method == 0) {
            visit(name, bytes);
        } else if (method == Z_DEFLATED) {
            visit(name, inflated(bytes, size));
        } else {
            fail(Status::invalid_image, "{} is packed with method {}, not with deflate", name, method);
        }
    }
}

ProgramContents read_program(std::string_view file) { return file.starts_with("MZ") ? read_pe(file) : read_elf(file); }

bool may_hold_code(std::string_view name) {
    const std::string_view file = name.substr(name.rfind('/') + 1);
    const auto ends = [&](std::string_view ending) { return file.ends_with(ending); };
    constexpr std::string_view endings[] = {".so", ".dll", ".pyd", ".exe", ".ptx", ".cubin", ".fatbin", ".whl"};
    return !file.empty() && (file.find('.') == std::string_view::npos || file.find(".so.") != std::string_view::npos ||
                             std::ranges::any_of(endings, ends));
}

bool is_one_module(std::string_view name, std::string_view bytes) {
    if (name.ends_with(".ptx") || bytes.starts_with("\x7fZLUDA")) return true;
    const size_t start = bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0;
    // Only comments may come before PTX's first directive.
    for (size_t at = start; (at = bytes.find_first_not_of(" \t\r\n", at)) != std::string_view::npos;) {
        const std::string_view rest = bytes.substr(at);
        if (!rest.starts_with("//") && !rest.starts_with("/*")) return rest.starts_with(".version");
        const std::string_view end = rest[1] == '/' ? "\n" : "*/";
        at = bytes.find(end, at + 2);
        if (at != std::string_view::npos) at += end.size();
    }
    return false;
}

}  // namespace zluda::cli
