#pragma once

#include "ptx/syntax/function.h"

namespace zluda::ptx {

/// Finds the form of each instruction from its operands, and notes the first that cannot be translated.
/// Throws Status::invalid_ptx.
void check_function(Function& function);

}  // namespace zluda::ptx
