#pragma once

#include "backend/target.h"

namespace zluda::cpu {

/// A backend::CodeGenerator.
backend::Code generate(const backend::CompileJob& job);
ptx::CompiledPiece generate_piece(const backend::TargetName& target, llvm::Module& piece);

}  // namespace zluda::cpu
