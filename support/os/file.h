// Whole files. Failures throw Status::not_found or Status::operating_system, with the path and the system's reason.
#pragma once

#include <string>
#include <string_view>

namespace zluda::os {

/// Also reads pipes and devices, up to 2 GiB.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view bytes);
/// Readers see the old file or the new one, and a failure leaves the old one.
void replace_file(const std::string& path, std::string_view bytes);

/// Changes whenever the file is rebuilt or replaced.
std::string file_identity(const std::string& path);

enum class Permission : unsigned char { granted, denied, absent };
/// To read and write a file or a device.
Permission permission_to_use(const std::string& path);

/// A new folder for the user alone, which is removed with all that it holds.
class TemporaryFolder {
public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    const std::string& path() const { return path_; }

private:
    std::string path_;
};

/// A regular file's bytes, read as they are touched.
class MappedFile {
public:
    explicit MappedFile(const std::string& path);
    MappedFile(const MappedFile&) = delete;
    ~MappedFile();

    std::string_view bytes() const { return bytes_; }

private:
    std::string_view bytes_;
};

}  // namespace zluda::os
