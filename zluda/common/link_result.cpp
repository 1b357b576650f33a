#include "zluda/common/link_result.h"

#include <cstring>
#include <utility>

#include "support/hash.h"
#include "support/os/pages.h"
#include "support/wire.h"

namespace zluda {
namespace {

// The format: a Header, then for each unit a UnitHeader, its name and its bytes as the input stored them.
constexpr std::string_view magic = "\x7fZLUDALK";
constexpr uint64_t format_version = 1;

struct Header {
    char magic[8];
    uint64_t version;
    uint64_t body_bytes;
    Digest checksum;  ///< of the body
};

struct UnitHeader {
    uint64_t name_bytes, stored_bytes, text_bytes, encoding;
    uint64_t cubin_section;  ///< from 1; 0 if the bytes are not a cubin
};

[[noreturn]] void reject_damage() { fail(Status::invalid_image, "the saved result of a link is damaged; delete it"); }

ptx::ImageContents read_link_result(std::string_view bytes) {
    const auto take = [&](uint64_t count) {
        if (count > bytes.size()) reject_damage();
        return std::exchange(bytes, bytes.substr(count)).substr(0, count);
    };
    const auto header = wire::decode<Header>(take(sizeof(Header)));
    if (header.version != format_version) {
        fail(Status::invalid_image, "the saved result of a link has format {}, from a newer release", header.version);
    }
    bytes = take(header.body_bytes);
    if (digest_of(bytes) != header.checksum) reject_damage();

    ptx::ImageContents contents;
    while (!bytes.empty()) {
        const auto unit = wire::decode<UnitHeader>(take(sizeof(UnitHeader)));
        if (unit.encoding > static_cast<uint64_t>(ptx::StoredUnit::Encoding::nul_separated_lines)) reject_damage();
        contents.units.push_back({std::string(take(unit.name_bytes)), take(unit.stored_bytes),
                                  static_cast<ptx::StoredUnit::Encoding>(unit.encoding), unit.text_bytes});
        if (unit.cubin_section) contents.units.back().cubin_section = unit.cubin_section - 1;
    }
    return contents;
}

}  // namespace

std::string unit_identity(const ptx::StoredUnit& unit) {
    const std::string identity = digest_of(unit.bytes).hex();
    return unit.cubin_section ? digest_of(format("{} {}", identity, *unit.cubin_section)).hex() : identity;
}

void append_unit(std::string& body, const ptx::StoredUnit& unit) {
    const UnitHeader header{unit.name.size(), unit.bytes.size(), unit.text_bytes, static_cast<uint64_t>(unit.encoding),
                            unit.cubin_section ? *unit.cubin_section + 1 : 0};
    body.append(wire::encode(header)).append(unit.name).append(unit.bytes);
}

std::string link_result_of(const std::string& body) {
    Header header{.version = format_version, .body_bytes = body.size(), .checksum = digest_of(body)};
    magic.copy(header.magic, sizeof header.magic);
    return wire::encode(header) + body;
}

ptx::ImageContents contents_of(std::string_view file) {
    return file.starts_with(magic) ? read_link_result(file) : ptx::read_image(file);
}

ptx::ImageContents contents_at(const void* image) {
    const auto* bytes = static_cast<const char*>(image);
    for (size_t i = 0; i < magic.size(); ++i) {
        if (bytes[i] != magic[i]) return ptx::read_image(image);
    }
    Header header{};
    std::memcpy(&header, bytes, sizeof header);
    if (header.body_bytes > uint64_t{1} << 40 || !os::is_mapped(bytes, sizeof header + header.body_bytes))
        reject_damage();
    return read_link_result({bytes, sizeof header + header.body_bytes});
}

}  // namespace zluda
