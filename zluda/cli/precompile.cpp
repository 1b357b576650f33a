// Fills the cache ahead of a run. Each kernel is stored as it is finished, so a run that is cut short loses nothing.
#include <deque>
#include <filesystem>
#include <future>
#include <set>

#include "dumper/tools/workload.h"
#include "support/log.h"
#include "support/os/file.h"
#include "support/wildcard.h"
#include "zluda/cli/commands.h"
#include "zluda/cli/file_formats.h"
#include "zluda/cli/imports.h"
#include "zluda/common/compiler.h"
#include "zluda/common/devices.h"
#include "zluda/common/link_result.h"
#include "zluda/common/progress.h"
#include "zluda/common/variants.h"

namespace zluda::cli {
namespace {

namespace fs = std::filesystem;

struct Module {
    std::string subject;  ///< as the driver will name it, which is part of the cache's key
    std::vector<ptx::StoredUnit> units;
    std::vector<std::shared_ptr<os::MappedFile>> files;  ///< that hold the units
    std::shared_ptr<const dumper::Workload> workload;    ///< null if all kernels are wanted
};

struct Job {
    std::shared_ptr<const ptx::Program> program;
    size_t kernel;
    backend::Device* device;
    backend::Variant variant;
};

class Precompiler {
public:
    Precompiler(const Settings& settings, std::string pattern)
        : compiler_(settings),
          devices_(visible_devices(choose_devices(settings).devices, settings)),
          pattern_(std::move(pattern)) {
        if (devices_.empty()) fail(Status::no_device, "CUDA_VISIBLE_DEVICES hides every device");
    }

    void add_path(const std::string& path, bool was_named);
    /// Any number of threads may share it.
    void work();
    /// Tells the user, and returns the exit status.
    int finish();

private:
    void add_file(const std::string& path, bool was_named);
    void add_dump(const std::string& folder);
    void plan(const Module& module);
    std::optional<Job> next_job();

    Compiler compiler_;
    const Devices devices_;
    const std::string pattern_;
    std::optional<Progress> progress_{"looking for kernels"};
    std::vector<Module> modules_;

    std::mutex mutex_;
    std::deque<Job> jobs_;
    size_t planned_modules_ = 0, done_ = 0;
    std::vector<std::string> problems_;
};

void Precompiler::add_file(const std::string& path, bool was_named) {
    const auto file = std::make_shared<os::MappedFile>(path);
    const std::string_view bytes = file->bytes();
    const ProgramContents program = read_program(bytes);
    const bool is_alone = program.is_cubin || is_one_module(path, bytes);
    const std::vector<ptx::ImageContents> images = is_alone ? std::vector{contents_of(bytes)} : ptx::find_images(bytes);

    const size_t before = modules_.size();
    const std::string subject = is_alone ? path : fs::canonical(path).string();
    Module relocatable{subject, {}, {file}};
    for (const ptx::ImageContents& image : images) {
        if (image.units.empty()) continue;
        const std::string_view section = program.relocatable_code;
        if (const char* at = image.units[0].bytes.data();
            at >= section.data() && at < section.data() + section.size()) {
            relocatable.units.insert(relocatable.units.end(), image.units.begin(), image.units.end());
        } else {
            modules_.push_back({subject, image.units, {file}});
        }
    }
    if (!relocatable.units.empty()) modules_.push_back(std::move(relocatable));
    if (was_named && modules_.size() == before)
        problems_.push_back(images.empty() ? path + " has no CUDA code" : no_ptx_message(path, images[0].other_code));
}

void Precompiler::add_dump(const std::string& folder) {
    const auto workload = std::make_shared<const dumper::Workload>(dumper::read_workload(folder));
    for (const auto& units : workload->modules) {
        Module module{.subject = units[0].name, .workload = workload};
        for (const dumper::Workload::Unit& unit : units)
            module.units.push_back(
                {unit.name, module.files.emplace_back(std::make_shared<os::MappedFile>(unit.path))->bytes()});
        modules_.push_back(std::move(module));
    }
}

void Precompiler::add_path(const std::string& path, bool was_named) try {
    if (std::error_code absent; !fs::is_directory(path, absent)) return add_file(path, was_named);
    if (was_named && dumper::is_dump(path)) return add_dump(path);
    std::set<std::string> entries;
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
        const bool is_wanted =
            fs::is_regular_file(entry.symlink_status()) && may_hold_code(entry.path().generic_string());
        if (fs::is_directory(entry.symlink_status()) || (is_wanted && !is_replaced(entry.path().filename().string())))
            entries.insert(entry.path().string());
    }
    for (const std::string& entry : entries) add_path(entry, false);
} catch (const std::runtime_error& error) {
    problems_.push_back(format("{} cannot be read: {}", path, error.what()));
}

/// Without a dump, the blocks' shapes are not known.
std::set<backend::Variant> variants_of(const ptx::KernelInfo& kernel, const dumper::Workload* workload,
                                       const backend::Device& device) {
    const auto variant = [&](const backend::LaunchShape& shape, bool is_busy) {
        return device.variant_for(shape, kernel.static_shared_bytes, is_busy);
    };
    if (!workload) {
        const backend::LaunchShape likely{{}, {likely_block_threads}};
        const bool takes_substitute = variant(likely, false) != variant(likely, true);
        return {takes_substitute ? variant_for_any_block(device, likely, kernel.static_shared_bytes)
                                 : variant(likely, false)};
    }
    std::set<backend::Variant> variants;
    for (const dumper::Workload::Use& use : workload->kernels.at(kernel.name))
        variants.insert({variant(use.shape, false), variant(use.shape, use.weight == busy_weight)});
    return variants;
}

void Precompiler::plan(const Module& module) {
    const std::shared_ptr<const ptx::Program> program = compiler_.index(module.units, module.subject);
    for (const ptx::KernelInfo& kernel : program->kernels()) {
        if (module.workload && !module.workload->kernels.contains(kernel.name)) continue;
        if (!matches_wildcards("*" + pattern_ + "*", kernel.name)) continue;
        std::set<std::string> targets;
        for (const auto& device : devices_) {
            if (!targets.insert(wire::encode(device->info().target)).second) continue;
            for (const backend::Variant variant : variants_of(kernel, module.workload.get(), *device))
                jobs_.push_back(
                    {program, static_cast<size_t>(&kernel - program->kernels().data()), device.get(), variant});
        }
    }
}

/// Modules are opened one at a time, since the text of all of a framework's would fill the memory.
std::optional<Job> Precompiler::next_job() {
    const std::lock_guard lock(mutex_);
    while (jobs_.empty() && planned_modules_ < modules_.size()) {
        try {
            plan(modules_[planned_modules_++]);
        } catch (const Error& error) {
            problems_.emplace_back(error.what());
        }
    }
    if (jobs_.empty()) return std::nullopt;
    progress_->change(
        format("{} kernels done; module {} of {} has {} left", done_, planned_modules_, modules_.size(), jobs_.size()));
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
}

void Precompiler::work() {
    while (const std::optional<Job> job = next_job()) {
        try {
            const auto request = request_for(*job->device, job->variant, job->program->source_of(job->kernel));
            backend::Code code = compiler_.compile(request, "kernel " + job->program->kernels()[job->kernel].name);
            if (!job->device->info().native_code_key.empty())
                compiler_.load(*job->device, std::move(code), job->variant);
            const std::lock_guard lock(mutex_);
            ++done_;
        } catch (const Error& error) {
            const std::lock_guard lock(mutex_);
            problems_.emplace_back(error.what());
        }
    }
}

int Precompiler::finish() {
    progress_.reset();
    constexpr size_t max_listed = 10;
    for (size_t i = 0; i < std::min(problems_.size(), max_listed); ++i) tell_user(problems_[i]);
    if (problems_.size() > max_listed) tell_user(format("and {} more problems", problems_.size() - max_listed));
    print(printable(format("Compiled, or found in the cache: {} kernel{} for {}.\n", done_, done_ == 1 ? "" : "s",
                           devices_[0]->info().name)));
    return problems_.empty() && done_ > 0 ? 0 : 1;
}

}  // namespace

int precompile(const PrecompileOptions& options) {
    const Settings settings = Settings::from_environment();
    if (settings.cache_folder.empty())
        fail(Status::invalid_value, "there is no cache to fill; see CUDA_CACHE_DISABLE and CUDA_CACHE_PATH");
    Precompiler precompiler(settings, options.pattern);
    for (const std::string& path : options.paths) precompiler.add_path(path, true);
    std::vector<std::future<void>> workers(options.jobs ? options.jobs
                                                        : std::max(1U, std::thread::hardware_concurrency()));
    for (auto& worker : workers) worker = std::async(std::launch::async, &Precompiler::work, &precompiler);
    for (auto& worker : workers) worker.get();
    return precompiler.finish();
}

}  // namespace zluda::cli
