// Finds the PTX in what programs hand to the driver: a fat binary or its wrapper, a cubin, or plain text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace zluda::ptx {

/// One PTX translation unit, as it is stored. `bytes` points into the image.
struct StoredUnit {
    enum class Encoding : uint8_t { text, lz4, zstd, nul_separated_lines };

    std::string name;  ///< for messages, from its source file if that is known
    std::string_view bytes;
    Encoding encoding = Encoding::text;
    uint64_t text_bytes = 0;
    /// Set if `bytes` is a compressed cubin: which of its PTX sections this is.
    std::optional<uint32_t> cubin_section;
};

struct ImageContents {
    /// The chosen entry of each container; several are to be linked. Empty if there is no PTX.
    std::vector<StoredUnit> units;
    /// What else is there, for the user: "machine code for sm_86, sm_90".
    std::string other_code;
};

/// For an image in memory, whose size only its headers tell. Decompresses no PTX. Throws Status::invalid_image.
ImageContents read_image(const void* image);
/// Likewise, and never reads outside `file`.
ImageContents read_image(std::string_view file);
/// Every fat binary inside an executable, a library, an object file or an archive of those.
std::vector<ImageContents> find_images(std::string_view file);

std::string text_of(const StoredUnit& unit);

}  // namespace zluda::ptx
