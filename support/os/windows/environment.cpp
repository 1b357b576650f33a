#include "support/os/environment.h"

#include <fcntl.h>
#include <io.h>

#include <cstdio>

#include "support/os/windows/win32.h"
// It needs the types of windows.h.
#include <shellapi.h>

namespace zluda::os {

// The C library's getenv has a copy in the local code page, which misses what a program with another one sets.
std::optional<std::string> find_variable(const char* name) {
    std::wstring value(32768, L'\0');
    SetLastError(ERROR_SUCCESS);
    const DWORD length = GetEnvironmentVariableW(wide(name).c_str(), value.data(), value.size());
    if (length == 0 && GetLastError() == ERROR_ENVVAR_NOT_FOUND) return std::nullopt;
    return narrow(std::wstring_view(value).substr(0, length));
}

void set_variable(const char* name, const std::optional<std::string>& value) {
    SetEnvironmentVariableW(wide(name).c_str(), value ? wide(*value).c_str() : nullptr);
}

std::string home_folder() { return variable("USERPROFILE"); }
std::string user_cache_folder() { return variable("LOCALAPPDATA"); }

std::vector<std::string> start_program(int, char**) {
    for (FILE* stream : {stdin, stdout}) _setmode(_fileno(stream), _O_BINARY);
    int count = 0;
    wchar_t** given = CommandLineToArgvW(GetCommandLineW(), &count);
    std::vector<std::string> arguments;
    for (int index = 0; index < count; ++index) arguments.push_back(narrow(given[index]));
    LocalFree(static_cast<void*>(given));
    return arguments;
}

}  // namespace zluda::os
