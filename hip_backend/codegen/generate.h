#pragma once

#include "backend/target.h"

namespace zluda::hip {

/// A backend::CodeGenerator: one linked code object of version 5.
backend::Code generate(const backend::CompileJob& job);
ptx::CompiledPiece generate_piece(const backend::TargetName& target, llvm::Module& piece);

}  // namespace zluda::hip
