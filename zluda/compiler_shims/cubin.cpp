#include "zluda/compiler_shims/cubin.h"

#include <algorithm>

#include "ptx/container.h"
#include "ptx/program.h"
#include "support/bits.h"
#include "support/wire.h"

namespace zluda::shims {
namespace {

struct ElfHeader {
    char before[40];
    uint64_t sections_offset;
    char between[10];
    uint16_t section_bytes, sections, names_section;
};

struct ElfSection {
    uint32_t name, type;
    uint64_t flags, address, offset, bytes;
    uint32_t link, info;
    uint64_t alignment, entry_bytes;
};

bool link_together(const std::vector<std::string_view>& texts) try {
    std::vector<ptx::Unit> units;
    units.reserve(texts.size());
    for (const std::string_view text : texts) units.push_back({"", [text] { return std::string(text); }});
    const ptx::Program program(std::move(units));
    return true;
} catch (const Error&) {
    return false;
}

/// The linker has compiled some inputs from their PTX or link-time IR, and a second copy of those would clash.
std::vector<std::string_view> missing_units(std::string_view cubin, const std::vector<std::string>& units) {
    std::vector<std::string> present;
    for (const ptx::StoredUnit& unit : ptx::read_image(cubin).units) present.push_back(ptx::text_of(unit));
    std::vector<std::string_view> texts(present.begin(), present.end());
    texts.insert(texts.end(), units.begin(), units.end());
    if (!link_together(texts)) {
        texts.resize(present.size());
        for (const std::string& unit : units) {
            texts.push_back(unit);
            if (!link_together(texts)) texts.pop_back();
        }
    }
    return {texts.begin() + std::ssize(present), texts.end()};
}

}  // namespace

std::vector<std::string> ptx_beside_machine_code(std::string_view input) {
    // The driver has its own version of libcudadevrt.a.
    if (input.starts_with("!<arch>") && input.find("cuda_device_runtime.o") != std::string_view::npos) return {};
    std::vector<std::string> texts;
    for (const ptx::ImageContents& image : ptx::find_images(input)) {
        if (image.other_code.find("machine code") == std::string::npos) continue;
        for (const ptx::StoredUnit& unit : image.units) texts.push_back(ptx::text_of(unit));
    }
    return texts;
}

std::string with_missing_ptx(std::string cubin, const std::vector<std::string>& units) {
    const std::vector<std::string_view> missing = missing_units(cubin, units);
    if (missing.empty()) return cubin;

    auto header = wire::decode<ElfHeader>(cubin.substr(0, sizeof(ElfHeader)));
    constexpr size_t max_sections = 0xff00;
    if (header.sections == 0 || header.sections + missing.size() >= max_sections)
        fail(Status::not_supported, "the cubin has more than {} sections", max_sections);
    std::vector<ElfSection> sections;
    for (size_t i = 0; i < header.sections; ++i) {
        const uint64_t offset = header.sections_offset + i * header.section_bytes;
        sections.push_back(wire::decode<ElfSection>(cubin.substr(offset, sizeof(ElfSection))));
    }

    // The names and the table of sections are written anew at the end.
    std::string names = cubin.substr(sections.at(header.names_section).offset, sections[header.names_section].bytes);
    for (const std::string_view text : missing) {
        constexpr uint32_t program_bits = 1;
        sections.push_back({.name = static_cast<uint32_t>(names.size()),
                            .type = program_bits,
                            .offset = cubin.size(),
                            .bytes = text.size(),
                            .alignment = 1});
        names += format(".nv_debug_ptx_txt.{}", sections.size()) + '\0';
        std::ranges::replace_copy(text, std::back_inserter(cubin), '\n', '\0');
    }
    sections[header.names_section].offset = cubin.size();
    sections[header.names_section].bytes = names.size();
    cubin += names;
    cubin.resize(align_up(cubin.size(), alignof(ElfSection)));
    header.sections_offset = cubin.size();
    header.sections = sections.size();
    for (const ElfSection& section : sections) cubin += wire::encode(section);
    return cubin.replace(0, sizeof header, wire::encode(header));
}

}  // namespace zluda::shims
