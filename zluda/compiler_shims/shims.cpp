// Shims for NVRTC and nvJitLink. They forward to the program's own copy, and see to it that each cubin carries its PTX.
//
// With -lineinfo, both libraries put the PTX that they compile or make from LTO input into the cubin. That leaves the
// inputs from which nvJitLink takes ready machine code: their PTX is added here. Either way the result is NVIDIA's own
// code in an ordinary cubin, so a program's cache of them also suits NVIDIA's driver.
#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "support/format.h"
#include "support/log.h"
#include "support/os/file.h"
#include "zluda/compiler_shims/cubin.h"
#include "zluda/compiler_shims/interface.h"

namespace zluda::shims {
namespace {

// From nvJitLink.h.
constexpr int input_cubin = 1, input_ptx = 2, input_link_time_ir = 3;
constexpr int error_internal = 6;

using Options = std::span<const char* const>;

struct Link {
    std::vector<std::string> ptx;  ///< of inputs that also have machine code
    std::string cubin;             ///< with that PTX, once it has been asked for
};

class Links {
public:
    std::shared_ptr<Link> find(Word handle) {
        const std::lock_guard lock(mutex_);
        const auto found = links_.find(handle);
        return found == links_.end() ? nullptr : found->second;
    }
    void add(Word handle) {
        const std::lock_guard lock(mutex_);
        links_[handle] = std::make_shared<Link>();
    }
    void remove(Word handle) {
        const std::lock_guard lock(mutex_);
        links_.erase(handle);
    }

private:
    std::mutex mutex_;
    std::map<Word, std::shared_ptr<Link>> links_;
};

Links& links() {
    static Links& all = *new Links;
    return all;
}

template <typename T>
T* pointer(const Call& call, size_t index) {
    return reinterpret_cast<T*>(call.arguments[index]);
}

int forward(const Call& call) {
    const Word* a = call.arguments;
    return call.original(a[0], a[1], a[2], a[3], a[4]);
}

/// Whether the options ask for line information already, or for no cubin.
bool keeps_ptx(Options options, Function function) {
    bool is_virtual = false;
    std::string_view previous;
    for (const std::string_view option : options) {
        for (const char* known : {"-lineinfo", "--generate-line-info", "-G", "--device-debug"}) {
            if (option == known) return true;
        }
        for (const std::string_view name : {"-arch", "--gpu-architecture"}) {
            if (option.starts_with(name) || previous == name) is_virtual = option.find("compute_") != option.npos;
        }
        previous = option;
    }
    return is_virtual && function == compile;
}

/// nvrtcCompileProgram and nvJitLinkCreate both take an object, a count and the options.
int forward_keeping_ptx(const Call& call) {
    const auto count = static_cast<int>(call.arguments[1]);
    const auto* given = pointer<const char* const>(call, 2);
    // The library gives its own error for these.
    if (count < 0 || (count > 0 && !given) || std::count(given, given + count, nullptr) > 0) return forward(call);
    std::vector<const char*> options(given, given + count);
    if (!keeps_ptx(options, call.function)) options.push_back("-lineinfo");
    return call.original(call.arguments[0], options.size(), reinterpret_cast<Word>(options.data()), 0, 0);
}

int add_input(const Call& call) {
    if (const int status = forward(call)) return status;
    const auto link = links().find(call.arguments[0]);
    const auto type = static_cast<int>(call.arguments[1]);
    if (!link || type == input_cubin || type == input_ptx || type == input_link_time_ir) return 0;
    const auto keep = [&](std::string_view input) {
        std::ranges::move(ptx_beside_machine_code(input), std::back_inserter(link->ptx));
    };
    if (call.function == add_file) {
        keep(os::MappedFile(pointer<const char>(call, 2)).bytes());
    } else {
        keep({pointer<const char>(call, 2), call.arguments[3]});
    }
    return 0;
}

int give_cubin(const Call& call) {
    const Word handle = call.arguments[0];
    const auto link = links().find(handle);
    if (!link || link->ptx.empty() || !call.arguments[1]) return forward(call);
    if (link->cubin.empty()) {
        size_t bytes = 0;
        if (const int status = call.siblings[cubin_size](handle, reinterpret_cast<Word>(&bytes), 0, 0, 0))
            return status;
        if (bytes == 0) return forward(call);
        std::string linked(bytes, '\0');
        if (const int status = call.siblings[cubin](handle, reinterpret_cast<Word>(linked.data()), 0, 0, 0))
            return status;
        link->cubin = with_missing_ptx(std::move(linked), link->ptx);
    }
    if (call.function == cubin_size) {
        *pointer<size_t>(call, 1) = link->cubin.size();
    } else {
        link->cubin.copy(pointer<char>(call, 1), link->cubin.size());
    }
    return 0;
}

int dispatch(const Call& call) {
    switch (call.function) {
    case compile: return forward_keeping_ptx(call);
    case create: {
        const int status = forward_keeping_ptx(call);
        if (status == 0) links().add(*pointer<Word>(call, 0));
        return status;
    }
    case destroy:
        if (call.arguments[0]) links().remove(*pointer<Word>(call, 0));
        return forward(call);
    case add_data:
    case add_file: return add_input(call);
    default: return give_cubin(call);
    }
}

}  // namespace
}  // namespace zluda::shims

extern "C" __attribute__((visibility("default"))) int zluda_forward_call(const zluda::shims::Call& call) {
    using namespace zluda;
    try {
        return shims::dispatch(call);
    } catch (const std::exception& error) {
        tell_user(format("{} cannot keep the PTX: {}", shims::function_names[call.function], error.what()));
        // NVRTC has this number for a failed compilation.
        return shims::error_internal;
    }
}
