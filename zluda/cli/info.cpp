#include <cstdio>
#include <filesystem>

#include "support/counted.h"
#include "support/error.h"
#include "support/os/descriptor.h"
#include "support/os/private_files.h"
#include "support/os/program.h"
#include "zluda/cli/commands.h"
#include "zluda/common/cache.h"
#include "zluda/common/devices.h"

namespace zluda::cli {
namespace {

std::string size_text(uint64_t bytes) {
    const auto value = static_cast<double>(bytes);
    if (bytes >> 30) return format("{:.1f} GiB", value / (1 << 30));
    return bytes >> 20 ? format("{:.1f} MiB", value / (1 << 20)) : format("{:.1f} KiB", value / 1024);
}

std::string describe(const backend::DeviceInfo& device, size_t ordinal) {
    return format("  device {}: {}\n    target {}, {} multiprocessors, {} of memory\n    {}\n", ordinal, device.name,
                  device.target.processor, device.multiprocessors, size_text(device.memory_bytes), uuid_text(device));
}

/// Returns whether programs would get a device.
bool describe_devices(std::string& text) {
    const Settings settings = Settings::from_environment();
    text = format("zluda {} on {}\nPrograms see CUDA {}.{} and compute capability {}.{}.\n", ZLUDA_VERSION,
                  os::system_name(), driver_version / 1000, driver_version % 1000 / 10, settings.capability_major,
                  settings.capability_minor);
    bool chosen = false, usable = false;
    for (const BackEnd& back_end : back_ends()) {
        if (!settings.backend.empty() && settings.backend != back_end.name) continue;
        backend::Discovery found = back_end.discover(settings);
        const size_t count = found.devices.size();
        const bool is_chosen = count > 0 && !std::exchange(chosen, true);
        const Devices devices =
            is_chosen ? visible_devices(std::move(found.devices), settings) : std::move(found.devices);
        usable |= is_chosen && !devices.empty();

        text += format("\n{} (--backend {}): {}\n", back_end.hardware, back_end.name,
                       is_chosen   ? "in use"
                       : count > 0 ? "available"
                                   : "none");
        for (size_t i = 0; i < devices.size(); ++i) text += describe(devices[i]->info(), i);
        if (devices.size() < count)
            text += format("  CUDA_VISIBLE_DEVICES hides {} of {}\n", count - devices.size(), count);
        if (!found.problem.empty()) text += format("  reason: {}\n", found.problem);
        if (!found.remedy.empty()) text += format("  remedy: {}\n", found.remedy);
    }
    return usable;
}

int report_cache(uint64_t kept_bytes) {
    const Settings settings = Settings::from_environment();
    if (settings.cache_folder.empty()) {
        print("The cache is off: CUDA_CACHE_DISABLE is set, or there is no HOME.\n");
        return 0;
    }
    const DiskCache::Usage usage = DiskCache(settings.cache_folder, settings.cache_bytes).trim(kept_bytes);
    print(printable(format("{}: {}, {} of at most {}\n", settings.cache_folder,
                           counted(usage.entries, "entry", "entries"), size_text(usage.bytes),
                           size_text(settings.cache_bytes))));
    if (usage.bytes > kept_bytes || (kept_bytes == 0 && usage.entries > 0))
        fail(Status::operating_system, "some entries could not be removed");
    if (std::error_code absent; std::filesystem::exists(settings.cache_folder, absent))
        os::make_private_folder(settings.cache_folder);
    return 0;
}

}  // namespace

void print(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
        os::fail_with_errno("write", "to stdout");
    }
}

std::string device_report() {
    std::string text;
    describe_devices(text);
    return text;
}

int info() {
    std::string text;
    const bool usable = describe_devices(text);
    print(printable(text));
    return usable ? 0 : 1;
}

int show_cache() { return report_cache(UINT64_MAX); }
int clear_cache() { return report_cache(0); }
int trim_cache(const std::string& size) { return report_cache(parse_size("--trim", size)); }

}  // namespace zluda::cli
