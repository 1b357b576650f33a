// A link only gathers PTX. Names are resolved when its result is indexed.
#include "zluda/common/compiler.h"
#include "zluda/common/link_result.h"
#include "zluda/driver/code/image.h"
#include "zluda/driver/core/context.h"

namespace zluda::driver {
namespace {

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
    options.logging([&] {
        const size_t size_before = body.size();
        std::string other_code;
        for (ptx::ImageContents& image : images_in(type, bytes, name)) {
            if (image.units.empty()) other_code = image.other_code;
            for (ptx::StoredUnit& unit : image.units) {
                if (unit.name.empty()) unit.name = name;
                append_unit(body, unit);
            }
        }
        if (body.size() == size_before) throw Error(Status::no_ptx, no_ptx_message(name, other_code));
    });
}

}  // namespace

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
    std::string result = link_result_of(link->body);
    Image::borrow(result.data())->check(link->options, false);
    // A second call must leave the first's pointer valid.
    if (link->result != result) link->result = std::move(result);
    *image = link->result.data();
    set_if_wanted(bytes, link->result.size());
}

void api::cuLinkDestroy(CUlinkState link) { find<Link>(link)->withdraw(); }

}  // namespace zluda::driver
