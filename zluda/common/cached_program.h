// A module, with the disk cache in front of it. What a run has learnt of a large one is kept in small entries: the
// names of its kernels, its variables, and each kernel that was used. The next run then neither decompresses the module
// nor reads its index, and pays only for what it uses.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "ptx/program.h"
#include "support/once.h"
#include "zluda/common/cache.h"

namespace zluda {

/// Thread-safe. Its functions mean what ptx::Program's do.
class CachedProgram {
public:
    using Index = std::function<std::unique_ptr<ptx::Program>()>;

    /// `key` stands for the module, which has `text_bytes` of PTX. Without one, the cache is not used.
    CachedProgram(DiskCache& cache, std::optional<Digest> key, uint64_t text_bytes, Index index);

    size_t kernel_count() const { return names_ ? names_->size() : whole().kernels().size(); }
    std::optional<size_t> find_kernel(std::string_view name) const;
    const ptx::KernelInfo& kernel(size_t index) const;
    std::string source_of(size_t kernel) const;

    std::span<const ptx::Variable> variables() const;
    std::string initial_bytes(size_t variable, std::span<const uint64_t> addresses) const;

    /// For the questions that need all of the module.
    const ptx::Program& whole() const;

private:
    struct Name {
        Digest digest;
        uint64_t kernel;

        auto operator<=>(const Name&) const = default;
    };
    struct SavedVariables {
        std::vector<ptx::Variable> variables;
        /// Of those that depend on no address.
        std::vector<std::optional<std::string>> initial_bytes;

        static auto fields(auto& self) { return std::tie(self.variables, self.initial_bytes); }
    };
    struct SavedKernel {
        ptx::KernelInfo info;
        std::string source;

        static auto fields(auto& self) { return std::tie(self.info, self.source); }
    };

    Digest key_of(std::string_view part) const;
    const SavedKernel* saved_kernel(size_t index) const;
    const SavedVariables& saved_variables() const;

    DiskCache& cache_;
    const std::optional<Digest> key_;
    const uint64_t text_bytes_;
    const Index index_;
    std::optional<std::vector<Name>> names_;  ///< sorted; only if the cache had them

    mutable Once indexed_, read_variables_;
    mutable std::unique_ptr<ptx::Program> whole_;
    mutable SavedVariables variables_;
    mutable std::mutex mutex_;
    mutable std::map<size_t, std::optional<SavedKernel>> kernels_;
};

}  // namespace zluda
