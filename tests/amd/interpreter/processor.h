#pragma once

#include <stdexcept>
#include <string>

#include "support/format.h"

namespace amdgpu {

using zluda::format;

struct Processor {
    std::string name;

    /// 9 for gfx942, 11 for gfx1100.
    int generation() const { return std::stoi(name.substr(3, name.size() - 5)); }
    /// CDNA 2 and later, which share one file between vector and accumulation registers.
    bool has_unified_registers() const { return name == "gfx90a" || name.starts_with("gfx94") || name == "gfx950"; }
    bool packs_thread_ids() const { return has_unified_registers() || generation() >= 11; }
    unsigned wave_size() const { return generation() == 9 ? 64 : 32; }
};

/// What would be a fault on hardware too: the program's own doing.
struct Fault : std::runtime_error {
    Fault(bool trap, const std::string& message) : std::runtime_error(message), is_trap(trap) {}
    bool is_trap;
};

/// What hardware might let pass, or what the interpreter does not model. Nothing may go on after it.
struct Violation : std::runtime_error {
    using std::runtime_error::runtime_error;
};

}  // namespace amdgpu
