#include "zluda/common/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>

#include "support/error.h"
#include "support/os/environment.h"

namespace zluda {
namespace {

/// An empty value counts as none.
class Variable {
public:
    Variable(const char* name, std::string value) : text(std::move(value)), name_(name) {}
    explicit Variable(const char* name) : Variable(name, os::variable(name)) {}
    explicit operator bool() const { return !text.empty(); }

    [[noreturn]] void reject(std::string_view expected) const {
        fail(Status::invalid_value, "{} is '{}', but must be {}", name_, text, expected);
    }

    uint32_t number(uint32_t least, uint32_t most) const {
        uint32_t value = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        if (error != std::errc{} || *end || value < least || value > most) {
            reject(format("a number from {} to {}", least, most));
        }
        return value;
    }

    uint64_t size() const {
        uint64_t value = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        const std::string_view suffix = end;
        for (int power = 0; error == std::errc{} && power <= 4; ++power) {
            const std::string unit(power ? 1 : 0, " KMGT"[power]);
            const bool matches = suffix == unit || (power && suffix == unit + "iB");
            if (matches && value <= UINT64_MAX >> (10 * power)) return value << (10 * power);
        }
        reject("a number of bytes, which may end in K, M, G or T");
    }

    std::string one_of(std::initializer_list<std::string_view> choices, std::string_view expected) const {
        if (std::find(choices.begin(), choices.end(), text) == choices.end()) reject(expected);
        return text;
    }

    /// NVIDIA's driver takes any text for its switches, so we do too.
    bool is_on() const { return !text.empty() && text != "0"; }

    std::string text;

private:
    const char* name_;
};

std::string cache_folder() {
    if (Variable("CUDA_CACHE_DISABLE").is_on()) return "";
    std::string parent = Variable("CUDA_CACHE_PATH").text;
    if (parent.empty()) parent = os::user_cache_folder();
    if (parent.empty()) return "";
    std::error_code ignored;
    return std::filesystem::absolute(parent + "/zluda", ignored).string();
}

void read_log_topics(const Variable& variable, Settings& settings) {
    for (std::string_view rest = variable.text; !rest.empty();) {
        const std::string_view topic = rest.substr(0, rest.find(','));
        rest.remove_prefix(std::min(rest.size(), topic.size() + 1));
        const bool all = topic == "all";
        if (!all && topic != "errors" && topic != "compile" && topic != "remarks") {
            variable.reject("a list of errors, compile, remarks or all, with commas between");
        }
        settings.log_errors |= all || topic == "errors";
        settings.log_compilations |= all || topic == "compile";
        settings.log_remarks |= all || topic == "remarks";
    }
}

void read_checks(const Variable& variable, cpu::Checks& checks) {
    for (std::string_view rest = variable.text; !rest.empty();) {
        const std::string_view kind = rest.substr(0, rest.find(','));
        rest.remove_prefix(std::min(rest.size(), kind.size() + 1));
        const bool all = kind == "all";
        if (!all && kind != "memory" && kind != "race" && kind != "init" && kind != "sync")
            variable.reject("a list of memory, race, init, sync or all, with commas between");
        checks.memory |= all || kind == "memory";
        checks.race |= all || kind == "race";
        checks.init |= all || kind == "init";
        checks.sync |= all || kind == "sync";
    }
}

/// Both work on the CPU device's scalar path.
void read_checks_and_debugging(Settings& settings) {
    read_checks(Variable("ZLUDA_CHECK"), settings.cpu.checks);
    settings.cpu.debug = Variable("ZLUDA_DEBUG").is_on();
    if (!settings.cpu.checks.any() && !settings.cpu.debug) return;
    if (!settings.backend.empty() && settings.backend != "cpu")
        Variable("ZLUDA_BACKEND").reject(format("cpu for {}", settings.cpu.debug ? "--debug" : "--check"));
    settings.backend = "cpu";
    settings.cpu.scalar = true;
    // Stepping should not jump between blocks.
    if (settings.cpu.debug && !settings.cpu.threads) settings.cpu.threads = 1;
}

void read_capability(const Variable& variable, Settings& settings) {
    const std::string& text = variable.text;
    const auto [dot, error] = std::from_chars(text.data(), text.data() + text.size(), settings.capability_major);
    const bool well_formed = error == std::errc{} && dot[0] == '.' && dot[1] >= '0' && dot[1] <= '9' && !dot[2];
    if (!well_formed || settings.capability_major < 5 || settings.capability_major > 12) {
        variable.reject("a compute capability from 5.0 to 12.9");
    }
    settings.capability_minor = dot[1] - '0';
}

}  // namespace

uint64_t parse_size(const char* subject, const std::string& text) { return Variable(subject, text).size(); }

CaptureSettings CaptureSettings::from_environment() {
    CaptureSettings settings{.pattern = Variable("ZLUDA_CAPTURE").text,
                             .time_kernels = Variable("ZLUDA_TIME_KERNELS").is_on()};
    if (const Variable v("ZLUDA_CAPTURE_LIMIT"); v) settings.max_bytes = v.size();
    return settings;
}

Settings Settings::from_environment() {
    Settings settings;
    if (const Variable v("ZLUDA_BACKEND"); v) settings.backend = v.one_of({"cpu", "hip", "ze"}, "cpu, hip or ze");
    if (const Variable v("ZLUDA_CPU_THREADS"); v) settings.cpu.threads = v.number(1, 4096);
    if (const Variable v("ZLUDA_CPU_DEVICES"); v) settings.cpu.devices = v.number(1, 16);
    if (const Variable v("ZLUDA_CPU_MEMORY"); v) settings.cpu.memory_bytes = v.size();
    if (const Variable v("ZLUDA_CPU_PATH"); v) {
        const auto path = v.one_of({"auto", "scalar", "vector"}, "auto, scalar or vector");
        settings.cpu.scalar = path == "scalar";
        settings.cpu.always_vector = path == "vector";
    }
    settings.cpu.perf_map = Variable("ZLUDA_CPU_PERF_MAP").is_on();
    settings.cpu.processor = Variable("ZLUDA_CPU_TARGET").text;
    if (const Variable v("ZLUDA_HIP_LANES"); v) {
        settings.hip.always_schedule = v.one_of({"auto", "scheduled"}, "auto or scheduled") == "scheduled";
    }
    if (const Variable v("ZLUDA_HIP_ATOMICS"); v) {
        settings.hip.device_atomics = v.one_of({"any", "device"}, "any or device") == "device";
    }
    if (const Variable v("ZLUDA_COMPUTE_CAPABILITY"); v) read_capability(v, settings);
    if (const Variable v("ZLUDA_COMPILE_TIMEOUT"); v) settings.compile_seconds = v.number(0, 1'000'000);
    read_log_topics(Variable("ZLUDA_LOG"), settings);
    read_checks_and_debugging(settings);

    settings.visible_devices = os::find_variable("CUDA_VISIBLE_DEVICES");
    settings.launch_blocking = Variable("CUDA_LAUNCH_BLOCKING").is_on();
    settings.cache_folder = zluda::cache_folder();
    if (const Variable v("CUDA_CACHE_MAXSIZE"); v) settings.cache_bytes = v.size();
    return settings;
}

}  // namespace zluda
