#include "zluda/common/cached_program.h"

#include <algorithm>

#include "support/wire.h"

namespace zluda {
namespace {

/// A copy of much of the module would fill the cache, and save little.
constexpr uint64_t least_saving = 4;
constexpr uint64_t max_saved_initial_bytes = 16 << 20;

}  // namespace

CachedProgram::CachedProgram(DiskCache& cache, std::optional<Digest> key, uint64_t text_bytes, Index index)
    : cache_(cache), key_(key), text_bytes_(text_bytes), index_(std::move(index)) {
    if (const auto saved = key_ ? cache_.find(key_of("names")) : std::nullopt) {
        names_ = wire::decode<std::vector<Name>>(*saved);
        return;
    }
    // This throws for a module with errors, so that one never has an entry.
    const auto kernels = whole().kernels();
    if (!key_) return;
    std::vector<Name> names;
    for (const ptx::KernelInfo& kernel : kernels) names.push_back({digest_of(kernel.name), names.size()});
    std::ranges::sort(names);
    cache_.store(key_of("names"), wire::encode(names));
}

Digest CachedProgram::key_of(std::string_view part) const { return digest_of(format("{} {}", key_->hex(), part)); }

const ptx::Program& CachedProgram::whole() const {
    indexed_.run([this] { whole_ = index_(); });
    return *whole_;
}

std::optional<size_t> CachedProgram::find_kernel(std::string_view name) const {
    if (!names_) return whole().find_kernel(name);
    const Digest digest = digest_of(name);
    const auto found = std::ranges::lower_bound(*names_, digest, {}, &Name::digest);
    return found == names_->end() || found->digest != digest ? std::nullopt : std::optional(found->kernel);
}

const CachedProgram::SavedKernel* CachedProgram::saved_kernel(size_t index) const {
    if (!names_) return nullptr;
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = kernels_.try_emplace(index);
    if (const auto saved = is_new ? cache_.find(key_of(format("kernel {}", index))) : std::nullopt)
        entry->second = wire::decode<SavedKernel>(*saved);
    return entry->second ? &*entry->second : nullptr;
}

const ptx::KernelInfo& CachedProgram::kernel(size_t index) const {
    const SavedKernel* saved = saved_kernel(index);
    return saved ? saved->info : whole().kernels()[index];
}

std::string CachedProgram::source_of(size_t kernel) const {
    if (const SavedKernel* saved = saved_kernel(kernel)) return saved->source;
    SavedKernel fresh{whole().kernels()[kernel], whole().source_of(kernel)};
    if (key_ && fresh.source.size() * least_saving <= text_bytes_)
        cache_.store(key_of(format("kernel {}", kernel)), wire::encode(fresh));
    return std::move(fresh.source);
}

const CachedProgram::SavedVariables& CachedProgram::saved_variables() const {
    read_variables_.run([this] {
        if (const auto saved = cache_.find(key_of("variables"))) {
            variables_ = wire::decode<SavedVariables>(*saved);
            return;
        }
        const auto all = whole().variables();
        SavedVariables fresh{{all.begin(), all.end()}};
        fresh.initial_bytes.resize(all.size());
        // Adding this to any offset changes each of its bytes.
        const std::vector<uint64_t> elsewhere(all.size(), 0x5555'5555'5555'5555);
        uint64_t room = max_saved_initial_bytes;
        for (size_t index = 0; index < all.size(); ++index) {
            if (!all[index].has_initializer || all[index].bytes > room) continue;
            room -= all[index].bytes;
            try {
                std::string bytes = whole().initial_bytes(index, {});
                if (bytes == whole().initial_bytes(index, elsewhere)) fresh.initial_bytes[index] = std::move(bytes);
            } catch (const Error& error) {
                // It is thrown again when the value is needed.
                if (error.status() != Status::invalid_ptx) throw;
            }
        }
        cache_.store(key_of("variables"), wire::encode(fresh));
        variables_ = std::move(fresh);
    });
    return variables_;
}

std::span<const ptx::Variable> CachedProgram::variables() const {
    return key_ ? saved_variables().variables : whole().variables();
}

std::string CachedProgram::initial_bytes(size_t variable, std::span<const uint64_t> addresses) const {
    if (key_) {
        if (const auto& bytes = saved_variables().initial_bytes.at(variable)) return *bytes;
    }
    return whole().initial_bytes(variable, addresses);
}

}  // namespace zluda
