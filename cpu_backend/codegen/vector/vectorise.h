// The vector path: one call runs a group of threads, each in a lane of SIMD registers.
#pragma once

#include <string>
#include <vector>

#include "cpu_backend/abi.h"
#include "cpu_backend/codegen/host.h"
#include "cpu_backend/layout.h"

namespace llvm {
class Function;
}

namespace zluda::cpu {

struct Vectorised {
    /// Takes the place of the kernel, with the group's first thread as its index. Null if lanes in lockstep could not
    /// keep the kernel's meaning; the module is then of no further use.
    llvm::Function* function = nullptr;
    Descriptor descriptor{};
    std::vector<std::string> remarks;
};

Vectorised vectorise(llvm::Module& module, const Host& host, const Layout& layout);

}  // namespace zluda::cpu
