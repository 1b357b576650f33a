#include "support/os/windows/win32.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "support/error.h"

namespace zluda::os {

Descriptor::~Descriptor() {
    if (*this) CloseHandle(handle_of(*this));
}

std::wstring wide(std::string_view text) {
    std::wstring result(text.size(), L'\0');
    result.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), text.size(), result.data(), result.size()));
    return result;
}

std::string narrow(std::wstring_view text) {
    std::string result(3 * text.size(), '\0');
    result.resize(
        WideCharToMultiByte(CP_UTF8, 0, text.data(), text.size(), result.data(), result.size(), nullptr, nullptr));
    return result;
}

std::wstring wide_path(const std::string& path) {
    std::wstring given = wide(path), full(GetFullPathNameW(given.c_str(), 0, nullptr, nullptr), L'\0');
    if (full.empty()) return given;
    full.resize(GetFullPathNameW(given.c_str(), full.size(), full.data(), nullptr));
    if (full.size() < MAX_PATH - 12 || full.starts_with(L"\\\\?\\")) return full;
    return full.starts_with(L"\\\\") ? L"\\\\?\\UNC" + full.substr(1) : L"\\\\?\\" + full;
}

std::string error_text(DWORD code) {
    wchar_t text[512];
    const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, code, 0,
                                        text, std::size(text), nullptr);
    const std::string reason = narrow({text, length});
    return length ? reason.substr(0, reason.find_last_not_of(" .\r\n") + 1) : format("Windows error {}", code);
}

void fail_with_last_error(std::string_view action, std::string_view subject) {
    const DWORD code = GetLastError();
    const bool is_missing = code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND;
    fail(is_missing ? Status::not_found : Status::operating_system, "cannot {} {}: {}", action, subject,
         error_text(code));
}

void fail_with_errno(std::string_view action, std::string_view subject) {
    const int code = errno;
    fail(code == ENOENT ? Status::not_found : Status::operating_system, "cannot {} {}: {}", action, subject,
         std::generic_category().message(code));
}

std::wstring command_line(const std::vector<std::string>& command) {
    std::string line;
    for (const std::string& argument : command) {
        if (!line.empty()) line += ' ';
        if (!argument.empty() && argument.find_first_of(" \t\n\v\"") == std::string::npos) {
            line += argument;
            continue;
        }
        // Backslashes are literal, except in a run that ends at a quote.
        line += '"';
        size_t backslashes = 0;
        for (const char c : argument) {
            if (c == '"') line.append(backslashes + 1, '\\');
            backslashes = c == '\\' ? backslashes + 1 : 0;
            line += c;
        }
        line.append(backslashes, '\\') += '"';
    }
    return wide(line);
}

Child start_child(const std::vector<std::string>& command, HANDLE input, HANDLE output, HANDLE errors, DWORD flags,
                  const std::string& folder) {
    std::vector<Descriptor> copies;
    std::vector<HANDLE> inherited;
    const auto inherit = [&](HANDLE original) -> HANDLE {
        HANDLE copy = nullptr, self = GetCurrentProcess();
        if (original == INVALID_HANDLE_VALUE ||
            !DuplicateHandle(self, original, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS)) {
            return nullptr;
        }
        copies.push_back(own(copy));
        return inherited.emplace_back(copy);
    };
    STARTUPINFOEXW startup{.StartupInfo{.cb = sizeof startup,
                                        .dwFlags = STARTF_USESTDHANDLES,
                                        .hStdInput = inherit(input),
                                        .hStdOutput = inherit(output),
                                        .hStdError = inherit(errors)}};
    SIZE_T bytes = 0;
    InitializeProcThreadAttributeList(nullptr, 1, 0, &bytes);
    std::vector<char> attributes(bytes);
    startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
    InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &bytes);
    if (!inherited.empty()) {
        UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited.data(),
                                  inherited.size() * sizeof(HANDLE), nullptr, nullptr);
    }
    PROCESS_INFORMATION started{};
    const bool is_started =
        CreateProcessW(nullptr, command_line(command).data(), nullptr, nullptr, !inherited.empty(),
                       flags | EXTENDED_STARTUPINFO_PRESENT, nullptr, folder.empty() ? nullptr : wide(folder).c_str(),
                       &startup.StartupInfo, &started);
    const DWORD cause = GetLastError();
    DeleteProcThreadAttributeList(startup.lpAttributeList);
    SetLastError(cause);
    if (!is_started) fail_with_last_error("run", command[0]);
    return {own(started.hProcess), own(started.hThread)};
}

}  // namespace zluda::os
