#include "support/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/format.h"

namespace zluda {

std::string Digest::hex() const { return format("{:016x}{:016x}", high, low); }

Digest digest_of(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return {hash.high64, hash.low64};
}

}  // namespace zluda
