// What the dumper knows of the program's modules and kernels.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "zluda/api/cuda_types.h"

namespace zluda::dumper {

struct KnownKernel {
    std::string name;
    std::vector<std::string> units;  ///< the files in the modules folder that hold its PTX
    bool is_of_library = false;      ///< the handle is a CUkernel
};

/// For a CUfunction or a CUkernel. Its name is empty if the handle is neither.
std::shared_ptr<const KnownKernel> kernel_of(const void* handle);

void note_module(const void* handle, const void* image);

}  // namespace zluda::dumper
