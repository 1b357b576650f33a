#include "ptx/lower/kernel.h"

#include <algorithm>

#include "ptx/lower/translator.h"
#include "support/bits.h"

namespace zluda::ptx {

ir::Type Convention::type_for(uint32_t words) {
    return words == 1 || words == 2 ? ir::integer(32 * words) : ir::pointer(space::local);
}

Convention::Convention(const Signature& signature) {
    if (signature.results.size() == 1 && type_for(signature.results[0]).kind == ir::Type::Kind::integer) {
        result = type_for(signature.results[0]);
    } else {
        arguments.assign(signature.results.size(), ir::pointer(space::local));
    }
    for (const uint32_t words : signature.parameters) arguments.push_back(type_for(words));
}

KernelTranslation::KernelTranslation(llvm::Module& module, const KernelSource& source, bool with_lines,
                                     std::vector<SharedVariable>* separated)
    : source_(source),
      separated_(separated),
      builder_(module),
      lines_(with_lines ? std::make_unique<Lines>(module, source) : nullptr) {}

KernelFacts KernelTranslation::run() {
    facts_.name = source_.parts.at(0).symbol.name;
    facts_.variables = source_.variables;
    llvm::Function* kernel = builder_.add_function(kernel_symbol, ir::none, {});
    for (const KernelSource::Part& part : source_.parts) {
        if (part.text.empty()) continue;
        parse(part);
        if (separated_) split_frame(functions_.back());
        parts_.push_back(&part);
        if (functions_.size() == 1) continue;
        // The prefix keeps a program's names apart from those of LLVM, the device library and the C library.
        const Convention convention(part.symbol.signature);
        callees_.push_back(
            {&part.symbol,
             builder_.add_function("func." + part.symbol.link_name, convention.result, convention.arguments),
             part.indirect_target});
    }
    const FunctionHeader& header = functions_.at(0).header;
    refuse_what_is_called_directly();
    facts_.parameter_bytes = parameter_offsets(header).back();
    facts_.max_threads = header.max_threads;
    lay_out_shared_memory();
    for (size_t index = 0; index < functions_.size(); ++index) {
        llvm::Function* target = index == 0 ? kernel : callees_[index - 1].function;
        if (lines_) lines_->begin_function(*target, functions_[index], *parts_[index]);
        Translator(*this, functions_[index]).translate(target);
    }
    return std::move(facts_);
}

void KernelTranslation::parse(const KernelSource::Part& part) {
    std::unordered_map<std::string_view, const Symbol*> symbols;
    for (const auto& reference : part.references) symbols[reference.name] = &source_.parts.at(reference.part).symbol;
    try {
        functions_.push_back(parser_.parse({part.text, part.file, part.line, part.column}, [&](std::string_view name) {
            const auto found = symbols.find(name);
            return found == symbols.end() ? nullptr : found->second;
        }));
    } catch (const Error& error) {
        throw Error(error.status(), refusal_message(error.what(), facts_.name));
    }
}

/// Any function of the right signature might be behind a pointer, so one that cannot be translated fails only if it
/// runs.
void KernelTranslation::refuse_what_is_called_directly() const {
    std::vector<const Function*> reached{functions_.data()};
    for (size_t next = 0; next < reached.size(); ++next) {
        const Function& function = *reached[next];
        if (!function.refusal.empty())
            throw Error(Status::not_supported, refusal_message(function.refusal, facts_.name));
        for (const Instruction& instruction : function.instructions) {
            if (instruction.spelling->opcode != "call") continue;
            const Operand& target = *call_operands(function, instruction).target;
            if (!target.is(Operand::Kind::symbol)) continue;
            const auto callee = std::ranges::find(callees_, function.symbols[target.index], &Callee::symbol);
            if (callee == callees_.end()) continue;
            const Function* called = &functions_[1 + (callee - callees_.begin())];
            if (std::ranges::find(reached, called) == reached.end()) reached.push_back(called);
        }
    }
}

uint64_t KernelTranslation::place_shared_variables(uint32_t gap_bytes) {
    shared_offsets_.clear();
    if (separated_) separated_->clear();
    uint64_t end = 0;
    uint32_t dynamic_alignment = 16;
    const auto place = [&](const void* variable, std::string_view name, uint64_t bytes, uint32_t alignment) {
        const uint64_t start = align_up(end, alignment);
        if (!shared_offsets_.emplace(variable, start).second) return;
        if (separated_)
            separated_->push_back({std::string(name), static_cast<uint32_t>(start), static_cast<uint32_t>(bytes)});
        end = start + bytes + gap_bytes;
    };
    const auto place_dynamically = [&](uint32_t alignment) {
        facts_.uses_dynamic_shared = true;
        dynamic_alignment = std::max(dynamic_alignment, alignment);
    };
    for (const Function& function : functions_) {
        for (const Declaration& variable : function.variables) {
            if (variable.space != Space::shared) continue;
            if (variable.is_unsized()) {
                place_dynamically(variable.alignment);
            } else {
                place(&variable, variable.name.text, variable.bytes(), variable.alignment);
            }
        }
        for (const Symbol* symbol : function.symbols) {
            if (symbol->space != Space::shared) continue;
            if (symbol->defined) {
                place(symbol, symbol->name, symbol->bytes, symbol->alignment);
            } else {
                place_dynamically(symbol->alignment);
            }
        }
    }
    return facts_.uses_dynamic_shared ? align_up(end, dynamic_alignment) : end;
}

void KernelTranslation::lay_out_shared_memory() {
    const uint64_t end = place_shared_variables(0);
    if (end > max_shared_bytes) {
        const Source& source = functions_[0].source;
        fail(Status::invalid_ptx, "{}: kernel {} declares {} bytes of shared memory, and the limit is {}",
             source.position_of(source.text), facts_.name, end, max_shared_bytes);
    }
    facts_.static_shared_bytes = dynamic_shared_offset_ = end;
    if (!separated_) return;
    uint32_t gap_bytes = 4096;
    while ((dynamic_shared_offset_ = place_shared_variables(gap_bytes)) > end + max_shared_gap_bytes) gap_bytes /= 2;
    separated_->push_back({"", dynamic_shared_offset_, 0});
}

uint32_t KernelTranslation::slot_of(const Symbol& variable) {
    const auto [slot, is_new] = slots_.try_emplace(&variable);
    if (!is_new) return slot->second;
    slot->second = std::ranges::find(facts_.variables, variable.link_name) - facts_.variables.begin();
    if (slot->second == facts_.variables.size()) facts_.variables.push_back(variable.link_name);
    return slot->second;
}

std::vector<const Symbol*> KernelTranslation::constant_variables() const {
    std::vector<const Symbol*> variables;
    for (const KernelSource::Part& part : source_.parts) {
        if (part.symbol.space == Space::constant && part.symbol.defined) variables.push_back(&part.symbol);
    }
    return variables;
}

uint32_t KernelTranslation::shared_offset_of(const Symbol& variable) const {
    return variable.defined ? shared_offsets_.at(&variable) : dynamic_shared_offset_;
}

uint32_t KernelTranslation::shared_offset_of(const Declaration& variable) const {
    return variable.is_unsized() ? dynamic_shared_offset_ : shared_offsets_.at(&variable);
}

}  // namespace zluda::ptx
