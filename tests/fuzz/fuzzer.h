// Each target defines `try_input`. It may throw zluda::Error, and nothing else.
#pragma once

#include <string_view>

void try_input(std::string_view bytes);
