// The generated side of the driver.
#pragma once

#include "zluda/api/cuda_types.h"
#include "zluda/common/exports.h"

namespace zluda::driver {

/// Sorted by family, then version.
std::span<const Export> exports();

/// Null for a number that is no error's.
const char* error_name(CUresult error);

}  // namespace zluda::driver
