// Puts the shims in front of each copy of NVRTC and nvJitLink that a program loads.
//
// The copy itself is loaded, since programs find their headers by its path. Only its table of symbols is exchanged,
// so every way to reach a function leads to the shim: dlsym, a call, or an address that the loader fills in.
#pragma once

#include <link.h>

namespace zluda::hooks {

/// Before the loader binds anything to the library. `folder` holds the shims, and must last.
void attach_shims(link_map& library, const char* folder);
void detach_shims(const link_map& library);

}  // namespace zluda::hooks
