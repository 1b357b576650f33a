#pragma once

#include "backend/target.h"

namespace zluda::hip {

/// A backend::CodeGenerator: one linked code object of version 5.
backend::Code generate(const backend::CompileRequest& request, std::vector<ptx::LoweredKernel> kernels);

}  // namespace zluda::hip
