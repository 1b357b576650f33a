// Runs integer kernels without compiling them, for tests with thousands of kernels. Undefined values and unwritten
// variables are noise. Memory is coherent, so fences and the barriers of sub-groups do nothing.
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
    std::function<bool(uint64_t address, size_t bytes)> is_global;
};

/// Throws zluda::Error for an access that is misaligned or leaves its storage class, for a barrier that part of a group
/// misses, and for an instruction that the interpreter lacks.
void run(const Launch& launch);

}  // namespace spirv
