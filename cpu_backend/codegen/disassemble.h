#pragma once

#include <string>
#include <string_view>

namespace zluda::cpu {

/// The functions of a code object, as text.
std::string disassemble(std::string_view object);

}  // namespace zluda::cpu
