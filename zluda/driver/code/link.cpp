#include "zluda/driver/code/link.h"

#include <cstring>

#include "support/hash.h"
#include "support/os/file.h"
#include "support/os/pages.h"
#include "support/wire.h"
#include "zluda/common/compiler.h"
#include "zluda/driver/code/image.h"
#include "zluda/driver/core/context.h"

namespace zluda::driver {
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
};

class Link : public Object {
public:
    using Handle = CUlinkState;
    static constexpr const char* kind = "link";

    explicit Link(JitOptions its_options) : options(std::move(its_options)) {}

    void add(CUjitInputType type, std::string_view bytes, const std::string& name);

    JitOptions options;
    std::string body, result;
};

std::vector<ptx::ImageContents> images_in(CUjitInputType type, std::string_view bytes, const std::string& name) {
    switch (type) {
    case CU_JIT_INPUT_PTX: return {ptx::read_image(bytes.substr(0, bytes.find('\0')))};
    case CU_JIT_INPUT_CUBIN:
    case CU_JIT_INPUT_FATBINARY: return {contents_of(bytes)};
    case CU_JIT_INPUT_OBJECT:
    case CU_JIT_INPUT_LIBRARY: return ptx::find_images(bytes);
    case CU_JIT_INPUT_NVVM: fail(Status::not_supported, "{} is NVVM IR, which cannot be linked; give its PTX", name);
    default: reject(CUDA_ERROR_INVALID_VALUE, "the type of input is unknown");
    }
}

void Link::add(CUjitInputType type, std::string_view bytes, const std::string& name) {
    wire::Writer added;
    options.logging([&] {
        std::string other_code;
        for (const ptx::ImageContents& image : images_in(type, bytes, name)) {
            if (image.units.empty()) other_code = image.other_code;
            for (const ptx::StoredUnit& unit : image.units) {
                const std::string& shown = unit.name.empty() ? name : unit.name;
                added.put(
                    UnitHeader{shown.size(), unit.bytes.size(), unit.text_bytes, static_cast<uint64_t>(unit.encoding)});
                added.bytes.append(shown).append(unit.bytes);
            }
        }
        if (added.bytes.empty()) throw Error(Status::no_ptx, no_ptx_message(name, other_code));
    });
    body += added.bytes;
}

[[noreturn]] void reject_damage() { fail(Status::invalid_image, "the saved result of a link is damaged; delete it"); }

}  // namespace

bool is_link_result(std::string_view file) { return file.starts_with(magic); }

std::optional<std::string_view> link_result_at(const void* image) {
    const auto* bytes = static_cast<const char*>(image);
    if (std::strncmp(bytes, magic.data(), magic.size()) != 0) return std::nullopt;
    Header header{};
    std::memcpy(&header, bytes, sizeof header);
    if (header.body_bytes > uint64_t{1} << 40 || !os::is_mapped(bytes, sizeof header + header.body_bytes))
        reject_damage();
    return std::string_view(bytes, sizeof header + header.body_bytes);
}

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
        contents.units.push_back({std::string(take(unit.name_bytes)), take(unit.stored_bytes),
                                  static_cast<ptx::StoredUnit::Encoding>(unit.encoding), unit.text_bytes});
    }
    return contents;
}

std::string read_input_file(const char* path) {
    try {
        return os::read_file(&required(path));
    } catch (const Error& error) {
        reject(CUDA_ERROR_FILE_NOT_FOUND, error.what());
    }
}

void api::cuLinkCreate_v2(unsigned count, CUjit_option* options, void** values, CUlinkState* result) {
    required(result);
    current_context();
    *result = handle_of(*create<Link>(JitOptions(count, options, values)));
}

void api::cuLinkAddData_v2(CUlinkState link, CUjitInputType type, void* data, size_t bytes, const char* name,
                           unsigned count, CUjit_option* options, void** values) {
    require(data && bytes > 0, "the input is empty");
    JitOptions(count, options, values).logging([&] {
        find<Link>(link)->add(type, {static_cast<const char*>(data), bytes}, name && *name ? name : "<memory>");
    });
}

void api::cuLinkAddFile_v2(CUlinkState link, CUjitInputType type, const char* path, unsigned count,
                           CUjit_option* options, void** values) {
    std::string bytes = read_input_file(path);
    api::cuLinkAddData_v2(link, type, bytes.data(), bytes.size(), path, count, options, values);
}

void api::cuLinkComplete(CUlinkState handle, void** image, size_t* bytes) {
    const auto link = find<Link>(handle);
    require(image && !link->body.empty(), "the link has no input, or the pointer is null");
    Header header{.version = format_version, .body_bytes = link->body.size(), .checksum = digest_of(link->body)};
    magic.copy(header.magic, sizeof header.magic);
    std::string result = wire::encode(header) + link->body;
    Image::borrow(result.data())->check(link->options, false);
    // A second call must leave the first's pointer valid.
    if (link->result != result) link->result = std::move(result);
    *image = link->result.data();
    set_if_wanted(bytes, link->result.size());
}

void api::cuLinkDestroy(CUlinkState link) { find<Link>(link)->withdraw(); }

}  // namespace zluda::driver
