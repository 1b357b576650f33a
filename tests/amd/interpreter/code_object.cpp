#include "tests/amd/interpreter/code_object.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "support/bits.h"
#include "support/elf.h"

namespace amdgpu {
namespace {

constexpr unsigned abi_version_5 = 3, metadata_note = 32, relative_relocation = 13;

struct Image {
    const std::byte* bytes;

    const Elf64_Ehdr& header() const { return *reinterpret_cast<const Elf64_Ehdr*>(bytes); }
    template <typename T>
    std::span<const T> array(uint64_t offset, uint64_t count) const {
        return {reinterpret_cast<const T*>(bytes + offset), count};
    }
    std::span<const Elf64_Phdr> segments() const { return array<Elf64_Phdr>(header().e_phoff, header().e_phnum); }
    std::span<const Elf64_Shdr> sections() const { return array<Elf64_Shdr>(header().e_shoff, header().e_shnum); }
    template <typename T>
    std::span<const T> entries(const Elf64_Shdr& section) const {
        return array<T>(section.sh_offset, section.sh_size / sizeof(T));
    }

    nlohmann::json metadata() const {
        for (const Elf64_Phdr& segment : segments()) {
            if (segment.p_type != PT_NOTE) continue;
            const Elf64_Nhdr& note = array<Elf64_Nhdr>(segment.p_offset, 1)[0];
            const auto text =
                array<uint8_t>(segment.p_offset + sizeof note + zluda::align_up(note.n_namesz, 4), note.n_descsz);
            if (note.n_type == metadata_note) return nlohmann::json::from_msgpack(text.begin(), text.end());
        }
        throw Rejection(false, "no metadata");
    }

    std::map<std::string, uint64_t> symbols() const {
        std::map<std::string, uint64_t> values;
        for (const Elf64_Shdr& section : sections()) {
            if (section.sh_type != SHT_DYNSYM) continue;
            for (const Elf64_Sym& symbol : entries<Elf64_Sym>(section).subspan(1)) {
                const std::string name = &entries<char>(sections()[section.sh_link])[symbol.st_name];
                if (symbol.st_shndx == SHN_UNDEF) throw Rejection(false, name + " is undefined");
                values[name] = symbol.st_value;
            }
        }
        return values;
    }

    Region load(Memory& memory) const {
        uint64_t end = 0;
        for (const Elf64_Phdr& segment : segments()) end = std::max(end, segment.p_vaddr + segment.p_memsz);
        const Region region = memory.allocate(end, Region::Kind::device);
        std::memset(region.contents, 0, end);
        for (const Elf64_Phdr& segment : segments()) {
            if (segment.p_type == PT_LOAD)
                std::memcpy(region.contents + segment.p_vaddr, bytes + segment.p_offset, segment.p_filesz);
        }
        for (const Elf64_Shdr& section : sections()) {
            if (section.sh_type != SHT_RELA) continue;
            for (const Elf64_Rela& relocation : entries<Elf64_Rela>(section)) {
                if (ELF64_R_TYPE(relocation.r_info) != relative_relocation) throw Violation("an unknown relocation");
                const uint64_t value = region.address + relocation.r_addend;
                std::memcpy(region.contents + relocation.r_offset, &value, sizeof value);
            }
        }
        return region;
    }
};

}  // namespace

CodeObject::CodeObject(const void* bytes, const Processor& processor, Memory& memory)
    : memory_(memory), decoder_(processor) {
    const Image image{static_cast<const std::byte*>(bytes)};
    if (std::memcmp(bytes, ELFMAG, SELFMAG) != 0 || image.header().e_machine != EM_AMDGPU ||
        image.header().e_type != ET_DYN) {
        throw Rejection(false, "not a linked AMDGPU code object");
    }
    if (image.header().e_ident[EI_ABIVERSION] != abi_version_5) throw Rejection(false, "not of version 5");
    const nlohmann::json metadata = image.metadata();
    const std::string target = metadata.at("amdhsa.target");
    if (target != "amdgcn-amd-amdhsa--" + processor.name) throw Rejection(true, "made for " + target);
    const std::map<std::string, uint64_t> symbols = image.symbols();

    const std::lock_guard lock(memory);
    region_ = image.load(memory);
    decoded_.resize(region_.bytes / 4);
    for (const nlohmann::json& entry : metadata.at("amdhsa.kernels")) {
        const uint64_t place = symbols.at(entry.at(".symbol"));
        Kernel& kernel = kernels_.emplace_back(Kernel{.object = this, .name = entry.at(".name")});
        std::memcpy(&kernel.descriptor, region_.contents + place, sizeof kernel.descriptor);
        kernel.entry = region_.address + place + kernel.descriptor.entry_offset;
        kernel.argument_bytes = entry.at(".kernarg_segment_size");
        kernel.max_threads = entry.at(".max_flat_workgroup_size");
        kernel.vector_registers = entry.at(".vgpr_count");
        kernel.has_dynamic_stack = entry.value(".uses_dynamic_stack", false);
        for (const nlohmann::json& argument : entry.value(".args", nlohmann::json::array())) {
            kernel.arguments.push_back({argument.at(".value_kind"), argument.at(".offset"), argument.at(".size")});
        }
    }
}

CodeObject::~CodeObject() {
    const std::lock_guard lock(memory_);
    memory_.release(region_.address);
}

const Decoded& CodeObject::instruction_at(uint64_t address) {
    const uint64_t offset = address - region_.address;
    if (offset % 4 || offset / 4 >= decoded_.size()) throw Fault(false, format("a jump to {:#x}", address));
    std::unique_ptr<Decoded>& decoded = decoded_[offset / 4];
    if (!decoded)
        decoded = std::make_unique<Decoded>(decoder_.decode({region_.contents + offset, region_.bytes - offset}));
    return *decoded;
}

}  // namespace amdgpu
