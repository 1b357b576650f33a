#pragma once

#include "backend/target.h"

namespace zluda::ze {

/// A backend::CodeGenerator.
backend::Code generate(const backend::CompileRequest& request, std::vector<ptx::LoweredKernel> kernels);

}  // namespace zluda::ze
