#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace zluda {

/// XXH3's 128-bit digest: for cache keys and checksums, not against an adversary.
struct Digest {
    uint64_t high = 0;
    uint64_t low = 0;

    std::string hex() const;
    auto operator<=>(const Digest&) const = default;
};

Digest digest_of(std::string_view bytes);

}  // namespace zluda
