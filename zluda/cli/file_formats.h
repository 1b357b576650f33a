// What `zluda check` and `precompile` read of ELF files and ZIP archives. Damage throws Status::invalid_image.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace zluda::cli {

struct ProgramContents {
    std::vector<std::string> imports, libraries;
    std::string_view relocatable_code;  ///< the fat binaries of -rdc, which are linked at run time
    bool is_cubin = false;
};

/// Nothing, for a file that is not 64-bit ELF.
ProgramContents read_elf(std::string_view file);

/// For ELF or for Windows.
ProgramContents read_program(std::string_view file);

/// By its name, for the files of a folder or an archive.
bool may_hold_code(std::string_view name);
/// Whether the file is PTX or the saved result of a link, whatever its name.
bool is_one_module(std::string_view name, std::string_view bytes);

/// Visits the members whose names `is_wanted`.
void read_zip(std::string_view file, const std::function<bool(std::string_view name)>& is_wanted,
              const std::function<void(std::string_view name, std::string_view bytes)>& visit);

}  // namespace zluda::cli
