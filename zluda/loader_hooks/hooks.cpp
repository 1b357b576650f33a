// libzluda-hooks.so, which `zluda run` gives the dynamic loader through LD_AUDIT. It does two things.
//
// It makes our libraries win however a program asks for NVIDIA's: by name, through DT_RPATH, or by absolute path.
//
// It puts our shims in front of the program's own NVRTC and nvJitLink; see compilers.h.
//
// It is loaded into every child process, in a namespace of its own, so it uses nothing but the C library.
#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "zluda/loader_hooks/compilers.h"

#define ZLUDA_EXPORT extern "C" __attribute__((visibility("default")))

namespace {

struct Replacement {
    const char* name;  ///< without its version
    const char* version = ".1";
    bool takes_any_version = true;  ///< else only its own, and a request that names none
    char path[PATH_MAX];
};

char own_folder[PATH_MAX / 2];
Replacement replacements[] = {{"libcuda.so"},
                              {"libnvidia-ml.so"},
                              {"libcublas.so", ".13", false},
                              {"libcublas.so", ".12", false},
                              {"libcublasLt.so", ".13", false},
                              {"libcublasLt.so", ".12", false},
                              {"libcudnn.so", ".9", false},
                              {"libcufft.so", ".12", false},
                              {"libcufft.so", ".11", false}};

bool starts_with(const char* text, const char* start) { return std::strncmp(text, start, std::strlen(start)) == 0; }

const char* file_name(const char* path) {
    const char* slash = std::strrchr(path, '/');
    return slash ? slash + 1 : path;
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
        std::snprintf(replacement.path, sizeof replacement.path, "%s%s%s%s", own_folder,
                      is_dumped ? "../zluda-dump/" : "", replacement.name, replacement.version);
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
            if (*version && !replacement.takes_any_version && !starts_with(version, replacement.version)) continue;
            if (version[std::strspn(version, ".0123456789")] == '\0') return replacement.path;
        }
    }
    return const_cast<char*>(name);
}

ZLUDA_EXPORT unsigned la_objopen(link_map* object, Lmid_t, uintptr_t*) {
    const char* name = file_name(object->l_name);
    const bool compiles = starts_with(name, "libnvrtc") || starts_with(name, "libnvJitLink");
    if (compiles && !starts_with(name, "libnvrtc-builtins")) zluda::hooks::attach_shims(*object, own_folder);
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the loader's declaration
ZLUDA_EXPORT unsigned la_objclose(uintptr_t* cookie) {
    zluda::hooks::detach_shims(*reinterpret_cast<const link_map*>(*cookie));
    return 0;
}
