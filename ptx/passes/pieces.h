// Compiles the large functions of a very large kernel apart from it, as *pieces*. A piece is the IR of one function and
// of the small ones that it calls, and says nothing of the kernel. So the driver can compile pieces side by side, and
// finds those in its cache that another kernel has had.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "ptx/lower/lower.h"

namespace llvm {
class Function;
class LLVMContext;
class Module;
}  // namespace llvm

namespace zluda::ptx {

struct CompiledPiece {
    std::string object;
    uint64_t stack_bytes = 0;  ///< without the other pieces that it calls
    uint32_t registers = 0;    ///< where the target has to reserve them

    static auto fields(auto& self) { return std::tie(self.object, self.stack_bytes, self.registers); }
};

/// Gives a CompiledPiece in wire encoding for each piece.
using CompilePieces = std::function<std::vector<std::string>(std::vector<std::string> pieces)>;

bool is_worth_pieces(llvm::Module& module);
/// Chooses the functions for pieces, and keeps other passes from inlining or changing them.
void choose_pieces(llvm::Module& module);
bool is_piece(const llvm::Function& function);

/// Its function has the name by which its callers know it.
std::unique_ptr<llvm::Module, ModuleDeleter> read_piece(llvm::LLVMContext& context, const std::string& piece);

/// The pieces of one code object.
class Pieces {
public:
    explicit Pieces(CompilePieces compile) : compile_(std::move(compile)) {}

    struct Needs {
        uint64_t stack_bytes = 0;  ///< of the deepest chain of calls
        uint32_t registers = 0;
    };
    /// Compiles the chosen functions, and leaves only their declarations in the module.
    Needs take_from(llvm::Module& module);
    void append_objects(std::vector<std::string>& objects) const;

private:
    CompilePieces compile_;
    std::map<std::string, CompiledPiece> compiled_;  ///< by symbol
};

}  // namespace zluda::ptx
