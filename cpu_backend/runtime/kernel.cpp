#include "cpu_backend/runtime/kernel.h"

#include <algorithm>

#include "cpu_backend/elf_file.h"
#include "cpu_backend/runtime/imports.h"
#include "support/bits.h"

namespace zluda::cpu {
namespace {

#if defined(__x86_64__)
constexpr uint32_t this_machine = EM_X86_64, relative = R_X86_64_RELATIVE;
constexpr uint32_t symbolic[] = {R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT};
#else
constexpr uint32_t this_machine = EM_AARCH64, relative = R_AARCH64_RELATIVE;
constexpr uint32_t symbolic[] = {R_AARCH64_ABS64, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT};
#endif

constexpr uint64_t max_image_bytes = uint64_t{1} << 31;
/// Blocks that wait for each other get a host thread each, so many of them would only take turns.
constexpr uint32_t max_resident_blocks = 4;

char* place_in(const system::Pages& image, uint64_t offset, uint64_t bytes) {
    if (offset > image.size() || bytes > image.size() - offset) ElfFile::damaged();
    return image.data() + offset;
}

uint64_t image_bytes(const ElfFile& file) {
    uint64_t bytes = 1;
    for (const Elf64_Phdr& segment : file.segments) {
        if (segment.p_vaddr > max_image_bytes || segment.p_memsz > max_image_bytes) ElfFile::damaged();
        if (segment.p_type == PT_LOAD) bytes = std::max(bytes, segment.p_vaddr + segment.p_memsz);
    }
    return bytes;
}

void relocate(const ElfFile& file, const Elf64_Shdr& section, const system::Pages& image) {
    const Elf64_Shdr& symbol_section = file.linked(section);
    const auto symbols = file.entries<Elf64_Sym>(symbol_section);
    for (const Elf64_Rela& relocation : file.entries<Elf64_Rela>(section)) {
        const uint32_t type = ELF64_R_TYPE(relocation.r_info), symbol = ELF64_R_SYM(relocation.r_info);
        uint64_t value = image.address();
        if (type != relative) {
            if (std::ranges::count(symbolic, type) == 0 || symbol >= symbols.size()) ElfFile::damaged();
            const std::string_view name = file.name_of(symbols[symbol], symbol_section);
            value = reinterpret_cast<uint64_t>(find_import(name));
            if (!value) fail(Status::not_supported, "the kernel calls {}, which the CPU device lacks", name);
        }
        value += relocation.r_addend;
        std::memcpy(place_in(image, relocation.r_offset, sizeof value), &value, sizeof value);
    }
}

}  // namespace

Kernel::Kernel(const backend::Code& code, const Options& options) : checks_(options.checks) {
    if (code.kernels.size() != 1) fail(Status::invalid_value, "a code object to load holds exactly one kernel");
    facts_ = code.kernels[0].facts;
    const ElfFile file(code.bytes);
    if (file.header.e_machine != this_machine) {
        fail(Status::invalid_image, "kernel {} was compiled for another kind of processor", name());
    }
    const system::Pages& image = image_.emplace(image_bytes(file));
    for (const Elf64_Phdr& segment : file.segments) {
        if (segment.p_type != PT_LOAD) continue;
        std::ranges::copy(file.slice(segment.p_offset, segment.p_filesz),
                          place_in(image, segment.p_vaddr, segment.p_filesz));
    }
    for (const Elf64_Shdr& section : file.sections) {
        if (section.sh_type == SHT_RELA && (section.sh_flags & SHF_ALLOC)) relocate(file, section, image);
    }
    for (const auto& [symbol_name, symbol] : file.symbols()) {
        if (symbol_name == name()) entry_ = reinterpret_cast<Entry>(place_in(image, symbol.st_value, 1));
        if (symbol_name == name() + checks::variables_suffix)
            shared_variables_ =
                reinterpret_cast<const checks::SharedVariable*>(place_in(image, symbol.st_value, symbol.st_size));
        if (symbol_name == name() + descriptor_suffix) {
            std::memcpy(&descriptor_, place_in(image, symbol.st_value, sizeof descriptor_), sizeof descriptor_);
        }
    }
    if (!entry_ || !descriptor_.lanes) ElfFile::damaged();
    system::protect(image.address(), image.size(), system::Protection::read_execute);
    __builtin___clear_cache(image.data(), image.data() + image.size());
    announcement_.emplace(code.bytes, image.address(), options.perf_map);
}

uint32_t resident_blocks(uint32_t block_threads, uint64_t shared_bytes) {
    const uint64_t by_threads = 2 * ptx::max_block_threads / align_up(std::max(block_threads, 1U), ptx::warp_size);
    const uint64_t by_memory = ptx::max_shared_bytes / std::max<uint64_t>(shared_bytes, 1);
    return std::min({by_threads, by_memory, uint64_t{max_resident_blocks}});
}

uint32_t Kernel::blocks_per_multiprocessor(uint32_t block_threads, uint32_t dynamic_shared_bytes) const {
    return resident_blocks(block_threads, uint64_t{facts_.static_shared_bytes} + dynamic_shared_bytes);
}

}  // namespace zluda::cpu
