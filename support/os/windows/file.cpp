#include "support/os/file.h"

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "support/error.h"
#include "support/os/append_file.h"
#include "support/os/windows/win32.h"

namespace zluda::os {
namespace {

constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

Descriptor open(const std::string& path, DWORD access, DWORD creation) {
    return own(
        CreateFileW(wide_path(path).c_str(), access, share_all, nullptr, creation, FILE_ATTRIBUTE_NORMAL, nullptr));
}

Descriptor open_to_read(const std::string& path) {
    Descriptor file = open(path, GENERIC_READ, OPEN_EXISTING);
    if (!file) fail_with_last_error("read", path);
    return file;
}

void write_all(const Descriptor& file, std::string_view bytes, const std::string& path) {
    if (!file) fail_with_last_error("write", path);
    for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
        if (!WriteFile(handle_of(file), bytes.data(), std::min<size_t>(bytes.size(), 1 << 30), &count, nullptr))
            fail_with_last_error("write", path);
    }
}

std::string unique_suffix() {
    return format("{:x}-{:x}", GetCurrentThreadId(), std::chrono::steady_clock::now().time_since_epoch().count());
}

}  // namespace

std::string read_file(const std::string& path) {
    constexpr size_t limit = size_t{2} << 30;
    const Descriptor file = open_to_read(path);
    const auto check_size = [&](size_t bytes) {
        if (bytes > limit) fail(Status::invalid_value, "cannot read {}: it is larger than 2 GiB", path);
    };
    LARGE_INTEGER size{};
    GetFileSizeEx(handle_of(file), &size);
    check_size(size.QuadPart);
    std::string bytes;
    bytes.reserve(size.QuadPart);
    char buffer[16384];
    for (DWORD count = 1; count > 0; bytes.append(buffer, count)) {
        if (!ReadFile(handle_of(file), buffer, sizeof buffer, &count, nullptr) && GetLastError() != ERROR_BROKEN_PIPE)
            fail_with_last_error("read", path);
        check_size(bytes.size() + count);
    }
    return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
    write_all(open(path, GENERIC_WRITE, CREATE_ALWAYS), bytes, path);
}

void replace_file(const std::string& path, std::string_view bytes) {
    const std::string temporary = format("{}.{}.part", path, unique_suffix());
    try {
        write_all(open(temporary, GENERIC_WRITE, CREATE_NEW), bytes, path);
        // A reader, such as a virus scanner, holds up the rename for a moment.
        for (int attempt = 0;
             !MoveFileExW(wide_path(temporary).c_str(), wide_path(path).c_str(), MOVEFILE_REPLACE_EXISTING);
             Sleep(10)) {
            if (++attempt == 20) fail_with_last_error("write", path);
        }
    } catch (const Error&) {
        DeleteFileW(wide_path(temporary).c_str());
        throw;
    }
}

std::string file_identity(const std::string& path) {
    WIN32_FILE_ATTRIBUTE_DATA facts{};
    if (!GetFileAttributesExW(wide_path(path).c_str(), GetFileExInfoStandard, &facts))
        fail_with_last_error("find", path);
    return format("{}.{}:{}.{}", facts.nFileSizeHigh, facts.nFileSizeLow, facts.ftLastWriteTime.dwHighDateTime,
                  facts.ftLastWriteTime.dwLowDateTime);
}

Permission permission_to_use(const std::string& path) {
    if (open(path, GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING)) return Permission::granted;
    return GetLastError() == ERROR_ACCESS_DENIED ? Permission::denied : Permission::absent;
}

TemporaryFolder::TemporaryFolder()
    : path_((std::filesystem::temp_directory_path() / ("zluda-" + unique_suffix())).string()) {
    if (!CreateDirectoryW(wide_path(path_).c_str(), nullptr)) fail_with_last_error("create", path_);
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

MappedFile::MappedFile(const std::string& path) {
    const Descriptor file = open_to_read(path);
    LARGE_INTEGER size{};
    if (GetFileType(handle_of(file)) != FILE_TYPE_DISK || !GetFileSizeEx(handle_of(file), &size))
        fail(Status::invalid_value, "cannot read {}: it is not a regular file", path);
    if (size.QuadPart == 0) return;
    const Descriptor mapping = own(CreateFileMappingW(handle_of(file), nullptr, PAGE_READONLY, 0, 0, nullptr));
    const void* memory = mapping ? MapViewOfFile(handle_of(mapping), FILE_MAP_READ, 0, 0, 0) : nullptr;
    if (!memory) fail_with_last_error("read", path);
    bytes_ = {static_cast<const char*>(memory), static_cast<size_t>(size.QuadPart)};
}

MappedFile::~MappedFile() {
    if (!bytes_.empty()) UnmapViewOfFile(bytes_.data());
}

// Each piece is a system call here, and so no zero bytes ever follow the end.
AppendFile::AppendFile(std::string path) : path_(std::move(path)), file_(open(path_, GENERIC_WRITE, CREATE_NEW)) {
    if (!file_) fail_with_last_error("write", path_);
}

AppendFile::~AppendFile() = default;
void AppendFile::append(std::string_view bytes) { write_all(file_, bytes, path_); }
void AppendFile::trim() { trimmed_ = true; }

}  // namespace zluda::os
