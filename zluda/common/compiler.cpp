#include "zluda/common/compiler.h"

#include <algorithm>
#include <chrono>

#include "support/log.h"
#include "support/os/file.h"
#include "zluda/common/installation.h"
#include "zluda/common/link_result.h"
#include "zluda/common/progress.h"

extern "C" const char zluda_device_runtime_ptx[];

namespace zluda {
namespace {

/// Nothing if the worker has ended.
std::optional<std::string> exchange(os::Worker& worker, const std::string& request) {
    constexpr uint64_t max_response_bytes = uint64_t{4} << 30;
    uint64_t size = 0;
    if (!worker.send(wire::encode(uint64_t{request.size()})) || !worker.send(request) ||
        !worker.receive({reinterpret_cast<char*>(&size), sizeof size}) || size > max_response_bytes) {
        return std::nullopt;
    }
    std::string response(size, '\0');
    if (!worker.receive(response)) return std::nullopt;
    return response;
}

std::string build_of(const std::string& file) {
    try {
        return os::file_identity(file);
    } catch (const Error& error) {
        fail(Status::compiler_failed, "the installation is incomplete: {}", error.what());
    }
}

}  // namespace

Compiler::Compiler(const Settings& settings)
    : settings_(settings),
      program_(helper_program("zluda-compiler")),
      cache_(settings.cache_folder, settings.cache_bytes) {}

backend::Code Compiler::compile(const backend::CompileRequest& request, const std::string& subject) {
    const std::string encoded = wire::encode(request);
    const Digest key = digest_of(format("code {} {}", build_of(program_), digest_of(encoded).hex()));
    const auto start = std::chrono::steady_clock::now();

    const std::optional<std::string> cached = cache_.find(key);
    backend::Code code = cached ? wire::decode<backend::Code>(*cached) : ask_worker(encoded, subject);
    if (!cached) cache_.store(key, wire::encode(code));

    if (settings_.log_compilations) {
        const auto time = std::chrono::steady_clock::now() - start;
        tell_user(format("{} {} (variant {:#x}) in {} ms", cached ? "found in the cache:" : "compiled", subject,
                         request.variant, time / std::chrono::milliseconds(1)));
    }
    if (settings_.log_remarks) {
        for (const std::string& remark : code.remarks) tell_user(remark);
    }
    return code;
}

std::unique_ptr<backend::Kernel> Compiler::load(backend::Device& device, backend::Code code, backend::Variant variant) {
    const std::string& vendor = device.info().native_code_key;
    if (vendor.empty()) return device.load(code, variant);
    const Digest key = digest_of(format("native {} {} {}", vendor, variant, digest_of(code.bytes).hex()));
    code.native = cache_.find(key).value_or("");
    const Progress progress("finishing kernel " + code.kernels.at(0).facts.name);
    auto kernel = device.load(code, variant);
    if (const std::string native = kernel->native_code(); !native.empty()) cache_.store(key, native);
    return kernel;
}

backend::Code Compiler::ask_worker(const std::string& request, const std::string& subject) {
    const Progress progress("compiling " + subject);
    struct Job {
        Compiler& compiler;
        std::unique_ptr<os::Worker> worker;
        ~Job() { compiler.give_back(std::move(worker)); }
    } job{*this, take_idle_worker()};

    // An idle worker may have been killed while it waited, so only a new one's end is a failure.
    std::optional<std::string> answer;
    if (job.worker) answer = exchange(*job.worker, request);
    if (!answer) {
        job.worker = nullptr;
        auto worker = std::make_unique<os::Worker>(program_);
        answer = exchange(*worker, request);
        if (!answer) {
            const std::string complaints = worker->complaints();
            fail(Status::compiler_failed, "the compiler ended while it worked on {}{}{}", subject,
                 complaints.empty() ? "" : ": ", complaints);
        }
        job.worker = std::move(worker);
    }
    auto response = wire::decode<backend::CompileResponse>(*answer);
    if (response.failure) throw Error(*response.failure, response.message);
    return std::move(response.code);
}

std::unique_ptr<os::Worker> Compiler::take_idle_worker() {
    std::unique_lock lock(mutex_);
    job_ended_.wait(lock, [this] { return running_jobs_ < std::max(1U, std::thread::hardware_concurrency()); });
    ++running_jobs_;
    if (idle_workers_.empty()) return nullptr;
    std::unique_ptr<os::Worker> worker = std::move(idle_workers_.back());
    idle_workers_.pop_back();
    return worker;
}

void Compiler::give_back(std::unique_ptr<os::Worker> worker) {
    const std::lock_guard lock(mutex_);
    if (worker) idle_workers_.push_back(std::move(worker));
    --running_jobs_;
    job_ended_.notify_one();
}

std::unique_ptr<ptx::Program> Compiler::index(const std::vector<ptx::StoredUnit>& units, const std::string& subject) {
    // Less text than this is indexed faster than a file is written.
    constexpr uint64_t least_cached_bytes = 64 << 10;
    uint64_t text_bytes = 0;
    for (const ptx::StoredUnit& unit : units) text_bytes += std::max<uint64_t>(unit.text_bytes, unit.bytes.size());
    if (text_bytes < least_cached_bytes) return std::make_unique<ptx::Program>(lazy_units(units, subject));

    std::string identity = "index " + build_of(program_) + build_of(library_folder() + "/libcuda.so.1");
    for (const ptx::StoredUnit& unit : units) identity += unit_identity(unit);
    const Digest key = digest_of(identity);
    if (const auto saved = cache_.find(key)) return std::make_unique<ptx::Program>(lazy_units(units, subject), *saved);

    const Progress progress("reading " + subject);
    auto program = std::make_unique<ptx::Program>(lazy_units(units, subject));
    cache_.store(key, program->saved_index());
    return program;
}

std::vector<ptx::Unit> lazy_units(const std::vector<ptx::StoredUnit>& stored, const std::string& fallback_name) {
    std::vector<ptx::Unit> units;
    units.reserve(stored.size());
    for (const ptx::StoredUnit& unit : stored) {
        units.push_back({unit.name.empty() ? fallback_name : unit.name, [unit] { return ptx::text_of(unit); }});
    }
    // A program that uses NVIDIA's device runtime has it as a unit of its own, or has been linked with its machine
    // code.
    const bool is_from_cubin =
        !stored.empty() &&
        (stored[0].cubin_section || stored[0].encoding == ptx::StoredUnit::Encoding::nul_separated_lines);
    if (stored.size() > 1 || is_from_cubin)
        units.push_back({"<device runtime>", [] { return zluda_device_runtime_ptx; }, true});
    return units;
}

std::string no_ptx_message(const std::string& file, const std::string& other_code) {
    return format("{} has no PTX{}{}; build it with nvcc's -gencode=arch=compute_80,code=compute_80", file,
                  other_code.empty() ? "" : ", only ", other_code);
}

}  // namespace zluda
