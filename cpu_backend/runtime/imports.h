#pragma once

#include <string_view>

namespace zluda::cpu {

/// A function that generated code may call, or null.
void* find_import(std::string_view name);

}  // namespace zluda::cpu
