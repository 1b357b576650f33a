// Whether we have the functions and libraries that a program imports.
#pragma once

#include "zluda/cli/file_formats.h"

namespace zluda::cli {

struct ImportsVerdict {
    bool calls_cuda = false;
    std::vector<std::string> problems;
};

ImportsVerdict judge_imports(const ProgramContents& program);

/// Whether `zluda run` gives programs a library of ours in place of the file with this name, or of its parent library.
bool is_replaced(const std::string& file_name);

}  // namespace zluda::cli
