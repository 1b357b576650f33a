#include "zluda/common/devices.h"

#include <algorithm>
#include <charconv>

#include "support/error.h"

namespace zluda {
namespace {

[[maybe_unused]] backend::Discovery not_built(const Settings&) {
    return {.problem = "this build has no such back end"};
}

std::optional<size_t> named_device(const std::vector<std::string>& uuids, std::string_view entry) {
    while (entry.starts_with(' ')) entry.remove_prefix(1);
    if (entry.starts_with("GPU-")) {
        const auto matches = [&](const std::string& uuid) { return uuid.starts_with(entry); };
        if (std::count_if(uuids.begin(), uuids.end(), matches) != 1) return std::nullopt;
        return std::find_if(uuids.begin(), uuids.end(), matches) - uuids.begin();
    }
    size_t ordinal = 0;
    const auto error = std::from_chars(entry.data(), entry.data() + entry.size(), ordinal).ec;
    if (error != std::errc{} || ordinal >= uuids.size()) return std::nullopt;
    return ordinal;
}

}  // namespace

std::vector<BackEnd> back_ends() {
    return {
#ifdef ZLUDA_HAS_HIP
        {"hip", "AMD GPU", [](const Settings& settings) { return hip::discover(settings.hip); }},
#else
        {"hip", "AMD GPU", not_built},
#endif
#ifdef ZLUDA_HAS_ZE
        {"ze", "Intel GPU", [](const Settings&) { return ze::discover(); }},
#else
        {"ze", "Intel GPU", not_built},
#endif
        {"cpu", "CPU device", [](const Settings& settings) { return cpu::discover(settings.cpu); }},
    };
}

Choice choose_devices(const Settings& settings) {
    std::string reasons;
    for (const BackEnd& back_end : back_ends()) {
        if (!settings.backend.empty() && settings.backend != back_end.name) continue;
        backend::Discovery found = back_end.discover(settings);
        if (!found.devices.empty()) {
            const bool stands_in = back_end.name == "cpu" && settings.backend.empty();
            return {std::move(found.devices), stands_in ? format("running on the CPU ({})", reasons) : ""};
        }
        reasons += format("{}no {}: {}", reasons.empty() ? "" : "; ", back_end.hardware, found.problem);
        if (!settings.backend.empty() && !found.remedy.empty()) reasons += ". " + found.remedy;
    }
    throw Error(Status::no_device, reasons);
}

Devices visible_devices(Devices all, const Settings& settings) {
    if (!settings.visible_devices) return all;
    std::vector<std::string> uuids;
    uuids.reserve(all.size());
    for (const auto& device : all) uuids.push_back(uuid_text(device->info()));

    Devices visible;
    for (std::string_view rest = *settings.visible_devices; !rest.empty();) {
        const std::string_view entry = rest.substr(0, rest.find(','));
        rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
        const std::optional<size_t> index = named_device(uuids, entry);
        if (!index || !all[*index]) break;
        visible.push_back(std::move(all[*index]));
    }
    return visible;
}

std::string uuid_text(const backend::DeviceInfo& info) {
    std::string text = "GPU";
    for (size_t i = 0; i < info.uuid.size(); ++i) {
        const bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        text += format("{}{:02x}", starts_group ? "-" : "", info.uuid[i]);
    }
    return text;
}

}  // namespace zluda
