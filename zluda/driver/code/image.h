#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "ptx/container.h"
#include "zluda/common/cached_program.h"
#include "zluda/driver/code/jit_options.h"
#include "zluda/driver/core/device.h"

namespace zluda::driver {

/// The PTX that a program handed over, which any number of contexts may use. It is indexed when it is first needed.
class Image {
public:
    /// For an image that stays in memory.
    static std::shared_ptr<Image> borrow(const void* image);
    static std::shared_ptr<Image> copy(const void* image);
    static std::shared_ptr<Image> read(const char* path);

    /// Throws the errors that a load should report. With `lazily`, those of a fat binary wait for its first use.
    void check(JitOptions& options, bool lazily);

    /// Releases the lock while it works. Throws Status::no_ptx.
    const CachedProgram& program();
    bool has_ptx() const { return !contents_.units.empty(); }
    std::optional<size_t> find_variable(std::string_view name);

    /// The one copy of the managed variables, at addresses in the order of `variables()`; 0 for all others.
    const std::vector<Address>& managed_addresses();
    /// Some initialisers of managed variables need the addresses of a module's others.
    void finish_managed_variables(const std::vector<Address>& addresses);
    /// Gives the managed variables of all images their first values again.
    static void reset_managed_variables();

    ~Image();

private:
    void own_units();
    void initialise_managed_variables(const std::vector<Address>& addresses);
    std::string subject() const;

    ptx::ImageContents contents_;
    const void* origin_ = nullptr;
    const void* loader_ = nullptr;  ///< code that loaded an image without PTX
    std::string path_;
    std::vector<std::string> owned_bytes_;

    std::mutex indexing_;
    std::unique_ptr<CachedProgram> program_;
    std::atomic<bool> is_indexed_ = false;
    std::optional<std::vector<Address>> managed_;
    bool managed_are_finished_ = false;
};

/// Throws CUDA_ERROR_FILE_NOT_FOUND.
std::string read_input_file(const char* path);

}  // namespace zluda::driver
