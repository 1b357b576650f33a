// Which back end and which of its devices a program gets.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "zluda/common/settings.h"

namespace zluda {

struct BackEnd {
    std::string_view name;
    std::string_view hardware;  ///< "AMD GPU"
    backend::Discovery (*discover)(const Settings&);
};

/// In order of preference.
std::vector<BackEnd> back_ends();

using Devices = std::vector<std::unique_ptr<backend::Device>>;

struct Choice {
    Devices devices;
    std::string notice;  ///< why the CPU stands in, if it does
};

/// Throws Status::no_device, with the reason and the remedy.
Choice choose_devices(const Settings& settings);

/// Applies CUDA_VISIBLE_DEVICES: ordinals or the starts of UUIDs, up to the first entry that names no device.
Devices visible_devices(Devices all, const Settings& settings);

/// "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
std::string uuid_text(const backend::DeviceInfo& info);

}  // namespace zluda
