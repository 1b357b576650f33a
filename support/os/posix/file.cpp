#include "support/os/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/error.h"
#include "support/os/descriptor.h"
#include "support/os/private_files.h"

namespace zluda::os {
namespace {

Descriptor open_to_read(const std::string& path, int flags = 0) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
    if (!file) fail_with_errno("read", path);
    return file;
}

/// Passing the limit on a file's size would end the process with a signal.
void check_size_limit(const Descriptor& file, size_t bytes, const std::string& path) {
    rlimit limit{};
    struct stat status{};
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur) return;
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    errno = EFBIG;
    fail_with_errno("write", path);
}

void write_all(const std::string& path, int flags, mode_t mode, std::string_view bytes, const std::string& shown_path) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, mode));
    if (!file) fail_with_errno("write", shown_path);
    check_size_limit(file, bytes.size(), shown_path);
    while (!bytes.empty()) {
        const ssize_t count = write(file.get(), bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR) fail_with_errno("write", shown_path);
        if (count > 0) bytes.remove_prefix(count);
    }
    if (close(file.release()) != 0) fail_with_errno("write", shown_path);
}

std::string read_all(const Descriptor& file, const std::string& path) {
    constexpr size_t limit = size_t{2} << 30;

    struct stat status{};
    if (fstat(file.get(), &status) != 0) fail_with_errno("read", path);
    const auto check_size = [&](size_t bytes) {
        if (bytes > limit) fail(Status::invalid_value, "cannot read {}: it is larger than 2 GiB", path);
    };
    check_size(status.st_size);
    std::string bytes;
    bytes.reserve(status.st_size);
    char buffer[16384];
    while (const ssize_t count = read(file.get(), buffer, sizeof buffer)) {
        if (count < 0 && errno != EINTR) fail_with_errno("read", path);
        if (count < 0) continue;
        check_size(bytes.size() + count);
        bytes.append(buffer, count);
    }
    return bytes;
}

void write_and_rename(const std::string& path, mode_t mode, std::string_view bytes) {
    const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    const std::string temporary = format("{}.{:x}-{:x}.part", path, gettid(), now);
    try {
        write_all(temporary, O_EXCL, mode, bytes, path);
        if (std::rename(temporary.c_str(), path.c_str()) != 0) fail_with_errno("write", path);
    } catch (const Error&) {
        unlink(temporary.c_str());
        throw;
    }
}

mode_t require_private(const Descriptor& file, const std::string& path) {
    struct stat status{};
    if (fstat(file.get(), &status) != 0) fail_with_errno("examine", path);
    if (status.st_uid != geteuid()) fail(Status::operating_system, "{} belongs to another user", path);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        fail(Status::operating_system, "other users can write to {}; remove it, or choose another place", path);
    return status.st_mode;
}

}  // namespace

std::string read_file(const std::string& path) { return read_all(open_to_read(path), path); }
void write_file(const std::string& path, std::string_view bytes) { write_all(path, O_TRUNC, 0666, bytes, path); }

void replace_file(const std::string& path, std::string_view bytes) {
    // A rename would replace a link or a device, instead of writing to it.
    struct stat status{};
    if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) return write_file(path, bytes);
    write_and_rename(path, 0666, bytes);
}

void make_private_folder(const std::string& path) {
    std::error_code reported_below;
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), reported_below);
    if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail_with_errno("create", path);
    const Descriptor folder = open_to_read(path, O_DIRECTORY);
    const mode_t mode = require_private(folder, path);
    if (mode & (S_IRWXG | S_IRWXO)) fchmod(folder.get(), mode & S_IRWXU);
}

// The open file is what is checked, since a folder above it may be one that others can rename things in.
std::string read_private_file(const std::string& path) {
    const Descriptor file = open_to_read(path, O_NONBLOCK | O_NOFOLLOW);
    if (!S_ISREG(require_private(file, path)))
        fail(Status::invalid_value, "cannot read {}: it is not a regular file", path);
    return read_all(file, path);
}

void replace_private_file(const std::string& path, std::string_view bytes) {
    write_and_rename(path, S_IRUSR | S_IWUSR, bytes);
}

Permission permission_to_use(const std::string& path) {
    if (access(path.c_str(), R_OK | W_OK) == 0) return Permission::granted;
    return errno == ENOENT ? Permission::absent : Permission::denied;
}

std::string file_identity(const std::string& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) fail_with_errno("find", path);
    return format("{}:{}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

TemporaryFolder::TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "zluda-XXXXXX") {
    if (!mkdtemp(path_.data())) fail_with_errno("create", path_);
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

MappedFile::MappedFile(const std::string& path) {
    const Descriptor file = open_to_read(path, O_NONBLOCK);
    struct stat status{};
    if (fstat(file.get(), &status) != 0) fail_with_errno("read", path);
    if (!S_ISREG(status.st_mode)) fail(Status::invalid_value, "cannot read {}: it is not a regular file", path);
    if (status.st_size == 0) return;
    void* memory = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (memory == MAP_FAILED) fail_with_errno("read", path);
    bytes_ = {static_cast<const char*>(memory), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
    if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace zluda::os
