// The generated side of the driver.
#pragma once

#include <span>
#include <string_view>

#include "zluda/api/cuda_types.h"

namespace zluda::driver {

struct Export {
    std::string_view family;  ///< the name without suffixes
    int version;
    bool per_thread;
    void* function;
};

/// Sorted by family, then version.
std::span<const Export> exports();

/// Null for a number that is no error's.
const char* error_name(CUresult error);

}  // namespace zluda::driver
