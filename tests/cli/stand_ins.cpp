// Libraries that take the place of NVIDIA's, and of a program's own, in the tests of the loader's hooks.
#include <cstdio>

#define EXPORT extern "C" __attribute__((visibility("default")))

#if defined(DRIVER)

EXPORT int cuMulticastCreate() { return 0; }
EXPORT int cuDriverGetVersion(int* version) {
    *version = 1;
    return 0;
}

#elif defined(COMPILER)

static int print_options(int count, const char* const* options) {
    for (int i = 0; i < count; ++i) std::printf("%s ", options[i]);
    return 0;
}
EXPORT int nvrtcCompileProgram(void*, int count, const char* const* options) { return print_options(count, options); }
EXPORT int __nvJitLinkCreate_13_0(void*, int count, const char* const* options) {
    return print_options(count, options);
}

#elif defined(COMPILING)

extern "C" int nvrtcCompileProgram(void*, int, const char* const*);
EXPORT int compile() { return nvrtcCompileProgram(nullptr, 0, nullptr); }

#else

extern "C" int cuDriverGetVersion(int*);
extern "C" int cuMulticastCreate();
EXPORT int ask_version(int* version) { return version ? cuDriverGetVersion(version) : cuMulticastCreate(); }

#endif
