// The client of the compiler process, with the disk cache in front of it.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/device.h"
#include "ptx/container.h"
#include "ptx/program.h"
#include "support/os/worker.h"
#include "zluda/common/cache.h"
#include "zluda/common/cached_program.h"
#include "zluda/common/progress.h"
#include "zluda/common/settings.h"

namespace zluda {

/// Thread-safe. Each thread that compiles gets a worker, up to one for each core, and workers stay for the next job.
class Compiler {
public:
    explicit Compiler(const Settings& settings);

    /// `subject` names the job in messages.
    backend::Code compile(const backend::CompileRequest& request, const std::string& subject);

    bool has_compiled(const backend::CompileRequest& request) const;

    /// Also caches what a vendor's driver makes of the code.
    std::unique_ptr<backend::Kernel> load(backend::Device& device, backend::Code code, backend::Variant variant);

    /// The bytes of `units` must outlive the result.
    std::unique_ptr<ptx::Program> index(const std::vector<ptx::StoredUnit>& units, const std::string& subject);
    /// Likewise, for a user of a few kernels.
    std::unique_ptr<CachedProgram> open(const std::vector<ptx::StoredUnit>& units, const std::string& subject);

private:
    /// Nothing for a module that is too small for the cache.
    std::optional<Digest> key_of(const std::vector<ptx::StoredUnit>& units) const;
    std::unique_ptr<ptx::Program> index(const std::vector<ptx::StoredUnit>& units, const std::string& subject,
                                        const std::optional<Digest>& key);
    Digest key_of(const std::string& request) const;
    backend::Code ask_worker(const backend::CompileRequest& request, const std::string& encoded,
                             const std::string& subject);
    /// Side by side, and through the cache. The caller's own job does not count meanwhile.
    std::vector<std::string> compile_pieces(const backend::TargetName& target, std::vector<std::string> pieces,
                                            const std::string& subject, Progress& progress);
    std::unique_ptr<os::Worker> take_idle_worker();
    void give_back(std::unique_ptr<os::Worker> worker);

    const Settings settings_;
    const std::string program_;
    DiskCache cache_;

    std::mutex mutex_;
    std::condition_variable job_ended_;
    std::vector<std::unique_ptr<os::Worker>> idle_workers_;
    unsigned running_jobs_ = 0;
};

/// Units without a name take `fallback_name`.
std::vector<ptx::Unit> lazy_units(const std::vector<ptx::StoredUnit>& stored, const std::string& fallback_name);

/// What to tell a user whose program has no PTX. `path` is the file's, if `subject` does not give it.
std::string no_ptx_message(const std::string& subject, const std::string& other_code, const std::string& path = "");

}  // namespace zluda
