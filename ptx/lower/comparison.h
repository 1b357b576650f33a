#pragma once

#include "ptx/lower/translator.h"

namespace zluda::ptx {

/// By the relation among the spelling's modifiers.
Value compare_integers(const Spelling& spelling, Value a, Value b, bool is_signed);

}  // namespace zluda::ptx
