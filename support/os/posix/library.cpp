#include "support/os/library.h"

#include <dlfcn.h>

#include "support/error.h"

namespace zluda::os {

Library::Library(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (!handle_) throw Error(Status::not_found, dlerror());
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

}  // namespace zluda::os
