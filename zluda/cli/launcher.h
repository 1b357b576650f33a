#pragma once

#include <string>

namespace zluda::cli {

/// Sets this process's environment so that the programs which it starts, and theirs, get our libraries.
/// `program` is the first of them, if it is the user's.
void prefer_our_libraries(const std::string& program = "");

}  // namespace zluda::cli
