// Where our files are. An installation and a build tree both have bin/, lib/zluda/ and libexec/zluda/.
#pragma once

#include <string>

namespace zluda {

/// The library or program that holds this code.
const std::string& own_file();

std::string own_command();
std::string library_folder();
std::string helper_program(const std::string& name);

}  // namespace zluda
