#include "backend/discovery.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "support/os/platform.h"
#include "ze_backend/runtime/device.h"

namespace zluda::ze {
namespace {

constexpr const char* install =
    os::is_windows ? "install Intel's current graphics driver"
                   : "install Intel's compute runtime: the packages libze1 and libze-intel-gpu1 (intel-level-zero-gpu)";

/// Why a loader finds nothing, as far as the kernel's view of the GPUs tells.
void explain_absence(backend::Discovery& found) {
    std::error_code ignored;
    for (const auto& node : std::filesystem::directory_iterator("/sys/class/drm", ignored)) {
        const std::string name = node.path().filename().string();
        std::string vendor;
        std::ifstream(node.path() / "device/vendor") >> vendor;
        if (!name.starts_with("renderD") || vendor != "0x8086") continue;
        if (std::fstream("/dev/dri/" + name, std::ios::in | std::ios::out)) {
            found.problem = "there is an Intel GPU, but no Level Zero driver takes it";
            found.remedy = install;
        } else {
            found.problem = format("there is an Intel GPU, but no access to /dev/dri/{}", name);
            found.remedy =
                "join the group that owns it (usually `sudo usermod -aG render $USER`) and log in again; give a "
                "container the device";
        }
        return;
    }
    found.problem = "Level Zero finds no Intel GPU";
    found.remedy = os::is_windows
                       ? install
                       : format("if there is one, check that the kernel's i915 or xe driver has it, and {}", install);
}

void add_gpus(ze_driver_handle_t driver, backend::Discovery& found) {
    uint32_t count = 0;
    ZE_CALL(zeDeviceGet, driver, &count, nullptr);
    std::vector<ze_device_handle_t> devices(count);
    ZE_CALL(zeDeviceGet, driver, &count, devices.data());
    std::erase_if(devices, [](ze_device_handle_t device) {
        ze_device_properties_t properties{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
        return api().zeDeviceGetProperties(device, &properties) != ZE_RESULT_SUCCESS ||
               properties.type != ZE_DEVICE_TYPE_GPU;
    });
    if (devices.empty()) return;
    const auto context = std::make_shared<Context>();
    context->driver = driver;
    const ze_context_desc_t description{.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ZE_CALL(zeContextCreate, driver, &description, context->handle.out());
    for (ze_device_handle_t device : devices) {
        try {
            found.devices.push_back(make_device(Gpu(context, device)));
        } catch (const Error& error) {
            found.problem = error.what();
            found.remedy = "update Intel's compute runtime; failing that, this GPU cannot be used";
        }
    }
}

}  // namespace

backend::Discovery discover() {
    backend::Discovery found;
    try {
        ZE_CALL(zeInit, ZE_INIT_FLAG_GPU_ONLY);
        uint32_t count = 0;
        ZE_CALL(zeDriverGet, &count, nullptr);
        std::vector<ze_driver_handle_t> drivers(count);
        ZE_CALL(zeDriverGet, &count, drivers.data());
        for (ze_driver_handle_t driver : drivers) add_gpus(driver, found);
    } catch (const Error& error) {
        if (error.status() != Status::no_device) {
            found.problem = error.status() == Status::not_found
                                ? format("Level Zero is not installed ({})", error.what())
                                : error.what();
            found.remedy = install;
        }
    }
    if (found.devices.empty() && found.problem.empty()) explain_absence(found);
    std::vector<std::unique_ptr<backend::Device>> ordered;
    for (const bool integrated : {false, true}) {
        for (auto& device : found.devices) {
            if (device && device->info().integrated == integrated) ordered.push_back(std::move(device));
        }
    }
    found.devices = std::move(ordered);
    return found;
}

}  // namespace zluda::ze
