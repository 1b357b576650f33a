// HIP, opened at run time.
#pragma once

#include <string_view>

#include "ext/hip_abi.h"
#include "support/os/library.h"

namespace zluda::hip {

using ::hip::Result;

struct Api {
    /// Throws Status::not_supported if the library lacks a function.
    explicit Api(const os::Library& library);

#define X(name, ...) Result (*name)(__VA_ARGS__);
    HIP_FUNCTIONS(X)
#undef X
};

/// Throws an Error with the nearest status.
void check(Result result, std::string_view action);

/// HIP keeps a current device for each thread, which the program may be using too.
class CurrentDevice {
public:
    CurrentDevice(const Api& api, int device);
    CurrentDevice(const CurrentDevice&) = delete;
    ~CurrentDevice();

    const Api* operator->() const { return &api_; }

private:
    const Api& api_;
    int device_, previous_;
};

/// One of HIP's devices. `gpu.use()->hipMalloc(...)` makes it current for that call.
struct Gpu {
    const Api& api;
    int ordinal;
    bool is_only;  ///< then it is always current

    CurrentDevice use() const { return {api, is_only ? -1 : ordinal}; }
};

}  // namespace zluda::hip
