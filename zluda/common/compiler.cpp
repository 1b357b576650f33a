#include "zluda/common/compiler.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <span>
#include <utility>

#include "support/log.h"
#include "support/os/file.h"
#include "support/os/process.h"
#include "zluda/common/installation.h"
#include "zluda/common/link_result.h"

extern "C" const char zluda_device_runtime_ptx[];

namespace zluda {
namespace {

/// One request and its answer, within a limit on time.
class Exchange {
public:
    Exchange(os::Worker& worker, const std::string& subject, uint32_t limit_seconds)
        : worker_(worker), subject_(subject), limit_(limit_seconds) {}

    /// Nothing if the worker has ended.
    std::optional<std::string> run(const std::string& request) {
        constexpr uint64_t max_response_bytes = uint64_t{4} << 30;
        uint64_t size = 0;
        if (!send(wire::encode(uint64_t{request.size()})) || !send(request) ||
            !receive({reinterpret_cast<char*>(&size), sizeof size}) || size > max_response_bytes) {
            return std::nullopt;
        }
        std::string response(size, '\0');
        if (!receive(response)) return std::nullopt;
        return response;
    }

private:
    using Clock = std::chrono::steady_clock;
    static constexpr std::chrono::milliseconds step{250};
    static constexpr std::chrono::seconds time_before_notice{60};

    bool send(std::string_view bytes) {
        while (!bytes.empty()) {
            const auto count = worker_.send_some(bytes.data(), bytes.size(), step);
            if (!count) return false;
            bytes.remove_prefix(*count);
            watch_time(*count > 0);
        }
        return true;
    }

    bool receive(std::span<char> bytes) {
        while (!bytes.empty()) {
            const auto count = worker_.receive_some(bytes.data(), bytes.size(), step);
            if (!count) return false;
            bytes = bytes.subspan(*count);
            watch_time(*count > 0);
        }
        return true;
    }

    void watch_time(bool has_moved) {
        // A program that was suspended has not been waiting.
        const auto before = std::exchange(last_look_, Clock::now());
        waited_ += std::min<Clock::duration>(last_look_ - before, 2 * step);
        if (has_moved) return;
        if (limit_.count() > 0 && waited_ >= limit_) {
            worker_.kill();
            fail(Status::compiler_failed,
                 "the compiler has not finished {} in {} s, and was stopped; ZLUDA_COMPILE_TIMEOUT sets that limit",
                 subject_, limit_.count());
        }
        // A terminal has a line of progress already.
        if (waited_ >= time_before_notice && !std::exchange(has_told_, true) && !os::stderr_is_terminal())
            tell_user(format("still compiling {}", subject_));
    }

    os::Worker& worker_;
    const std::string& subject_;
    const std::chrono::seconds limit_;
    Clock::time_point last_look_ = Clock::now();
    Clock::duration waited_{};
    bool has_told_ = false;
};

backend::CompileResponse read_answer(const std::optional<std::string>& answer, os::Worker& worker,
                                     const std::string& subject) {
    if (!answer) {
        const std::string complaints = worker.complaints();
        fail(Status::compiler_failed, "the compiler ended while it worked on {}{}{}", subject,
             complaints.empty() ? "" : ": ", complaints);
    }
    try {
        return wire::decode<backend::CompileResponse>(*answer);
    } catch (const Error& error) {
        fail(Status::compiler_failed, "the compiler's answer for {} is damaged: {}", subject, error.what());
    }
}

unsigned max_jobs() { return std::max(1U, std::thread::hardware_concurrency()); }

uint64_t text_bytes_of(const std::vector<ptx::StoredUnit>& units) {
    uint64_t bytes = 0;
    for (const ptx::StoredUnit& unit : units) bytes += std::max<uint64_t>(unit.text_bytes, unit.bytes.size());
    return bytes;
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

Digest Compiler::key_of(const std::string& request) const {
    return digest_of(format("code {} {}", build_of(program_), digest_of(request).hex()));
}

bool Compiler::has_compiled(const backend::CompileRequest& request) const {
    return cache_.find(key_of(wire::encode(request))).has_value();
}

backend::Code Compiler::compile(const backend::CompileRequest& request, const std::string& subject) {
    const std::string encoded = wire::encode(request);
    const Digest key = key_of(encoded);
    const auto start = std::chrono::steady_clock::now();

    const std::optional<std::string> cached = cache_.find(key);
    backend::Code code = cached ? wire::decode<backend::Code>(*cached) : ask_worker(request, encoded, subject);
    if (!cached) cache_.store(key, wire::encode(code));

    if (settings_.log_compilations && request.piece.empty()) {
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

backend::Code Compiler::ask_worker(const backend::CompileRequest& request, const std::string& encoded,
                                   const std::string& subject) {
    std::optional<Progress> progress;
    if (request.piece.empty()) progress.emplace("compiling " + subject);
    struct Job {
        Compiler& compiler;
        std::unique_ptr<os::Worker> worker;
        ~Job() { compiler.give_back(std::move(worker)); }
    } job{*this, take_idle_worker()};

    // An idle worker may have been killed while it waited, so only a new one's end is a failure.
    std::optional<std::string> answer;
    std::unique_ptr<os::Worker> worker = std::move(job.worker);
    const auto say = [&](const std::string& message) {
        answer = Exchange(*worker, subject, settings_.compile_seconds).run(message);
    };
    if (worker) say(encoded);
    if (!answer) {
        worker = std::make_unique<os::Worker>(program_);
        say(encoded);
    }
    backend::CompileResponse response = read_answer(answer, *worker, subject);
    while (progress && !response.pieces.empty()) {
        say(wire::encode(compile_pieces(request.target, std::move(response.pieces), subject, *progress)));
        response = read_answer(answer, *worker, subject);
    }
    job.worker = std::move(worker);
    if (response.failure) throw Error(*response.failure, response.message);
    return std::move(response.code);
}

std::vector<std::string> Compiler::compile_pieces(const backend::TargetName& target, std::vector<std::string> pieces,
                                                  const std::string& subject, Progress& progress) {
    // The largest go first, so that the workers end together.
    std::vector<std::string*> order;
    order.reserve(pieces.size());
    for (std::string& piece : pieces) order.push_back(&piece);
    std::ranges::sort(order, std::greater(), &std::string::size);
    std::atomic<size_t> started = 0, finished = 0;
    const auto work = [&] {
        for (size_t index = started++; index < order.size(); index = started++) {
            try {
                *order[index] = compile({.target = target, .piece = std::move(*order[index])}, subject).bytes;
            } catch (...) {
                started = order.size();
                throw;
            }
            progress.change(format("compiling {}: {} of {} functions", subject, ++finished, order.size()));
        }
    };
    struct Pause {
        Compiler& compiler;
        ~Pause() {
            const std::lock_guard lock(compiler.mutex_);
            ++compiler.running_jobs_;
        }
    } const pause{*this};
    give_back(nullptr);
    // Each of these is a process with LLVM in it.
    constexpr size_t most_workers = 16;
    std::vector<std::future<void>> helpers(std::min({size_t{max_jobs()}, most_workers, order.size()}) - 1);
    for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, work);
    work();
    for (std::future<void>& helper : helpers) helper.get();
    return pieces;
}

std::unique_ptr<os::Worker> Compiler::take_idle_worker() {
    std::unique_lock lock(mutex_);
    job_ended_.wait(lock, [this] { return running_jobs_ < max_jobs(); });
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

std::optional<Digest> Compiler::key_of(const std::vector<ptx::StoredUnit>& units) const {
    // Less text than this is indexed faster than a file is written.
    constexpr uint64_t least_cached_bytes = 64 << 10;
    if (text_bytes_of(units) < least_cached_bytes || settings_.cache_folder.empty()) return std::nullopt;
    std::string identity = "index " + build_of(program_) + build_of(driver_path());
    for (const ptx::StoredUnit& unit : units) identity += unit_identity(unit);
    return digest_of(identity);
}

std::unique_ptr<ptx::Program> Compiler::index(const std::vector<ptx::StoredUnit>& units, const std::string& subject) {
    return index(units, subject, key_of(units));
}

std::unique_ptr<ptx::Program> Compiler::index(const std::vector<ptx::StoredUnit>& units, const std::string& subject,
                                              const std::optional<Digest>& key) {
    if (!key) return std::make_unique<ptx::Program>(lazy_units(units, subject));
    if (const auto saved = cache_.find(*key)) return std::make_unique<ptx::Program>(lazy_units(units, subject), *saved);

    const Progress progress("reading " + subject);
    auto program = std::make_unique<ptx::Program>(lazy_units(units, subject));
    cache_.store(*key, program->saved_index());
    return program;
}

std::unique_ptr<CachedProgram> Compiler::open(const std::vector<ptx::StoredUnit>& units, const std::string& subject) {
    const std::optional<Digest> key = key_of(units);
    std::optional<Digest> named_key;
    if (key) {
        // A kernel's source has the names of its units, for messages.
        std::vector<std::string> identity{key->hex()};
        for (const ptx::Unit& unit : lazy_units(units, subject)) identity.push_back(unit.name);
        named_key = digest_of(wire::encode(identity));
    }
    return std::make_unique<CachedProgram>(cache_, named_key, text_bytes_of(units),
                                           [=, this] { return index(units, subject, key); });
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

std::string no_ptx_message(const std::string& subject, const std::string& other_code, const std::string& path) {
    const char* remedy = (subject + path).find("torch_cuda") == std::string::npos
                             ? "build it with nvcc's -gencode=arch=compute_80,code=compute_80"
                             : "PyTorch's wheels on PyPI have none, so install conda-forge's build: "
                               "CONDA_OVERRIDE_CUDA=12.9 conda install -c conda-forge pytorch-gpu";
    return format("{} has no PTX{}{}; {}", subject, other_code.empty() ? "" : ", only ", other_code, remedy);
}

}  // namespace zluda
