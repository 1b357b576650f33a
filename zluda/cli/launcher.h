#pragma once

namespace zluda::cli {

/// Sets this process's environment so that the programs which it starts, and theirs, get our libraries.
void prefer_our_libraries();

}  // namespace zluda::cli
