#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <cstddef>

#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/checks/instrument.h"

namespace zluda::cpu::checks {
namespace {

using namespace llvm;

/// A debugger does not look for variables beyond an inlined function, so such code becomes the caller's own.
void flatten_locations(Function& function, DIBuilder& information) {
    DISubprogram* subprogram = function.getSubprogram();
    for (Instruction& instruction : instructions(function)) {
        const DILocation* at = instruction.getDebugLoc();
        if (!at || !at->getInlinedAt()) continue;
        instruction.setDebugLoc(DILocation::get(function.getContext(), at->getLine(), at->getColumn(),
                                                information.createLexicalBlockFile(subprogram, at->getFile())));
    }
}

/// They are parameters, so that a debugger shows them wherever it stops.
void add_variables(Function& function, DIBuilder& information, DIType* triple) {
    IRBuilder<> builder(&*function.getEntryBlock().begin());
    builder.SetCurrentDebugLocation({});
    DISubprogram* subprogram = function.getSubprogram();
    const auto add = [&](const char* name, unsigned number, size_t offset, bool is_table) {
        Type* word = builder.getInt32Ty();
        AllocaInst* variable = builder.CreateAlloca(ArrayType::get(word, 3));
        for (unsigned dimension = 0; dimension < 3; ++dimension) {
            Value* source = block_field(builder, offset + dimension * (is_table ? sizeof(Block::thread_id[0]) : 4));
            if (is_table) source = builder.CreateGEP(word, source, thread_of(function));
            builder.CreateStore(builder.CreateLoad(word, source),
                                builder.CreateConstGEP1_32(word, variable, dimension));
        }
        DIFile* file = subprogram->getFile();
        information.insertDeclare(
            variable,
            number ? information.createParameterVariable(subprogram, name, number, file, subprogram->getLine(), triple)
                   : information.createAutoVariable(subprogram, name, file, subprogram->getLine(), triple),
            information.createExpression(), DILocation::get(function.getContext(), 0, 0, subprogram),
            builder.GetInsertPoint());
    };
    add("blockIdx", 1, offsetof(Block, id), false);
    add("threadIdx", 2, offsetof(Block, thread_id), true);
    add("gridDim", 0, offsetof(Block, hidden.grid), false);
    add("blockDim", 0, offsetof(Block, hidden.block), false);
}

}  // namespace

void prepare_for_debugger(Module& module) {
    DICompileUnit* unit = *module.debug_compile_units_begin();
    DIBuilder information(module, true, unit);
    DIType* word = information.createBasicType("unsigned int", 32, dwarf::DW_ATE_unsigned);
    SmallVector<Metadata*> members;
    for (const char* name : {"x", "y", "z"}) {
        members.push_back(
            information.createMemberType(unit, name, nullptr, 0, 32, 32, 32 * members.size(), DINode::FlagZero, word));
    }
    DIType* triple = information.createStructType(unit, "uint3", nullptr, 0, 96, 32, DINode::FlagZero, nullptr,
                                                  information.getOrCreateArray(members));
    for (Function& function : module) {
        if (!function.getSubprogram()) continue;
        flatten_locations(function, information);
        add_variables(function, information, triple);
        function.addFnAttr(Attribute::NoInline);
        function.addFnAttr(Attribute::OptimizeNone);
        function.addFnAttr("frame-pointer", "all");
    }
    information.finalize();
}

}  // namespace zluda::cpu::checks
