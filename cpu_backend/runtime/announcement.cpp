#include "cpu_backend/runtime/announcement.h"

#include <fstream>
#include <mutex>

#include "cpu_backend/elf_file.h"
#include "cpu_backend/runtime/system.h"

// gdb's interface for generated code: it finds these two by name and breaks in the function.
extern "C" {
struct {
    uint32_t version = 1, action = 0;
    zluda::cpu::Announcement::Link *changed = nullptr, *first = nullptr;
} __jit_debug_descriptor;

[[gnu::noinline, gnu::used]] void __jit_debug_register_code() {
    asm volatile("" : : "r"(&__jit_debug_descriptor) : "memory");
}
}

namespace zluda::cpu {
namespace {

enum class Action : uint8_t { added = 1, removed = 2 };

std::mutex list_mutex;

void tell_gdb(Action action, Announcement::Link& link) {
    __jit_debug_descriptor.action = static_cast<uint32_t>(action);
    __jit_debug_descriptor.changed = &link;
    __jit_debug_register_code();
}

/// Debug information holds addresses too. The linker has left their relocations, and the 64-bit ones are those.
void move_debug_information(std::string& object, const ElfFile& file, const Elf64_Shdr& relocations, uint64_t address) {
    constexpr uint32_t x86_address = 1, arm_address = 257;
    if (relocations.sh_info >= file.sections.size()) ElfFile::damaged();
    const Elf64_Shdr& target = file.sections[relocations.sh_info];
    if (target.sh_flags & SHF_ALLOC) return;
    for (const Elf64_Rela& relocation : file.entries<Elf64_Rela>(relocations)) {
        const uint32_t type = ELF64_R_TYPE(relocation.r_info);
        if (type != x86_address && type != arm_address) continue;
        uint64_t value = 0;
        const uint64_t offset = target.sh_offset + relocation.r_offset;
        std::memcpy(&value, file.slice(offset, sizeof value).data(), sizeof value);
        value += address;
        std::memcpy(&object[offset], &value, sizeof value);
    }
}

/// gdb takes the addresses in the file as they are.
void move_to(std::string& object, uint64_t address) {
    const std::string original = object;
    const ElfFile file(original);
    const auto store = [&](uint64_t offset, const auto& entry) { std::memcpy(&object[offset], &entry, sizeof entry); };
    for (size_t index = 0; index < file.segments.size(); ++index) {
        Elf64_Phdr segment = file.segments[index];
        segment.p_paddr = segment.p_vaddr += address;
        store(file.header.e_phoff + index * sizeof segment, segment);
    }
    for (size_t index = 0; index < file.sections.size(); ++index) {
        Elf64_Shdr section = file.sections[index];
        if (section.sh_type == SHT_RELA && !(section.sh_flags & SHF_ALLOC)) {
            move_debug_information(object, file, section, address);
            section.sh_size = 0;
        }
        if (section.sh_flags & SHF_ALLOC) section.sh_addr += address;
        store(file.header.e_shoff + index * sizeof section, section);
        if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) continue;
        uint64_t offset = section.sh_offset;
        for (Elf64_Sym symbol : file.entries<Elf64_Sym>(section)) {
            if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE) symbol.st_value += address;
            store(offset, symbol);
            offset += sizeof symbol;
        }
    }
}

void write_perf_map(const std::string& object) {
    std::ofstream map(format("/tmp/perf-{}.map", system::process_id()), std::ios::app);
    for (const auto& [name, symbol] : ElfFile(object).symbols()) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
            map << format("{:x} {:x} {}\n", symbol.st_value, symbol.st_size, name);
    }
}

}  // namespace

Announcement::Announcement(std::string object, uint64_t address, bool tell_perf) : object_(std::move(object)) {
    move_to(object_, address);
    const std::lock_guard lock(list_mutex);
    if (tell_perf) write_perf_map(object_);
    link_ = {__jit_debug_descriptor.first, nullptr, object_.data(), object_.size()};
    if (link_.next) link_.next->previous = &link_;
    __jit_debug_descriptor.first = &link_;
    tell_gdb(Action::added, link_);
}

Announcement::~Announcement() {
    const std::lock_guard lock(list_mutex);
    (link_.previous ? link_.previous->next : __jit_debug_descriptor.first) = link_.next;
    if (link_.next) link_.next->previous = link_.previous;
    tell_gdb(Action::removed, link_);
}

}  // namespace zluda::cpu
