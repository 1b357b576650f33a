// Branches, calls and the ends of threads.
#include <algorithm>

#include "ptx/lower/translator.h"

namespace zluda::ptx {
namespace {

using Kind = Operand::Kind;
using Callee = KernelTranslation::Callee;

constexpr ir::Access word_access{.alignment = 4};

void trap(Translator& t) {
    t.kernel.facts().uses_messages = true;
    t.builder.library("zluda_trap", ir::none, {});
    t.builder.end_unreachably();
}

void branch_by_index(Translator& t) {
    std::vector<std::pair<uint64_t, ir::Block>> cases;
    for (const Operand& target : t.function.targets_of(t.function.labels[t.operand(1).index])) {
        cases.emplace_back(cases.size(), t.block_of(target));
    }
    // An index beyond the list is undefined, so it may as well go to the last target.
    const ir::Block last = cases.back().second;
    cases.pop_back();
    t.builder.choose(t.read(0), cases, last);
}

Value memory_for(Translator& t, const Operand& operand, uint32_t words) {
    return operand.is(Kind::variable) ? t.storage_of(operand) : t.builder.allocate(4 * words, 16);
}

template <typename Call>
void call_with(Translator& t, const CallOperands& operands, const Signature& signature, Call call) {
    const Convention convention(signature);
    Values arguments;
    for (size_t index = 0; convention.result == ir::none && index < operands.results.size(); ++index) {
        arguments.push_back(memory_for(t, operands.results[index], signature.results[index]));
    }
    for (size_t index = 0; index < signature.parameters.size(); ++index) {
        const uint32_t words = signature.parameters[index];
        if (index == operands.arguments.size()) {
            arguments.push_back(t.builder.allocate(0, 16));  // an array of no size that was left out
        } else if (const Operand& argument = operands.arguments[index]; words == 1 || words == 2) {
            arguments.push_back(load_words(t, argument, words));
        } else {
            arguments.push_back(memory_for(t, argument, words));
            if (!argument.is(Kind::variable)) copy_registers_to(t, argument, arguments.back());
        }
    }
    const Value result = call(convention.result, arguments);
    if (convention.result != ir::none) return store_words(t, operands.results[0], result);
    for (size_t index = 0; index < operands.results.size(); ++index) {
        if (!operands.results[index].is(Kind::variable))
            copy_registers_from(t, operands.results[index], arguments[index]);
    }
}

void call_directly(Translator& t, const CallOperands& operands, const Symbol& symbol) {
    call_with(t, operands, symbol.signature, [&](ir::Type result, const Values& arguments) {
        if (const std::string_view name = system_function(symbol); !name.empty()) {
            t.kernel.facts().uses_heap |= name.ends_with("malloc") || name == "zluda_free";
            t.kernel.facts().uses_messages |= name == "zluda_printf" || name == "zluda_fail_assertion";
            return t.builder.library(name, result, arguments);
        }
        const auto callee = std::ranges::find(t.kernel.callees(), &symbol, &Callee::symbol);
        if (callee == t.kernel.callees().end())
            t.reject(Status::not_supported, format("calls '{}', which is not defined", symbol.name));
        return t.builder.call(callee->function, arguments);
    });
}

std::vector<const Symbol*> possible_targets(Translator& t, const CallOperands& operands) {
    const Function& function = t.function;
    const Label* label = operands.candidates->is(Kind::label) ? &function.labels[operands.candidates->index] : nullptr;
    std::vector<const Symbol*> targets;
    if (label && label->kind == Label::Kind::call_targets) {
        for (const Operand& target : function.targets_of(*label)) {
            const Symbol* symbol = function.symbols[target.index];
            if (std::ranges::find(targets, symbol) == targets.end()) targets.push_back(symbol);
        }
        return targets;
    }
    const Signature signature = label ? function.prototypes[label->prototype] : signature_of(function, operands);
    for (const Callee& callee : t.kernel.callees()) {
        if (callee.is_indirect_target && callee.symbol->signature == signature) targets.push_back(callee.symbol);
    }
    return targets;
}

void call(Translator& t) {
    ir::Builder& builder = t.builder;
    const CallOperands operands = call_operands(t.function, t.instruction());
    if (operands.target->is(Kind::symbol))
        return call_directly(t, operands, *t.function.symbols[operands.target->index]);

    const std::vector<const Symbol*> targets = possible_targets(t, operands);
    std::vector<std::pair<uint64_t, ir::Block>> cases;
    cases.reserve(targets.size());
    for (const Symbol* target : targets) cases.emplace_back(function_id(target->link_name), builder.add_block());
    const ir::Block unknown = builder.add_block(), after = builder.add_block();
    builder.choose(t.read(*operands.target, Type::u64), cases, unknown);
    for (size_t index = 0; index < targets.size(); ++index) {
        builder.continue_in(cases[index].second);
        call_directly(t, operands, *targets[index]);
        builder.jump(after);
    }
    builder.continue_in(unknown);
    trap(t);
    builder.continue_in(after);
}

}  // namespace

Value load_words(Translator& t, const Operand& operand, uint32_t words) {
    if (operand.is(Kind::variable)) return t.builder.load(ir::integer(32 * words), t.storage_of(operand), word_access);
    if (operand.is(Kind::constant)) return t.read(operand, words == 1 ? Type::b32 : Type::b64);
    Values parts;
    for (const Operand& element : t.function.elements_of(operand)) parts.push_back(t.read(element, element.type));
    return ir::join(parts).resize(32 * words);
}

void store_words(Translator& t, const Operand& operand, Value words) {
    if (operand.is(Kind::variable)) return t.builder.store(words, t.storage_of(operand), word_access);
    uint32_t first_bit = 0;
    for (const Operand& element : t.function.elements_of(operand)) {
        t.write(element, words.field(first_bit, bits_of(element.type)));
        first_bit += bits_of(element.type);
    }
}

void copy_registers_to(Translator& t, const Operand& registers, Value pointer) {
    for (const Operand& element : t.function.elements_of(registers)) {
        t.builder.store(t.read(element, element.type), pointer, {});
        pointer = pointer.offset(bytes_of(element.type));
    }
}

void copy_registers_from(Translator& t, const Operand& registers, Value pointer) {
    for (const Operand& element : t.function.elements_of(registers)) {
        t.write(element, t.builder.load(ir_type_of(element.type), pointer, {}));
        pointer = pointer.offset(bytes_of(element.type));
    }
}

void translate_control(Translator& t) {
    if (t.is("bra")) {
        t.builder.jump(t.block_of(t.operand(0)));
    } else if (t.is("brx")) {
        branch_by_index(t);
    } else if (t.is("call")) {
        call(t);
    } else if (t.is("ret") || (t.is("exit") && t.function.header.is_kernel)) {
        t.return_from_function();
    } else if (t.is("exit")) {
        t.builder.primitive(Primitive::exit);
        t.builder.end_unreachably();
    } else if (t.is("trap") || t.is("brkpt")) {
        trap(t);
    } else if (t.is("nanosleep")) {
        t.builder.primitive(Primitive::yield);  // a sleep may be as short as zero
    }
    // Nothing counts pmevent, and a dependent grid never starts before the one that it depends on has ended.
}

}  // namespace zluda::ptx
