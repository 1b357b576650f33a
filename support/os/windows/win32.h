// What the files that call Windows share.
#pragma once

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <string>
#include <string_view>
#include <vector>

#include "support/os/descriptor.h"

namespace zluda::os {

std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);
/// Absolute, and in the form that may exceed 260 characters where it needs to.
std::wstring wide_path(const std::string& path);

/// Windows reports failure with a null handle in some calls, and with -1 in others.
inline Descriptor own(HANDLE handle) { return Descriptor(handle ? reinterpret_cast<intptr_t>(handle) : -1); }
inline HANDLE handle_of(const Descriptor& descriptor) { return reinterpret_cast<HANDLE>(descriptor.get()); }

std::string error_text(DWORD code);
/// Throws "cannot `action` `subject`: " and the reason that GetLastError gives.
[[noreturn]] void fail_with_last_error(std::string_view action, std::string_view subject);

/// Quoted so that the C library of the new process finds these arguments.
std::wstring command_line(const std::vector<std::string>& command);

struct Child {
    Descriptor process, thread;
};
/// The child inherits the three streams and nothing else. An empty `folder` is ours.
Child start_child(const std::vector<std::string>& command, HANDLE input, HANDLE output, HANDLE errors, DWORD flags = 0,
                  const std::string& folder = "");

}  // namespace zluda::os
