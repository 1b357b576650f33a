#include "zluda/common/cache.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "support/log.h"
#include "support/os/private_files.h"
#include "support/wire.h"

namespace zluda {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t format_version = 1;
constexpr std::string_view extension = ".entry";
constexpr size_t key_digits = 32;

struct Header {
    uint64_t version;
    Digest key, checksum;
};

std::string header_of(const Digest& key, std::string_view bytes) {
    return wire::encode(Header{format_version, key, digest_of(bytes)});
}

/// True of the temporary files of a writer that was killed, too.
bool is_entry(const std::string& name) {
    return name.find_first_not_of("0123456789abcdef") == key_digits && name.substr(key_digits).starts_with(extension);
}

}  // namespace

DiskCache::DiskCache(std::string folder, uint64_t max_bytes) : folder_(std::move(folder)), max_bytes_(max_bytes) {}

std::string DiskCache::path_of(const Digest& key) const { return format("{}/{}{}", folder_, key.hex(), extension); }

void DiskCache::warn(std::string_view reason) const {
    if (!warned_.exchange(true)) tell_user(format("kernels will be compiled again next time: {}", reason));
}

bool DiskCache::is_usable() const {
    examined_.run([this] {
        if (folder_.empty()) return;
        try {
            os::make_private_folder(folder_);
            is_usable_ = true;
        } catch (const Error& error) {
            warn(error.what());
        }
    });
    return is_usable_;
}

std::optional<std::string> DiskCache::find(const Digest& key) const {
    const std::string path = path_of(key);
    std::error_code ignored;
    if (!is_usable() || !fs::is_regular_file(path, ignored)) return std::nullopt;
    std::string file;
    try {
        file = os::read_private_file(path);
    } catch (const Error&) {
        return std::nullopt;
    }
    if (file.size() < sizeof(Header)) return std::nullopt;
    if (!file.starts_with(header_of(key, std::string_view(file).substr(sizeof(Header))))) return std::nullopt;
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return file.substr(sizeof(Header));
}

void DiskCache::store(const Digest& key, std::string_view bytes) {
    const uint64_t file_bytes = sizeof(Header) + bytes.size();
    if (!is_usable() || file_bytes > max_bytes_) return;
    try {
        // The user may have removed it meanwhile.
        os::make_private_folder(folder_);
        os::replace_private_file(path_of(key), header_of(key, bytes).append(bytes));
    } catch (const Error& error) {
        return warn(error.what());
    }
    const int64_t room_left = room_ -= static_cast<int64_t>(file_bytes);
    if (room_left >= 0) return;
    // Other processes fill the folder too, so each takes only a share of the room before it looks again.
    const uint64_t share = max_bytes_ / 16;
    trim(std::max(max_bytes_ - share, file_bytes));
    room_ = static_cast<int64_t>(std::min(share, max_bytes_ - file_bytes));
}

DiskCache::Usage DiskCache::trim(uint64_t max_bytes) const {
    struct Entry {
        fs::file_time_type used;
        uint64_t bytes;
        fs::path path;
    };
    std::vector<Entry> entries;
    Usage usage;
    std::error_code error;
    for (fs::directory_iterator next(folder_, error), end; !error && next != end; next.increment(error)) {
        if (!is_entry(next->path().filename().string())) continue;
        std::error_code vanished;
        const uint64_t bytes = next->file_size(vanished);
        if (vanished) continue;
        entries.push_back({next->last_write_time(vanished), bytes, next->path()});
        ++usage.entries;
        usage.bytes += bytes;
    }
    std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.used < b.used; });
    for (const Entry& entry : entries) {
        if (usage.bytes <= max_bytes && max_bytes > 0) break;
        fs::remove(entry.path, error);
        if (error) continue;
        --usage.entries;
        usage.bytes -= entry.bytes;
    }
    return usage;
}

}  // namespace zluda
