// Finds HIP and its GPUs, or says why there are none.
#include "backend/discovery.h"

#include <cstring>

#include "hip_backend/abi.h"
#include "hip_backend/processors.h"
#include "hip_backend/runtime/device.h"
#include "support/os/environment.h"
#include "support/os/file.h"
#include "support/os/platform.h"

namespace zluda::hip {
namespace {

constexpr const char* install_remedy =
    os::is_windows ? "install AMD's current graphics driver, which brings HIP, or set HIP_PATH to AMD's HIP SDK"
                   : "install ROCm 6 or 7 (its HIP runtime is enough), or set ROCM_PATH to where it is";
constexpr int major_version_unit = 10'000'000;

backend::Discovery absent(std::string problem, std::string remedy) {
    return {{}, std::move(problem), std::move(remedy)};
}

/// ROCM_PATH is the user's choice, so nothing else is tried beside it.
std::vector<std::string> library_folders() {
    if (const std::string root = os::variable("ROCM_PATH"); !root.empty())
        return os::is_windows ? std::vector{root + "/bin/"} : std::vector{root + "/lib/", root + "/lib64/"};
    if (!os::is_windows) return {"", "/opt/rocm/lib/"};
    const std::string kit = os::variable("HIP_PATH");
    return kit.empty() ? std::vector<std::string>{""} : std::vector<std::string>{"", kit + "/bin/"};
}

std::string library_name(int version) {
    if (!os::is_windows) return format("libamdhip64.so.{}", version);
    return version < 6 ? "amdhip64.dll" : format("amdhip64_{}.dll", version);
}

/// `trouble` gets the loader's complaint about a library that is there but does not load.
std::optional<os::Library> open_any(std::initializer_list<int> versions, std::string& trouble) {
    for (const std::string& folder : library_folders()) {
        for (const int version : versions) {
            const std::string name = folder + library_name(version);
            try {
                return os::Library(name);
            } catch (const Error& error) {
                const bool is_missing = std::strstr(error.what(), (name + ": cannot open").c_str());
                if (!is_missing && trouble.empty()) trouble = error.what();
            }
        }
    }
    return std::nullopt;
}

backend::Discovery explain_no_gpu() {
    if (os::is_windows)
        return absent("HIP finds no GPU", "update AMD's graphics driver, and check that it lists the GPU");
    const os::Permission permission = os::permission_to_use("/dev/kfd");
    if (permission == os::Permission::granted) {
        return absent("HIP finds no GPU",
                      "check that `rocminfo` lists it, and that HIP_VISIBLE_DEVICES does not hide it");
    }
    if (permission == os::Permission::absent) {
        return absent("HIP finds no GPU, and there is no /dev/kfd",
                      "load the amdgpu kernel driver; in a container, pass in /dev/kfd and /dev/dri");
    }
    return absent("there is no access to /dev/kfd", "run `sudo usermod -aG render,video $USER` and log in again");
}

backend::Discovery list_devices(const Api& api, const Options& options) {
    int version = 0, count = 0;
    check(api.hipRuntimeGetVersion(&version), "asking for HIP's version");
    if (version / major_version_unit < 6)
        return absent(format("HIP {} is too old", version / major_version_unit), install_remedy);
    const Result started = api.hipInit(0);
    if (started == Result::no_device || started == Result::invalid_device) return explain_no_gpu();
    check(started, "starting HIP");
    check(api.hipGetDeviceCount(&count), "counting GPUs");
    if (count == 0) return explain_no_gpu();

    const std::string features = format("{} {}", options.always_schedule ? always_schedule_feature : "",
                                        options.device_atomics ? device_atomics_feature : "");
    backend::Discovery found;
    size_t discrete = 0;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        ::hip::DeviceProperties properties{};
        check(api.hipGetDevicePropertiesR0600(&properties, ordinal), "describing a GPU");
        const std::string processor(properties.architecture, std::strcspn(properties.architecture, ":"));
        if (is_known_processor(processor)) {
            const auto place = found.devices.begin() + (properties.integrated ? found.devices.size() : discrete++);
            found.devices.insert(
                place, create_device({api, ordinal, count == 1}, properties, {"amdgpu", processor, features}));
        } else {
            found.problem =
                format("{} has the processor {}, which this build cannot compile for", properties.name, processor);
            found.remedy =
                "GPUs from Vega (gfx900) on are supported; for a newer one, set HSA_OVERRIDE_GFX_VERSION to "
                "a close relative's version, or use a newer build";
        }
    }
    return found;
}

}  // namespace

backend::Discovery discover(const Options& options) {
    std::string trouble;
    const std::optional<os::Library> library = open_any({7, 6}, trouble);
    if (!library) {
        if (!trouble.empty())
            return absent("HIP does not load: " + trouble,
                          format("repair ROCm's installation, or put the libraries that it needs on {}",
                                 os::is_windows ? "PATH" : "LD_LIBRARY_PATH"));
        if (open_any({5, 4}, trouble)) return absent("the installed ROCm is older than version 6", install_remedy);
        const std::string folder = library_folders().front();
        return absent(format("ROCm is not installed (no {} or {}{}{})", library_name(7),
                             os::is_windows ? library_name(6) : ".so.6", folder.empty() ? "" : " in ", folder),
                      install_remedy);
    }
    try {
        static const Api api(*library);
        return list_devices(api, options);
    } catch (const Error& error) {
        return absent(format("HIP cannot be used: {}", error.what()), install_remedy);
    }
}

}  // namespace zluda::hip
