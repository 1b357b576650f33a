#include "ptx/passes/pieces.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"
#include "ptx/passes/recursion.h"
#include "ptx/passes/toolchain.h"
#include "support/hash.h"
#include "support/wire.h"

namespace zluda::ptx {
namespace {

using namespace llvm;

// In instructions.
constexpr unsigned least_in_functions = 30000, least_piece = 200;
constexpr const char* piece_attribute = "zluda-piece";

/// The text names the pieces that it calls, so the symbol stands for all that the function does.
std::string symbol_of(const Function& function, const std::string& piece) {
    return format("{}.{}", function.getName().str(), digest_of(piece).hex());
}

struct Reach {
    SetVector<const GlobalValue*> own;  ///< the function, the small ones that it calls, and their constants
    SetVector<Function*> pieces;
};

Reach reach_of(Function& root) {
    Reach reach;
    SmallPtrSet<Value*, 32> seen{&root};
    for (SmallVector<User*> pending{&root}; !pending.empty();) {
        User* user = pending.pop_back_val();
        if (auto* global = dyn_cast<GlobalValue>(user)) reach.own.insert(global);
        const auto visit = [&](User& holder) {
            for (Value* operand : holder.operand_values()) {
                if (!isa<Constant>(operand) || isa<ConstantData>(operand) || !seen.insert(operand).second) continue;
                if (auto* function = dyn_cast<Function>(operand); function && is_piece(*function)) {
                    reach.pieces.insert(function);
                } else {
                    pending.push_back(cast<Constant>(operand));
                }
            }
        };
        if (auto* function = dyn_cast<Function>(user)) {
            for (Instruction& instruction : instructions(*function)) visit(instruction);
        } else {
            visit(*user);
        }
    }
    return reach;
}

std::string text_of(const Module& module, const Reach& reach) {
    ValueToValueMapTy copies;
    const auto piece =
        CloneModule(module, copies, [&](const GlobalValue* global) { return reach.own.contains(global); });
    for (const GlobalValue& global : module.global_values()) {
        auto* function = const_cast<Function*>(dyn_cast<Function>(&global));
        if (!reach.own.contains(&global) && !reach.pieces.contains(function))
            cast<GlobalValue>(copies[&global])->eraseFromParent();
    }
    // Each kernel has its functions in an order of its own.
    piece->getFunctionList().sort([](const Function& a, const Function& b) { return a.getName() < b.getName(); });
    return ir_text(*piece);
}

struct Extracted {
    std::string symbol, text;
    SmallVector<Function*> callees;
};

/// Callees come first.
using Extraction = MapVector<Function*, Extracted>;

void extract(Function& function, Extraction& extraction) {
    if (extraction.contains(&function)) return;
    Reach reach = reach_of(function);
    for (Function* callee : reach.pieces) extract(*callee, extraction);
    std::string text = text_of(*function.getParent(), reach);
    function.setName(symbol_of(function, text));
    function.deleteBody();
    extraction[&function] = {function.getName().str(), std::move(text), to_vector(reach.pieces)};
}

}  // namespace

bool is_piece(const Function& function) { return function.hasFnAttribute(piece_attribute); }

bool is_worth_pieces(Module& module) {
    const uint64_t in_functions =
        module.getInstructionCount() - module.getFunction(kernel_symbol)->getInstructionCount();
    // A stack that grows cannot be summed up from the pieces.
    return in_functions >= least_in_functions && !grows_stack(module);
}

void choose_pieces(Module& module) {
    for (Function& function : module) {
        if (!function.hasLocalLinkage() || function.getName() == kernel_symbol ||
            function.hasFnAttribute(Attribute::AlwaysInline) || function.getInstructionCount() < least_piece) {
            continue;
        }
        function.addFnAttr(piece_attribute);
        function.addFnAttr(Attribute::NoInline);
        function.setLinkage(GlobalValue::ExternalLinkage);
        function.setVisibility(GlobalValue::HiddenVisibility);
    }
}

std::unique_ptr<Module, ModuleDeleter> read_piece(LLVMContext& context, const std::string& piece) {
    context.setDiscardValueNames(false);
    SMDiagnostic problem;
    std::unique_ptr<Module> module = parseAssemblyString(piece, problem, context);
    if (!module) fail(Status::internal, "a piece cannot be read: {}", problem.getMessage().str());
    context.setDiscardValueNames(true);
    for (Function& function : *module) {
        if (is_piece(function) && !function.isDeclaration()) function.setName(symbol_of(function, piece));
    }
    return {module.release(), {}};
}

Pieces::Needs Pieces::take_from(Module& module) {
    Extraction extraction;
    for (Function& function : module) {
        if (is_piece(function)) extract(function, extraction);
    }
    std::vector<std::string> symbols, texts;
    for (auto& [function, piece] : extraction) {
        if (compiled_.contains(piece.symbol)) continue;
        symbols.push_back(piece.symbol);
        texts.push_back(std::move(piece.text));
    }
    if (!texts.empty()) {
        const std::vector<std::string> results = compile_(std::move(texts));
        for (size_t index = 0; index < symbols.size(); ++index)
            compiled_[symbols[index]] = wire::decode<CompiledPiece>(results.at(index));
    }

    Needs needs;
    DenseMap<const Function*, uint64_t> depths;
    for (const auto& [function, piece] : extraction) {
        const CompiledPiece& compiled = compiled_.at(piece.symbol);
        uint64_t below = 0;
        for (const Function* callee : piece.callees) below = std::max(below, depths.at(callee));
        needs.stack_bytes = std::max(needs.stack_bytes, depths[function] = compiled.stack_bytes + below);
        needs.registers = std::max(needs.registers, compiled.registers);
    }
    return needs;
}

void Pieces::append_objects(std::vector<std::string>& objects) const {
    for (const auto& [symbol, piece] : compiled_) objects.push_back(piece.object);
}

}  // namespace zluda::ptx
