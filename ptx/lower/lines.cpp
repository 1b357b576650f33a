#include "ptx/lower/lines.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/Module.h>

#include <map>

namespace zluda::ptx {

struct Lines::State : llvm::DIBuilder {
    State(llvm::Module& module, const KernelSource& source) : DIBuilder(module), module(module), source(source) {
        module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
        createCompileUnit(llvm::DISourceLanguageName(llvm::dwarf::DW_LANG_C_plus_plus),
                          createFile(source.parts.at(0).file, ""), "zluda", false, "", 0);
    }

    llvm::DISubprogram* add_function(llvm::StringRef name, llvm::DIFile* file, uint32_t line) {
        return createFunction(file, name, "", file, line, createSubroutineType(getOrCreateTypeArray({})), line,
                              llvm::DINode::FlagPrototyped, llvm::DISubprogram::SPFlagDefinition);
    }

    llvm::DIFile* file_of(const SourceLine& line) {
        const auto [known, is_new] = files.try_emplace({part->unit, line.file});
        if (is_new) {
            const auto named = llvm::find_if(source.files, [&](const KernelSource::File& file) {
                return file.unit == part->unit && file.number == line.file;
            });
            known->second = createFile(named == source.files.end() ? format("<file {}>", line.file) : named->name, "");
        }
        return known->second;
    }

    /// The names of inlined functions are in a section that we do not read.
    llvm::DILocation* location_of(const SourceLine& line) {
        llvm::DIFile* file = file_of(line);
        const bool is_inlined = line.caller != SourceLine::no_caller;
        llvm::DILocalScope*& scope = scopes[{file, is_inlined}];
        if (!scope && is_inlined) scope = add_function("inlined", file, line.line);
        if (!scope) scope = createLexicalBlockFile(subprogram, file);
        return llvm::DILocation::get(module.getContext(), line.line, line.column, scope,
                                     is_inlined ? locations[line.caller] : nullptr);
    }

    llvm::Module& module;
    const KernelSource& source;
    std::map<std::pair<uint32_t, uint32_t>, llvm::DIFile*> files;

    // The current function's.
    const Function* function = nullptr;
    const KernelSource::Part* part = nullptr;
    llvm::DISubprogram* subprogram = nullptr;
    std::map<std::pair<llvm::DIFile*, bool>, llvm::DILocalScope*> scopes;
    std::vector<llvm::DILocation*> locations;  ///< of the source lines that have been passed
};

Lines::Lines(llvm::Module& module, const KernelSource& source) : state_(std::make_unique<State>(module, source)) {}
Lines::~Lines() { state_->finalize(); }

void Lines::begin_function(llvm::Function& target, const Function& function, const KernelSource::Part& part) {
    State& state = *state_;
    state.function = &function;
    state.part = &part;
    state.scopes.clear();
    state.locations.clear();
    std::string name = part.symbol.name;
    if (llvm::ItaniumPartialDemangler demangler; !demangler.partialDemangle(name.c_str())) {
        const std::unique_ptr<char, decltype(&std::free)> plain(demangler.getFunctionName(nullptr, nullptr), std::free);
        if (plain) name = plain.get();
    }
    const std::vector<SourceLine>& lines = function.source_lines;
    state.subprogram = lines.empty() ? state.add_function(name, state.createFile(part.file, ""), part.line)
                                     : state.add_function(name, state.file_of(lines[0]), lines[0].line);
    target.setSubprogram(state.subprogram);
}

llvm::DILocation* Lines::location_of(size_t instruction) {
    State& state = *state_;
    const Function& function = *state.function;
    for (size_t next = state.locations.size();
         next < function.source_lines.size() && function.source_lines[next].instruction <= instruction; ++next) {
        state.locations.push_back(state.location_of(function.source_lines[next]));
    }
    if (!state.locations.empty()) return state.locations.back();
    const bool has_own_line = function.source_lines.empty() && instruction < function.instructions.size();
    return llvm::DILocation::get(state.module.getContext(),
                                 has_own_line ? function.instructions[instruction].line : state.subprogram->getLine(),
                                 0, state.subprogram);
}

}  // namespace zluda::ptx
