#include "zluda/driver/code/image.h"

#include <algorithm>
#include <cstring>

#include "support/bits.h"
#include "support/os/file.h"
#include "support/os/process.h"
#include "zluda/common/compiler.h"
#include "zluda/common/link_result.h"
#include "zluda/driver/memory/allocation.h"

namespace zluda::driver {
namespace {

std::set<Image*>& images_with_managed_variables() {
    static auto& images = *new std::set<Image*>;
    return images;
}

}  // namespace

std::string read_input_file(const char* path) {
    try {
        return os::read_file(&required(path));
    } catch (const Error& error) {
        reject(CUDA_ERROR_FILE_NOT_FOUND, error.what());
    }
}

std::shared_ptr<Image> Image::borrow(const void* image) {
    require(image, "the image is null");
    auto result = std::make_shared<Image>();
    result->contents_ = contents_at(image);
    result->origin_ = image;
    if (!result->has_ptx()) result->loader_ = os::foreign_caller();
    return result;
}

std::shared_ptr<Image> Image::copy(const void* image) {
    auto result = borrow(image);
    result->own_units();
    return result;
}

std::shared_ptr<Image> Image::read(const char* path) {
    auto result = std::make_shared<Image>();
    result->path_ = &required(path);
    const std::string file = read_input_file(path);
    result->contents_ = contents_of(file);
    result->own_units();
    return result;
}

Image::~Image() {
    if (!managed_) return;
    images_with_managed_variables().erase(this);
    for (const Address address : *managed_) remove_allocation(address);
}

void Image::own_units() {
    owned_bytes_.reserve(contents_.units.size());
    for (ptx::StoredUnit& unit : contents_.units) unit.bytes = owned_bytes_.emplace_back(unit.bytes);
}

std::string Image::subject() const {
    if (!path_.empty()) return path_;
    const std::string file = os::file_containing(origin_);
    return file.empty() ? "<memory>" : file;
}

void Image::check(JitOptions& options, bool lazily) {
    // Short text was written or made by this very program, which expects its errors now.
    constexpr size_t max_checked_bytes = 256 << 10;
    const bool is_short_text = contents_.units.size() == 1 && contents_.units[0].bytes.size() <= max_checked_bytes &&
                               contents_.units[0].encoding == ptx::StoredUnit::Encoding::text && !owned_bytes_.empty();
    options.logging([&] {
        if (!lazily || is_short_text || options.has_log()) program();
        if (!is_short_text && !options.has_log()) return;
        const Unlocked unlocked;
        for (const std::string& warning : program_->whole().check()) options.inform(warning);
    });
}

const CachedProgram& Image::program() {
    if (is_indexed_) return *program_;
    if (!has_ptx()) {
        std::string name = subject();
        if (name == "<memory>") name = format("a module that {} loaded", os::file_containing(loader_));
        throw Error(Status::no_ptx, no_ptx_message(name, contents_.other_code));
    }
    const Unlocked unlocked;
    const std::lock_guard lock(indexing_);
    if (!program_) program_ = compiler().open(contents_.units, subject());
    is_indexed_ = true;
    return *program_;
}

std::optional<size_t> Image::find_variable(std::string_view name) {
    const auto variables = program().variables();
    // One that all units see comes before a private one of the same name.
    auto found = std::ranges::find(variables, name, &ptx::Variable::link_name);
    if (found == variables.end()) found = std::ranges::find(variables, name, &ptx::Variable::name);
    if (found == variables.end()) return std::nullopt;
    return found - variables.begin();
}

const std::vector<Address>& Image::managed_addresses() {
    const auto variables = program().variables();
    if (managed_) return *managed_;
    Device& device = *devices()[0];
    std::vector<Address> addresses(variables.size());
    std::vector<Allocation> allocations;
    for (size_t i = 0; i < variables.size(); ++i) {
        if (variables[i].space != ptx::Variable::Space::managed) continue;
        const uint64_t bytes = std::max<uint64_t>(variables[i].bytes, 1), alignment = variables[i].alignment;
        const auto buffer = std::make_shared<Buffer>(device, bytes + alignment - 1, backend::MemoryKind::managed);
        addresses[i] = align_up(buffer->address, alignment);
        allocations.push_back({Allocation::Origin::variable, backend::MemoryKind::managed, addresses[i], bytes, &device,
                               nullptr, buffer});
    }
    initialise_managed_variables(addresses);
    if (!allocations.empty()) images_with_managed_variables().insert(this);
    for (Allocation& allocation : allocations) add_allocation(std::move(allocation));
    return managed_.emplace(std::move(addresses));
}

void Image::initialise_managed_variables(const std::vector<Address>& addresses) {
    const auto variables = program_->variables();
    for (size_t i = 0; i < variables.size(); ++i) {
        if (!addresses[i]) continue;
        auto* memory = static_cast<char*>(pointer_to(addresses[i]));
        std::memset(memory, 0, variables[i].bytes);
        if (variables[i].has_initializer) program_->initial_bytes(i, addresses).copy(memory, variables[i].bytes);
    }
    managed_are_finished_ = false;
}

void Image::reset_managed_variables() {
    for (Image* image : images_with_managed_variables()) image->initialise_managed_variables(*image->managed_);
}

void Image::finish_managed_variables(const std::vector<Address>& addresses) {
    if (std::exchange(managed_are_finished_, true)) return;
    const auto variables = program_->variables();
    for (size_t i = 0; i < variables.size(); ++i) {
        if (!(*managed_)[i] || !variables[i].has_initializer) continue;
        // The program may have written to the rest by now.
        const std::string before = program_->initial_bytes(i, *managed_), after = program_->initial_bytes(i, addresses);
        for (size_t at = 0; at < after.size(); ++at) {
            if (at >= before.size() || before[at] != after[at])
                *static_cast<char*>(pointer_to(addresses[i] + at)) = after[at];
        }
    }
}

}  // namespace zluda::driver
