#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/os/descriptor.h"

namespace zluda::os {

/// A new file that grows without a system call for each piece, and keeps all that was added if the process dies.
/// Until `trim`, zero bytes follow its end. Failures throw.
class AppendFile {
public:
    explicit AppendFile(std::string path);
    AppendFile(const AppendFile&) = delete;
    /// Does not trim, so that a forked child can let go of its parent's file.
    ~AppendFile();

    void append(std::string_view bytes);
    /// Later pieces are written one by one.
    void trim();

private:
    void unmap();

    const std::string path_;
    Descriptor file_;
    [[maybe_unused]] char* window_ = nullptr;
    [[maybe_unused]] uint64_t size_ = 0;
    bool trimmed_ = false;
};

}  // namespace zluda::os
