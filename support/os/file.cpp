#include "support/os/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/error.h"
#include "support/os/descriptor.h"

namespace zluda::os {
namespace {

Descriptor open_to_read(const std::string& path, int flags = 0) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
    if (!file) fail_with_errno("read", path);
    return file;
}

void write_all(const std::string& path, int flags, std::string_view bytes, const std::string& shown_path) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
    if (!file) fail_with_errno("write", shown_path);
    while (!bytes.empty()) {
        const ssize_t count = write(file.get(), bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR) fail_with_errno("write", shown_path);
        if (count > 0) bytes.remove_prefix(count);
    }
    if (close(file.release()) != 0) fail_with_errno("write", shown_path);
}

}  // namespace

std::string read_file(const std::string& path) {
    constexpr size_t limit = size_t{2} << 30;
    const Descriptor file = open_to_read(path);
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

void write_file(const std::string& path, std::string_view bytes) { write_all(path, O_TRUNC, bytes, path); }

void replace_file(const std::string& path, std::string_view bytes) {
    // A rename would replace a link or a device, instead of writing to it.
    struct stat status{};
    if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) return write_file(path, bytes);

    const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    const std::string temporary = format("{}.{:x}-{:x}.part", path, gettid(), now);
    try {
        write_all(temporary, O_EXCL, bytes, path);
        if (std::rename(temporary.c_str(), path.c_str()) != 0) fail_with_errno("write", path);
    } catch (const Error&) {
        unlink(temporary.c_str());
        throw;
    }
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
