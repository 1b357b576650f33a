// Runs integer kernels without compiling them, for tests with thousands of kernels. Whatever SPIR-V leaves undefined is
// noise here, or an error.
#pragma once

#include <array>
#include <functional>

#include "tests/intel/interpreter/module.h"

namespace spirv {

struct Argument {
    size_t bytes;
    std::string value;  ///< a structure; empty for local memory
};

struct Launch {
    const Module& module;
    const Kernel& kernel;
    std::vector<Argument> arguments;
    std::array<uint32_t, 3> groups;
    uint32_t group_size;  ///< in one dimension, and a multiple of 32
    std::function<void(const void* start, size_t bytes)> check_global_access;
};

/// Throws zluda::Error for an access that is misaligned or leaves its storage class, for a barrier that part of a group
/// misses, and for an instruction that the interpreter lacks.
void run(const Launch& launch);

}  // namespace spirv
