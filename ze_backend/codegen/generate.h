#pragma once

#include "backend/target.h"

namespace zluda::ze {

/// A backend::CodeGenerator.
backend::Code generate(const backend::CompileJob& job);

}  // namespace zluda::ze
