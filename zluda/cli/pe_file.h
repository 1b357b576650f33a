// What `zluda check` reads of Windows programs and libraries.
#pragma once

#include "zluda/cli/file_formats.h"

namespace zluda::cli {

/// The imports, delayed ones included. Nothing, for a file that is not PE. Damage throws Status::invalid_image.
ProgramContents read_pe(std::string_view file);

}  // namespace zluda::cli
