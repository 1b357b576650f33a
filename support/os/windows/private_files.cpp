#include "support/os/private_files.h"

#include <filesystem>
#include <memory>

#include "support/error.h"
#include "support/os/file.h"
#include "support/os/windows/win32.h"
// These need the types of windows.h.
#include <aclapi.h>
#include <sddl.h>

namespace zluda::os {
namespace {

using Local = std::unique_ptr<void, decltype(&LocalFree)>;

std::vector<char> own_user() {
    HANDLE opened = nullptr;
    OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &opened);
    const Descriptor token = own(opened);
    std::vector<char> user(sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE);
    DWORD bytes = 0;
    if (!GetTokenInformation(opened, TokenUser, user.data(), user.size(), &bytes))
        fail_with_last_error("identify", "the user");
    return user;
}

PSID sid_in(const std::vector<char>& user) { return reinterpret_cast<const TOKEN_USER*>(user.data())->User.Sid; }

/// Administrators and the system can change any file anyway.
bool is_trusted(PSID sid, PSID user) {
    return EqualSid(sid, user) || IsWellKnownSid(sid, WinLocalSystemSid) ||
           IsWellKnownSid(sid, WinBuiltinAdministratorsSid) || IsWellKnownSid(sid, WinCreatorOwnerSid) ||
           IsWellKnownSid(sid, WinCreatorOwnerRightsSid);
}

void require_private(const std::string& path) {
    PSID owner = nullptr;
    PACL rules = nullptr;
    PSECURITY_DESCRIPTOR description = nullptr;
    if (const DWORD code = GetNamedSecurityInfoW(wide_path(path).c_str(), SE_FILE_OBJECT,
                                                 OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner,
                                                 nullptr, &rules, nullptr, &description)) {
        SetLastError(code);
        fail_with_last_error("examine", path);
    }
    const Local held(description, LocalFree);
    const std::vector<char> user = own_user();
    if (!owner || !is_trusted(owner, sid_in(user))) fail(Status::operating_system, "{} belongs to another user", path);
    constexpr DWORD changing =
        FILE_WRITE_DATA | FILE_APPEND_DATA | WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
    bool is_open = !rules;
    for (DWORD index = 0; rules && index < rules->AceCount; ++index) {
        ACCESS_ALLOWED_ACE* rule = nullptr;
        GetAce(rules, index, reinterpret_cast<void**>(&rule));
        is_open |= rule->Header.AceType == ACCESS_ALLOWED_ACE_TYPE && (rule->Mask & changing) &&
                   !is_trusted(&rule->SidStart, sid_in(user));
    }
    if (is_open)
        fail(Status::operating_system, "other users can write to {}; remove it, or choose another place", path);
}

}  // namespace

void make_private_folder(const std::string& path) {
    std::error_code reported_below;
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), reported_below);
    wchar_t* name = nullptr;
    if (!ConvertSidToStringSidW(sid_in(own_user()), &name)) fail_with_last_error("identify", "the user");
    const Local held_name(name, LocalFree);
    // Full access for the user alone, which files inherit, and nothing from the parent.
    SECURITY_ATTRIBUTES attributes{.nLength = sizeof attributes};
    if (!ConvertStringSecurityDescriptorToSecurityDescriptorW((L"D:P(A;OICI;FA;;;" + std::wstring(name) + L")").c_str(),
                                                              SDDL_REVISION_1, &attributes.lpSecurityDescriptor,
                                                              nullptr)) {
        fail_with_last_error("create", path);
    }
    const Local held(attributes.lpSecurityDescriptor, LocalFree);
    if (!CreateDirectoryW(wide_path(path).c_str(), &attributes) && GetLastError() != ERROR_ALREADY_EXISTS)
        fail_with_last_error("create", path);
    require_private(path);
}

std::string read_private_file(const std::string& path) {
    require_private(path);
    return read_file(path);
}

void replace_private_file(const std::string& path, std::string_view bytes) { replace_file(path, bytes); }

}  // namespace zluda::os
