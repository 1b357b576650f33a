#include "support/os/library.h"

#include "support/error.h"
#include "support/os/windows/win32.h"

namespace zluda::os {

Library::Library(const std::string& name) {
    const bool has_folder = name.find_first_of("/\\") != std::string::npos;
    // A missing dependency must not raise a dialog.
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
    handle_ = has_folder ? LoadLibraryExW(wide_path(name).c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH)
                         : LoadLibraryW(wide(name).c_str());
    const DWORD cause = GetLastError();
    SetThreadErrorMode(mode, nullptr);
    if (handle_) return;
    const bool is_there = SearchPathW(nullptr, wide(name).c_str(), nullptr, 0, nullptr, nullptr);
    if (!is_there) fail(Status::not_found, "{}: cannot open the library: there is no such file", name);
    fail(Status::not_found, "{}: {}", name,
         cause == ERROR_MOD_NOT_FOUND ? "a library that it needs is missing" : error_text(cause));
}

void* Library::find(const char* symbol) const {
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

}  // namespace zluda::os
