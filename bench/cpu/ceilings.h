// Some of the workloads written directly in vectors of 16 lanes: what the processor could do.
#pragma once

#include <string_view>

namespace zluda::bench {

/// The parameters of the kernel with the same name.
struct Arguments {
    void* output;
    const void* inputs[2];
    int numbers[2];
    unsigned blocks;
};

/// Does the work of the blocks `first` to `end`, in any way.
using Ceiling = void (*)(const Arguments& arguments, unsigned first, unsigned end);

/// Null if there is none.
Ceiling find_ceiling(std::string_view name);

}  // namespace zluda::bench
