// Where our files are. An installation and a build tree both have bin/, lib/zluda/ and libexec/zluda/.
// On Windows all are in one folder, which may be the program's own.
#pragma once

#include <string>

#include "support/os/platform.h"

namespace zluda {

/// The library or program that holds this code.
const std::string& own_file();

/// The file name by which programs ask for the driver.
inline constexpr const char* driver_name = os::is_windows ? "nvcuda.dll" : "libcuda.so.1";

std::string own_command();
std::string library_folder();
/// Holds the dumper, which has the driver's name.
std::string dumper_folder();
std::string driver_path();
std::string helper_program(const std::string& name);

}  // namespace zluda
