// How the loader's hooks call the shims for NVRTC and nvJitLink. It needs no C++ library.
#pragma once

#include <cstdint>

namespace zluda::shims {

/// The functions that have a shim, in the order of `function_names`.
enum Function : uint8_t { compile, create, destroy, add_data, add_file, cubin_size, cubin, function_count };

/// nvJitLink also exports each as __NAME_MAJOR_MINOR, for every release that it is compatible with.
inline constexpr const char* function_names[function_count] = {
    "nvrtcCompileProgram",         "nvJitLinkCreate",        "nvJitLinkDestroy", "nvJitLinkAddData", "nvJitLinkAddFile",
    "nvJitLinkGetLinkedCubinSize", "nvJitLinkGetLinkedCubin"};

/// All of them take at most five integers or pointers, and return 0 for success.
using Word = uintptr_t;
using Original = int (*)(Word, Word, Word, Word, Word);

/// A call of the program's, to the copy of the library that it brought.
struct Call {
    Function function;
    Original original;
    const Original* siblings;  ///< the same copy's functions, by Function
    Word arguments[5];
};

inline constexpr const char* library_name = "libzluda-shims.so.1";
inline constexpr const char* entry_name = "zluda_forward_call";
using Entry = int (*)(const Call& call);

}  // namespace zluda::shims
