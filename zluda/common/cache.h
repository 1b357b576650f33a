#pragma once

#include <atomic>
#include <cstdint>

#include <optional>
#include <string>
#include <string_view>

#include "support/hash.h"
#include "support/once.h"

namespace zluda {

/// A folder with a file for each entry, which any number of threads and processes may use at once. A damaged entry
/// counts as missing. The entries that were used longest ago make room for new ones.
/// Entries are code that we run, so a folder or an entry that another user could have written is not used.
class DiskCache {
public:
    /// An empty `folder` makes a cache that keeps nothing.
    DiskCache(std::string folder, uint64_t max_bytes);

    std::optional<std::string> find(const Digest& key) const;
    /// A failure only tells the user, once.
    void store(const Digest& key, std::string_view bytes);

    struct Usage {
        uint64_t entries = 0, bytes = 0;
    };
    /// Removes entries until at most `max_bytes` are left, and returns what is left. Other files stay.
    Usage trim(uint64_t max_bytes) const;

private:
    std::string path_of(const Digest& key) const;
    bool is_usable() const;
    void warn(std::string_view reason) const;

    const std::string folder_;
    const uint64_t max_bytes_;
    std::atomic<int64_t> room_ = 0;  ///< what we may store before we measure the folder again
    mutable std::atomic<bool> warned_ = false;
    mutable Once examined_;
    mutable bool is_usable_ = false;
};

}  // namespace zluda
