#include "zluda/loader_hooks/compilers.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "zluda/compiler_shims/interface.h"

namespace zluda::hooks {
namespace {

using shims::Original;
using shims::Word;

// The loader's lock guards changes to these tables.

struct Copy {
    const link_map* library;
    ElfW(Sym) * symbols;
    Original functions[shims::function_count];
};

struct Slot {
    Copy* copy;
    shims::Function function;
    Original original;
};

/// A process may hold several copies of the libraries, each with about ten versions of a function.
constexpr size_t max_copies = 16, max_slots = 512;
Copy copies[max_copies];
Slot slots[max_slots];
const char* shims_folder;

shims::Entry find_entry() {
    char path[PATH_MAX];
    std::snprintf(path, sizeof path, "%s%s", shims_folder, shims::library_name);
    void* library = dlmopen(LM_ID_BASE, path, RTLD_NOW | RTLD_LOCAL);
    if (!library) std::fprintf(stderr, "zluda: the installation is incomplete: %s\n", dlerror());
    return library ? reinterpret_cast<shims::Entry>(dlsym(library, shims::entry_name)) : nullptr;
}

[[gnu::noinline]] int call_shim(Word a, Word b, Word c, Word d, Word e, size_t index) {
    static std::atomic<shims::Entry> entry;
    if (!entry) entry = find_entry();
    const Slot& slot = slots[index];
    if (!entry) return slot.original(a, b, c, d, e);
    return entry.load()({slot.function, slot.original, slot.copy->functions, {a, b, c, d, e}});
}

template <size_t index>
int enter_slot(Word a, Word b, Word c, Word d, Word e) {
    return call_shim(a, b, c, d, e, index);
}

template <size_t... index>
constexpr std::array<Original, max_slots> slot_entries(std::index_sequence<index...>) {
    return {enter_slot<index>...};
}

/// Takes NAME and __NAME_MAJOR_MINOR. Returns function_count for all others.
shims::Function function_named(const char* symbol) {
    if (std::strncmp(symbol, "__", 2) == 0) symbol += 2;
    const auto matches = [symbol](const char* name) {
        const size_t length = std::strlen(name);
        return std::strncmp(symbol, name, length) == 0 &&
               symbol[length + std::strspn(symbol + length, "_0123456789")] == '\0';
    };
    return static_cast<shims::Function>(std::ranges::find_if(shims::function_names, matches) - shims::function_names);
}

ElfW(Dyn) * find_tag(const link_map& library, ElfW(Sxword) tag) {
    for (ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) return entry;
    }
    return nullptr;
}

/// Null also where the loader has not made the address absolute, which is where it cannot write the section.
template <typename T>
const T* find_table(const link_map& library, ElfW(Sxword) tag) {
    const ElfW(Dyn)* entry = find_tag(library, tag);
    return entry && entry->d_un.d_ptr >= library.l_addr ? reinterpret_cast<const T*>(entry->d_un.d_ptr) : nullptr;
}

/// Only the hash tables tell it.
size_t symbol_count(const link_map& library) {
    if (const auto* table = find_table<uint32_t>(library, DT_HASH)) return table[1];
    const auto* table = find_table<uint32_t>(library, DT_GNU_HASH);
    if (!table) return 0;
    const uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
    const uint32_t* buckets = table + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    const uint32_t* chains = buckets + bucket_count;
    uint32_t last = *std::max_element(buckets, chains);
    if (last < first_hashed) return 0;
    while (!(chains[last - first_hashed] & 1)) ++last;
    return last + 1;
}

bool redirect(ElfW(Sym) & symbol, shims::Function function, Copy& copy) {
    static constexpr auto entries = slot_entries(std::make_index_sequence<max_slots>());
    Slot* slot = std::ranges::find(slots, nullptr, &Slot::copy);
    if (slot == std::end(slots)) return false;
    *slot = {&copy, function, reinterpret_cast<Original>(copy.library->l_addr + symbol.st_value)};
    copy.functions[function] = slot->original;
    symbol.st_value = reinterpret_cast<Word>(entries[slot - slots]) - copy.library->l_addr;
    return true;
}

bool redirect_all(link_map& library) {
    const auto* symbols = find_table<ElfW(Sym)>(library, DT_SYMTAB);
    const auto* names = find_table<char>(library, DT_STRTAB);
    const size_t count = symbol_count(library);
    Copy* copy = std::ranges::find(copies, nullptr, &Copy::library);
    if (!symbols || !names || count == 0 || copy == std::end(copies)) return false;
    auto* changed = static_cast<ElfW(Sym)*>(std::malloc(count * sizeof *symbols));
    if (!changed) return false;
    for (Slot& slot : slots) {
        if (slot.copy == copy) slot.copy = nullptr;
    }
    std::free(copy->symbols);
    *copy = {&library, changed};
    std::copy_n(symbols, count, changed);
    for (size_t i = 0; i < count; ++i) {
        const shims::Function function = function_named(names + symbols[i].st_name);
        if (function == shims::function_count || symbols[i].st_shndx == SHN_UNDEF) continue;
        if (!redirect(changed[i], function, *copy)) return false;
    }
    find_tag(library, DT_SYMTAB)->d_un.d_ptr = reinterpret_cast<Word>(changed);
    return true;
}

}  // namespace

void attach_shims(link_map& library, const char* folder) {
    shims_folder = folder;
    if (!redirect_all(library))
        std::fprintf(stderr, "zluda: %s gets no shim, so its cubins may lack PTX\n", library.l_name);
}

void detach_shims(const link_map& library) {
    Copy* copy = std::ranges::find(copies, &library, &Copy::library);
    if (copy == std::end(copies)) return;
    // At the process's exit a library is closed but may still be called, so the rest stays until the place is needed.
    copy->library = nullptr;
}

}  // namespace zluda::hooks
