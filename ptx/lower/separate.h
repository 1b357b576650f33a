// Lowering for a checker of memory, which can see an overrun only if it lands between variables.
#pragma once

#include <string>
#include <vector>

#include "ptx/lower/lower.h"

namespace zluda::ptx {

struct Function;

/// Shared memory grows by no more than this.
inline constexpr uint32_t max_shared_gap_bytes = 32 << 10;

struct SharedVariable {
    std::string name;
    uint32_t offset, bytes;
};

struct SeparatedKernel {
    LoweredKernel kernel;  ///< its facts do not count the gaps
    /// In order. The last is the dynamic shared memory, which has no name and no size.
    std::vector<SharedVariable> shared;
};

/// As `lower` with lines, but with gaps between shared variables, and an alloca for each local one.
SeparatedKernel lower_separated(llvm::LLVMContext& context, std::string_view source);

/// LLVM's compilers, nvcc among them, put all of a function's local variables into one array. This takes it apart.
void split_frame(Function& function);

}  // namespace zluda::ptx
