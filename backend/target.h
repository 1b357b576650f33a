// The compiler's side of a back end.
#pragma once

#include <functional>

#include "backend/compile.h"
#include "ptx/lower/lower.h"
#include "ptx/passes/pieces.h"

namespace zluda::backend {

struct CompileJob {
    const CompileRequest& request;
    llvm::LLVMContext& context;
    /// Gives the neutral IR of one of the request's kernels.
    std::function<ptx::LoweredKernel(const std::string& source)> lower;
    /// Empty unless the request allows pieces.
    ptx::CompilePieces compile_pieces;
};

/// Makes one object (or its text) of the request's kernels. Throws Error.
using CodeGenerator = Code (*)(const CompileJob& job);
using PieceGenerator = ptx::CompiledPiece (*)(const TargetName& target, llvm::Module& piece);

}  // namespace zluda::backend
