// The compiler's side of a back end.
#pragma once

#include <memory>
#include <vector>

#include "backend/compile.h"
#include "ptx/lower/lower.h"

namespace zluda::backend {

/// Turns neutral IR, one module for each kernel, into one object (or its text). Throws Error.
using CodeGenerator = Code (*)(const CompileRequest& request, std::vector<ptx::LoweredKernel> kernels);

}  // namespace zluda::backend
