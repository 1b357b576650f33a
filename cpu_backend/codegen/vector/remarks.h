// Tells where a kernel's vector code is slow, by the line of its PTX, or of its source if the PTX names one.
#pragma once

#include <string>
#include <vector>

#include "cpu_backend/codegen/vector/analysis.h"

namespace llvm {
class Instruction;
}

namespace zluda::cpu {

/// Such as " (scan.ptx:120)", or empty if the place is unknown.
std::string place_of(const llvm::Instruction& instruction);

std::vector<std::string> remarks_on(const Schedule& schedule, const llvm::LoopInfo& loops, const Shapes& shapes);

}  // namespace zluda::cpu
