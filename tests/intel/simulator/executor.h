// What runs the simulated GPU's kernels.
#pragma once

#include <level_zero/ze_api.h>

#include <memory>

#include "tests/intel/interpreter/launch.h"

namespace simulator {

using spirv::Argument;

class Kernel {
public:
    virtual ~Kernel() = default;
    /// 0 if it names none.
    virtual size_t required_sub_group_size() const = 0;
    virtual void run(const std::vector<Argument>& arguments, const ze_group_count_t& groups, uint32_t group_size) = 0;
};

class Program {
public:
    virtual ~Program() = default;
    /// Null if there is none of that name.
    virtual std::unique_ptr<Kernel> kernel(const char* name) const = 0;
    /// What spares the next build from compiling.
    virtual std::string compiled() const { return {}; }
};

/// Null if it fails, with the reason in `log`.
std::unique_ptr<Program> build_with_opencl(std::string_view spirv, std::string_view compiled, std::string& log);
std::unique_ptr<Program> build_for_interpreter(std::string_view spirv, std::string& log);

}  // namespace simulator
