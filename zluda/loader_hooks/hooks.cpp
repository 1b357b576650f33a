// libzluda-hooks.so, which `zluda run` gives the dynamic loader through LD_AUDIT. It does two things.
//
// It makes our libraries win however a program asks for NVIDIA's: by name, through DT_RPATH, or by absolute path.
//
// It adds -lineinfo to the options of the program's own NVRTC and nvJitLink, with which they put the PTX into the
// cubin that they make. That is still an ordinary cubin, so a program's cache of them also suits NVIDIA's driver.
//
// It is loaded into every child process, in a namespace of its own, so it uses nothing but the C library.
#include <alloca.h>
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#define ZLUDA_EXPORT extern "C" __attribute__((visibility("default")))

namespace {

struct Replacement {
    const char* name;  ///< without its version
    char path[PATH_MAX];
};

char own_folder[PATH_MAX / 2];
Replacement replacements[] = {{"libcuda.so"}, {"libnvidia-ml.so"}};

bool starts_with(const char* text, const char* start) { return std::strncmp(text, start, std::strlen(start)) == 0; }

const char* file_name(const char* path) {
    const char* slash = std::strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/// nvrtcCompileProgram and nvJitLinkCreate both have this form.
using TakesOptions = int (*)(void* object, unsigned count, const char* const* options);

int call_keeping_ptx(TakesOptions function, void* object, unsigned count, const char* const* options) {
    constexpr unsigned max_options = 10000;
    if (count > max_options || (count > 0 && !options)) return function(object, count, options);
    auto** extended = static_cast<const char**>(alloca((count + 1) * sizeof(char*)));
    bool keeps_ptx = false;
    for (unsigned i = 0; i < count; ++i) {
        extended[i] = options[i];
        for (const char* option : {"-lineinfo", "--generate-line-info", "-G", "--device-debug"}) {
            keeps_ptx |= options[i] && std::strcmp(options[i], option) == 0;
        }
    }
    extended[count] = "-lineinfo";
    return function(object, keeps_ptx ? count : count + 1, extended);
}

/// A process may hold several copies of the libraries, each with several versions of a function.
constexpr size_t max_wrapped = 32;
std::atomic<TakesOptions> wrapped[max_wrapped];

template <size_t... slot>
constexpr std::array<TakesOptions, max_wrapped> make_wrappers(std::index_sequence<slot...>) {
    return {[](void* object, unsigned count, const char* const* options) {
        return call_keeping_ptx(wrapped[slot], object, count, options);
    }...};
}

TakesOptions wrapper_of(TakesOptions function) {
    constexpr auto wrappers = make_wrappers(std::make_index_sequence<max_wrapped>());
    for (size_t slot = 0; slot < max_wrapped; ++slot) {
        TakesOptions held = nullptr;
        if (wrapped[slot].compare_exchange_strong(held, function) || held == function) return wrappers[slot];
    }
    return function;
}

}  // namespace

ZLUDA_EXPORT unsigned la_version(unsigned version) {
    Dl_info own{};
    if (!dladdr(own_folder, &own)) return 0;
    const auto length = static_cast<int>(file_name(own.dli_fname) - own.dli_fname);
    std::snprintf(own_folder, sizeof own_folder, "%.*s", length, own.dli_fname);
    for (Replacement& replacement : replacements) {
        const char* dump = std::getenv("ZLUDA_DUMP");
        const bool is_dumped = &replacement == replacements && dump && *dump;
        std::snprintf(replacement.path, sizeof replacement.path, "%s%s%s.1", own_folder,
                      is_dumped ? "../zluda-dump/" : "", replacement.name);
    }
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

ZLUDA_EXPORT char* la_objsearch(const char* name, uintptr_t*, unsigned stage) {
    // The dumper opens the driver behind it by its path.
    const char* dumped = std::getenv("ZLUDA_DUMP_DRIVER");
    if (stage == LA_SER_ORIG && !starts_with(name, own_folder) && !(dumped && std::strcmp(name, dumped) == 0)) {
        for (Replacement& replacement : replacements) {
            if (!starts_with(file_name(name), replacement.name)) continue;
            const char* version = file_name(name) + std::strlen(replacement.name);
            if (version[std::strspn(version, ".0123456789")] == '\0') return replacement.path;
        }
    }
    return const_cast<char*>(name);
}

ZLUDA_EXPORT unsigned la_objopen(link_map* object, Lmid_t, uintptr_t*) {
    const char* name = file_name(object->l_name);
    const bool compiles = starts_with(name, "libnvrtc") || starts_with(name, "libnvJitLink");
    return LA_FLG_BINDFROM | (compiles ? LA_FLG_BINDTO : 0);
}

ZLUDA_EXPORT uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned, uintptr_t*, uintptr_t*, unsigned*, const char* name) {
    const bool takes_options = std::strcmp(name, "nvrtcCompileProgram") == 0 ||
                               std::strcmp(name, "nvJitLinkCreate") == 0 || starts_with(name, "__nvJitLinkCreate_");
    if (!takes_options) return symbol->st_value;
    return reinterpret_cast<uintptr_t>(wrapper_of(reinterpret_cast<TakesOptions>(symbol->st_value)));
}
