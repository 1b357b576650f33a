#include "ptx/container.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <set>
#include <tuple>

#include "support/error.h"

namespace zluda::ptx {
namespace {

constexpr uint32_t wrapper_magic = 0x466243B1;
constexpr uint32_t container_magic = 0xBA55ED50;
constexpr std::string_view container_start("\x50\xED\x55\xBA\x01\x00\x10\x00", 8);
constexpr std::string_view elf_magic = "\177ELF";
constexpr uint64_t max_text_bytes = uint64_t{2} << 30;

struct Wrapper {
    uint32_t magic, version;
    const void* container;
    const void* const* unlinked;  ///< version 2: one container for each object file, then null
};

struct ContainerHeader {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entry_bytes;
};

struct EntryHeader {
    enum Kind : uint16_t { ptx = 1, machine_code = 2, link_time_ir = 8 };
    enum Flag : uint64_t { lz4 = 0x2000, zstd = 0x8000, one_architecture = 0x100000, one_family = 0x200000 };

    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t stored_bytes;
    uint32_t compressed_bytes, options_offset;
    uint16_t minor, major;
    uint32_t architecture, name_offset, name_bytes;
    uint64_t flags, unused, text_bytes;
};

struct ElfHeader {
    unsigned char identity[16];
    uint16_t type, machine;
    uint32_t version;
    uint64_t entry, segments_offset, sections_offset;
    uint32_t flags;
    uint16_t header_bytes, segment_bytes, segments, section_bytes, sections, names_section;
};

struct ElfSection {
    uint32_t name, type;
    uint64_t flags, address, offset, bytes;
};

/// Memory whose end is known, or is known only to the headers inside it.
class Bytes {
public:
    explicit Bytes(std::string_view file) : data_(file.data()), size_(file.size()) {}
    explicit Bytes(const void* image) : data_(static_cast<const char*>(image)), size_(unbounded) {}

    std::string_view slice(uint64_t offset, uint64_t bytes) const {
        if (offset > size_ || bytes > size_ - offset) fail(Status::invalid_image, "the image ends early");
        return {data_ + offset, bytes};
    }
    template <typename T>
    T read(uint64_t offset) const {
        T value;
        slice(offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
        return value;
    }

private:
    static constexpr uint64_t unbounded = uint64_t{1} << 40;
    const char* data_;
    uint64_t size_;
};

std::string_view before_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

std::string decompress(const StoredUnit& unit) {
    if (unit.text_bytes >= max_text_bytes) fail(Status::invalid_image, "the PTX is larger than the limit of 2 GiB");
    constexpr uint64_t best_lz4_ratio = 256, best_zstd_ratio = 32768;
    const bool lz4 = unit.encoding == StoredUnit::Encoding::lz4;
    const uint64_t most =
        lz4 ? unit.bytes.size() * best_lz4_ratio : ZSTD_getFrameContentSize(unit.bytes.data(), unit.bytes.size());
    if (most == ZSTD_CONTENTSIZE_ERROR || unit.text_bytes > most ||
        unit.text_bytes > unit.bytes.size() * best_zstd_ratio) {
        fail(Status::invalid_image, "the fat binary's compressed PTX is damaged");
    }
    std::string text(unit.text_bytes, '\0');
    const size_t produced = lz4 ? LZ4_decompress_safe(unit.bytes.data(), text.data(), unit.bytes.size(), text.size())
                                : ZSTD_decompress(text.data(), text.size(), unit.bytes.data(), unit.bytes.size());
    if (produced != text.size()) fail(Status::invalid_image, "the fat binary's compressed PTX is damaged");
    return text;
}

bool is_cubin(const ElfHeader& header) {
    constexpr uint16_t cuda_machine = 190;
    return header.identity[4] == 2 && header.machine == cuda_machine;
}

/// The linker joins sections of one name, as those of two equal inputs are.
void add_units_of(std::string_view section, std::vector<std::string_view>& texts) {
    constexpr std::string_view first_directive("\0.version ", 10);
    size_t start = 0;
    size_t next = section.starts_with(first_directive.substr(1)) ? 0 : section.find(first_directive);
    while (next != std::string_view::npos) {
        next = section.find(first_directive, next + 1);
        if (next == std::string_view::npos) break;
        texts.push_back(section.substr(start, next - start));
        start = next;
    }
    texts.push_back(section.substr(start));
}

/// A cubin that was built with line information keeps its PTX, with NULs between the lines.
std::vector<std::string_view> ptx_sections(Bytes cubin) {
    const auto header = cubin.read<ElfHeader>(0);
    if (!is_cubin(header) || header.sections == 0) return {};
    const auto section = [&](uint64_t index) {
        return cubin.read<ElfSection>(header.sections_offset + index * header.section_bytes);
    };
    const ElfSection names_section = section(header.names_section);
    const std::string_view names = cubin.slice(names_section.offset, names_section.bytes);
    std::vector<std::string_view> texts;
    for (uint32_t index = 0; index < header.sections; ++index) {
        const ElfSection found = section(index);
        if (found.name < names.size() && names.substr(found.name).starts_with(".nv_debug_ptx_txt")) {
            add_units_of(cubin.slice(found.offset, found.bytes), texts);
        }
    }
    return texts;
}

class ImageReader {
public:
    /// Returns the container's size.
    uint64_t add_container(Bytes image) {
        const auto header = image.read<ContainerHeader>(0);
        if (header.magic != container_magic || header.version != 1 || header.header_bytes < sizeof header) {
            fail(Status::invalid_image, "the fat binary's header is damaged");
        }
        const Bytes entries(image.slice(header.header_bytes, header.entry_bytes));
        std::optional<uint64_t> best;
        std::optional<uint64_t> cubin;
        for (uint64_t offset = 0; offset < header.entry_bytes;) {
            const auto entry = entries.read<EntryHeader>(offset);
            if (entry.header_bytes < sizeof entry) fail(Status::invalid_image, "a fat binary entry is damaged");
            entries.slice(offset + entry.header_bytes, entry.stored_bytes);
            if (entry.kind == EntryHeader::ptx) {
                if (!best || rank(entry) < rank(entries.read<EntryHeader>(*best))) best = offset;
            } else if (entry.kind == EntryHeader::machine_code) {
                architectures_.insert(entry.architecture);
                if (!cubin || rank(entry) < rank(entries.read<EntryHeader>(*cubin))) cubin = offset;
            } else if (entry.kind == EntryHeader::link_time_ir) {
                has_link_time_ir_ = true;
            }
            offset += entry.header_bytes + entry.stored_bytes;
        }
        if (best) {
            units_.push_back(unit_of(entries, *best));
        } else if (cubin) {
            add_stored_cubin(unit_of(entries, *cubin));
        }
        return header.header_bytes + header.entry_bytes;
    }

    void add_cubin(Bytes image) {
        const auto header = image.read<ElfHeader>(0);
        if (!is_cubin(header)) fail(Status::invalid_image, "the image is an ELF file, but not a 64-bit cubin");
        const bool newer_abi = header.identity[8] >= 8;
        architectures_.insert((newer_abi ? header.flags >> 8 : header.flags) & 0xff);
        add_lines(ptx_sections(image));
    }

    void add_wrapper(const Wrapper& wrapper) {
        if ((wrapper.version != 1 && wrapper.version != 2) || !wrapper.container) {
            fail(Status::invalid_image, "the fat binary's wrapper is damaged, or has unknown version {}",
                 wrapper.version);
        }
        if (wrapper.version == 2 && wrapper.unlinked) {
            for (const void* const* next = wrapper.unlinked; *next; ++next) add_container(Bytes(*next));
        }
        if (units_.empty()) add_container(Bytes(wrapper.container));
    }

    void add_text(std::string_view text) {
        if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
            fail(Status::invalid_image, "the text is UTF-16; save PTX as UTF-8");
        }
        text = before_nul(text);
        if (text.empty()) fail(Status::invalid_image, "the image is empty");
        const auto is_binary = [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); };
        if (std::ranges::any_of(text.substr(0, 16), is_binary)) {
            fail(Status::invalid_image, "the image is not PTX, a fat binary or a cubin");
        }
        units_.push_back({.bytes = text, .text_bytes = text.size()});
    }

    ImageContents finish() {
        std::string other;
        for (const uint32_t architecture : architectures_) {
            other += format("{}sm_{}", other.empty() ? "machine code for " : ", ", architecture);
        }
        if (has_link_time_ir_) other += other.empty() ? "link-time IR" : " and link-time IR";
        return {std::move(units_), std::move(other)};
    }

private:
    void add_lines(const std::vector<std::string_view>& sections) {
        for (const std::string_view lines : sections) {
            units_.push_back(
                {.bytes = lines, .encoding = StoredUnit::Encoding::nul_separated_lines, .text_bytes = lines.size()});
        }
    }

    void add_stored_cubin(StoredUnit unit) {
        const bool is_plain = unit.encoding == StoredUnit::Encoding::text;
        const std::string unpacked = is_plain ? "" : decompress(unit);
        const std::string_view cubin = is_plain ? unit.bytes : unpacked;
        // nvcc links a cubin without any function into every program.
        if (cubin.find(".text.") == std::string_view::npos) architectures_.clear();
        if (is_plain) return add_lines(ptx_sections(Bytes(cubin)));
        const size_t sections = ptx_sections(Bytes(cubin)).size();
        for (unit.cubin_section = 0; *unit.cubin_section < sections; ++*unit.cubin_section) units_.push_back(unit);
    }

    /// The lowest is taken: the highest target up to 80, else the lowest above it, `a` and `f` targets last.
    static std::tuple<bool, bool, int64_t> rank(const EntryHeader& entry) {
        const int64_t distance = int64_t{entry.architecture} - 80;
        return {(entry.flags & (EntryHeader::one_architecture | EntryHeader::one_family)) != 0, distance > 0,
                std::abs(distance)};
    }

    static StoredUnit unit_of(Bytes entries, uint64_t offset) {
        const auto entry = entries.read<EntryHeader>(offset);
        StoredUnit unit;
        if (entry.name_offset) {
            // The lines in messages are the PTX's, not those of the source.
            const std::string_view source = before_nul(entries.slice(offset + entry.name_offset, entry.name_bytes));
            if (!source.empty()) unit.name = format("{}{}", source, source.ends_with(".ptx") ? "" : " (PTX)");
        }
        unit.bytes = entries.slice(offset + entry.header_bytes, entry.stored_bytes);
        unit.text_bytes = unit.bytes.size();
        if (entry.flags & (EntryHeader::lz4 | EntryHeader::zstd)) {
            unit.encoding = entry.flags & EntryHeader::lz4 ? StoredUnit::Encoding::lz4 : StoredUnit::Encoding::zstd;
            unit.bytes = Bytes(unit.bytes).slice(0, entry.compressed_bytes);
            unit.text_bytes = entry.text_bytes;
        }
        return unit;
    }

    std::vector<StoredUnit> units_;
    std::set<uint32_t> architectures_;
    bool has_link_time_ir_ = false;
};

bool starts_with(std::string_view start, uint32_t magic) {
    return start.size() >= sizeof magic && Bytes(start).read<uint32_t>(0) == magic;
}

}  // namespace

ImageContents read_image(const void* image) {
    const auto* text = static_cast<const char*>(image);
    const std::string_view start(text, strnlen(text, 4));
    ImageReader reader;
    if (starts_with(start, wrapper_magic)) {
        reader.add_wrapper(Bytes(image).read<Wrapper>(0));
    } else if (starts_with(start, container_magic)) {
        reader.add_container(Bytes(image));
    } else if (start == elf_magic) {
        reader.add_cubin(Bytes(image));
    } else {
        reader.add_text(text);
    }
    return reader.finish();
}

ImageContents read_image(std::string_view file) {
    ImageReader reader;
    if (starts_with(file, wrapper_magic)) {
        fail(Status::invalid_image, "a fat binary's wrapper holds addresses, so it cannot be read from a file");
    } else if (starts_with(file, container_magic)) {
        reader.add_container(Bytes(file));
    } else if (file.starts_with(elf_magic)) {
        reader.add_cubin(Bytes(file));
    } else {
        reader.add_text(file);
    }
    return reader.finish();
}

// Libraries keep containers in any data section, so this searches for their headers and ignores the file's own format.
std::vector<ImageContents> find_images(std::string_view file) {
    std::vector<ImageContents> images;
    for (size_t at = file.find(container_start); at != std::string_view::npos; at = file.find(container_start, at)) {
        try {
            ImageReader reader;
            at += reader.add_container(Bytes(file.substr(at)));
            ImageContents image = reader.finish();
            if (!image.units.empty() || !image.other_code.empty()) images.push_back(std::move(image));
        } catch (const Error&) {
            at += container_start.size();  // other data that starts the same way
        }
    }
    return images;
}

std::string text_of(const StoredUnit& unit) {
    if (unit.encoding == StoredUnit::Encoding::text) return std::string(before_nul(unit.bytes));
    const bool is_compressed = unit.encoding != StoredUnit::Encoding::nul_separated_lines;
    std::string text = is_compressed ? decompress(unit) : std::string(unit.bytes);
    if (unit.cubin_section) {
        const std::vector<std::string_view> sections = ptx_sections(Bytes(std::string_view(text)));
        if (*unit.cubin_section >= sections.size())
            fail(Status::invalid_image, "the image is damaged: its cubin lacks a section of PTX");
        text = std::string(sections[*unit.cubin_section]);
    } else if (is_compressed) {
        text.resize(before_nul(text).size());
        return text;
    }
    std::ranges::replace(text, '\0', '\n');
    return text;
}

}  // namespace zluda::ptx
