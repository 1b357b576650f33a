#include "support/os/append_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

namespace zluda::os {
namespace {

constexpr uint64_t window_bytes = 1 << 20;

}  // namespace

AppendFile::AppendFile(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    if (!file_) fail_with_errno("write", path_);
}

AppendFile::~AppendFile() { unmap(); }

void AppendFile::unmap() {
    if (window_) munmap(std::exchange(window_, nullptr), window_bytes);
}

void AppendFile::append(std::string_view bytes) {
    while (!bytes.empty()) {
        if (!window_) {
            // Passing the limit would end the process, and so would touching a page for which the disk has no room.
            rlimit limit{};
            errno = EFBIG;
            if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_ + window_bytes > limit.rlim_cur)
                fail_with_errno("write", path_);
        }
        ssize_t count = 0;
        if (trimmed_) {
            count = pwrite(file_.get(), bytes.data(), bytes.size(), size_);
            if (count < 0) fail_with_errno("write", path_);
        } else {
            if (!window_) {
                errno = posix_fallocate(file_.get(), size_, window_bytes);
                void* memory =
                    errno ? MAP_FAILED : mmap(nullptr, window_bytes, PROT_WRITE, MAP_SHARED, file_.get(), size_);
                if (memory == MAP_FAILED) fail_with_errno("write", path_);
                window_ = static_cast<char*>(memory);
            }
            count = bytes.copy(window_ + size_ % window_bytes, window_bytes - size_ % window_bytes);
        }
        bytes.remove_prefix(count);
        size_ += count;
        if (size_ % window_bytes == 0) unmap();
    }
}

void AppendFile::trim() {
    unmap();
    trimmed_ = true;
    if (ftruncate(file_.get(), size_) != 0) fail_with_errno("write", path_);
}

}  // namespace zluda::os
