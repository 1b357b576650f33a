#include "ptx/syntax/checker.h"

#include <algorithm>

#include "ptx/syntax/table.h"

namespace zluda::ptx {
namespace {

using Kind = Operand::Kind;
using Shape = OperandRule::Shape;

/// Empty if all is well.
using Problem = std::string;

bool register_fits(Type held, Type wanted, bool may_be_wider) {
    if (held == wanted) return true;
    if (held == Type::pred || wanted == Type::pred) return false;
    if (bits_of(held) < bits_of(wanted) || (bits_of(held) > bits_of(wanted) && !may_be_wider)) return false;
    if (held == Type::f16x2 || describe(held).kind == TypeKind::bits || describe(wanted).kind == TypeKind::bits)
        return true;
    // Formats that have no register type of their own travel in any register of their size.
    if (is_float(wanted) && wanted != Type::f32 && wanted != Type::f64) return true;
    return !is_float(held) && !is_float(wanted);
}

class InstructionChecker {
public:
    InstructionChecker(const Function& function, const Instruction& instruction)
        : function_(function), instruction_(instruction), spelling_(*instruction.spelling) {}

    Problem check(const FormRules& rules) const {
        if (rules.takes_anything) return spelling_.opcode == "call" ? check_call() : Problem();
        const auto operands = function_.operands_of(instruction_);
        const size_t least = rules.required_operands, most = rules.operands.size();
        if (operands.size() < least || operands.size() > most) {
            const std::string count = least == most ? format("{}", most) : format("{} to {}", least, most);
            return format("takes {} operand{}, not {}", count, most == 1 ? "" : "s", operands.size());
        }
        for (size_t index = 0; index < operands.size(); ++index) {
            const Problem problem = check_operand(operands[index], rules.operands[index]);
            if (!problem.empty()) return format("needs {} as operand {}", problem, index + 1);
        }
        return {};
    }

private:
    Problem check_operand(const Operand& operand, const OperandRule& rule) const {
        switch (rule.shape) {
        case Shape::address: return check_address(operand);
        case Shape::image: return check_image(operand);
        case Shape::label: return is_label(operand, Label::Kind::code) ? "" : "a label";
        case Shape::branch_targets: return check_branch_targets(operand);
        case Shape::literal: return operand.is(Kind::constant) && !is_float(operand.type) ? "" : "an integer constant";
        case Shape::any: return {};
        case Shape::value: break;
        }
        if (!operand.is(Kind::pair)) return check_value(operand, rule);
        if (!rule.may_be_pair) return "one register";
        const auto pair = function_.elements_of(operand);
        const Problem problem = check_value(pair[0], rule);
        return problem.empty() ? check_scalar(pair[1], Type::pred, rule) : problem;
    }

    Problem check_value(const Operand& operand, const OperandRule& rule) const {
        Type type = rule.type_in(spelling_);
        const auto elements = function_.elements_of(operand);
        const size_t count = rule.count_in(spelling_);
        if (!operand.is(Kind::vector)) {
            return count <= 1 || (operand.is(Kind::sink) && rule.is_result) ? check_scalar(operand, type, rule)
                                                                            : format("a vector of {}", count);
        }
        if (rule.may_be_parts && count == 1 && elements.size() > 1) {
            const auto part = type_named(format("b{}", bits_of(type) / elements.size()));
            if (!part || bits_of(*part) < 8 || describe(type).kind != TypeKind::bits) return "equal parts of a .b type";
            type = *part;
        } else if (count != 0 && elements.size() != count) {
            return count == 1 ? "one value" : format("a vector of {}", count);
        }
        for (const Operand& element : elements) {
            Problem problem = check_scalar(element, type, rule);
            if (!problem.empty()) return problem;
        }
        return {};
    }

    Problem check_scalar(const Operand& operand, Type type, const OperandRule& rule) const {
        if (operand.negated && (rule.is_result || (type != Type::pred && !rule.may_select))) return "no negation";
        if (!operand.selector().empty() && !rule.may_select) return "a whole register";
        const bool takes_integers = type != Type::f32 && type != Type::f64 && type != Type::pred;
        bool fits = false;
        switch (operand.kind) {
        case Kind::reg: fits = register_fits(operand.type, type, rule.may_be_wider); break;
        case Kind::sink: fits = rule.is_result || rule.count_in(spelling_) > 1; break;
        case Kind::special: fits = !rule.is_result && (operand.type == Type::pred) == (type == Type::pred); break;
        case Kind::constant:
            fits = !rule.is_result && (!is_float(operand.type) || type == Type::f32 || type == Type::f64 ||
                                       (describe(type).kind == TypeKind::bits && bits_of(type) >= 32));
            break;
        case Kind::sum:
            fits = !rule.is_result && takes_integers && !is_float(function_.elements_of(operand)[0].type);
            break;
        case Kind::variable:
        case Kind::symbol: fits = !rule.is_result && takes_integers; break;
        case Kind::address: fits = rule.may_be_parts && !rule.is_result && check_address(operand).empty(); break;
        default: break;
        }
        if (fits) return {};
        return format("a .{} {}", name_of(type), rule.is_result ? "register" : "value");
    }

    Problem check_address(const Operand& operand) const {
        if (!operand.is(Kind::address)) return "an address in brackets";
        const auto parts = function_.elements_of(operand);
        const Operand& base = parts[0];
        const bool is_variable = base.is(Kind::variable) || (base.is(Kind::symbol) && !is_function(base));
        if (parts.size() == 3 && is_variable && is_integer_register(parts[1]) && parts[2].is(Kind::constant)) return {};
        if (parts.size() != 1) return "one address";
        if (is_variable) {
            const Space space =
                base.is(Kind::variable) ? function_.variables[base.index].space : function_.symbols[base.index]->space;
            const bool fits = spelling_.space == Space::generic || spelling_.names_space(space) ||
                              (space == Space::param && spelling_.space == Space::local);
            return fits ? "" : "an address in the state space that it names";
        }
        return is_integer_register(base) || (base.is(Kind::constant) && !is_float(base.type)) ? ""
                                                                                              : "an integer address";
    }

    /// [texture], [texture, coordinates] or [texture, sampler, coordinates]
    Problem check_image(const Operand& operand) const {
        if (!operand.is(Kind::address) || operand.count > 3) return "a texture or surface in brackets";
        const auto parts = function_.elements_of(operand);
        if (!is_handle(parts[0])) return "a texture or surface";
        if (parts.size() == 3 && !is_handle(parts[1])) return "a sampler before the coordinates";
        const size_t needed = spelling_.coordinates();
        if (needed == 0) return parts.size() == 1 ? "" : "a texture or surface alone";
        const auto coordinates = function_.elements_of(parts.back());
        const auto is_coordinate = [](const Operand& each) {
            return each.is(Kind::constant) ||
                   ((each.is(Kind::reg) || each.is(Kind::special)) && bits_of(each.type) == 32);
        };
        const bool fits =
            parts.size() > 1 && coordinates.size() >= needed && std::ranges::all_of(coordinates, is_coordinate);
        return fits ? "" : format("{} coordinates of 32 bits", needed);
    }

    Problem check_branch_targets(const Operand& operand) const {
        if (!is_label(operand, Label::Kind::branch_targets)) return "a .branchtargets list";
        const auto is_code = [this](const Operand& target) { return is_label(target, Label::Kind::code); };
        return std::ranges::all_of(function_.targets_of(function_.labels[operand.index]), is_code) ? ""
                                                                                                   : "a list of labels";
    }

    Problem check_call() const {
        const CallOperands call = call_operands(function_, instruction_);
        if (!call.target) return "needs the operands (results), function, (arguments)";
        if (is_function(*call.target)) {
            const Symbol& callee = *function_.symbols[call.target->index];
            if (callee.kind == Symbol::Kind::kernel) return "cannot call a kernel";
            return check_arguments(call, callee.signature);
        }
        if (!is_integer_register(*call.target)) return "needs a function or a register that points to one";
        if (!call.candidates) return "through a register needs a prototype or a list of targets";
        if (is_label(*call.candidates, Label::Kind::prototype)) {
            return check_arguments(call, function_.prototypes[function_.labels[call.candidates->index].prototype]);
        }
        if (!is_label(*call.candidates, Label::Kind::call_targets)) {
            return call.candidates->is(Kind::symbol) ? check_arguments(call, signature_of(function_, call))
                                                     : "through a register needs a prototype or a list of targets";
        }
        for (const Operand& target : function_.targets_of(function_.labels[call.candidates->index])) {
            Problem problem = check_arguments(call, function_.symbols[target.index]->signature);
            if (!problem.empty()) return problem;
        }
        return {};
    }

    Problem check_arguments(const CallOperands& call, const Signature& wanted) const {
        // An array of no size comes last, and may be left out.
        const bool is_variadic = !wanted.parameters.empty() && wanted.parameters.back() == 0;
        const size_t given = call.arguments.size();
        if (given != wanted.parameters.size() && !(is_variadic && given + 1 == wanted.parameters.size())) {
            return format("passes {} arguments to a function that takes {}", given, wanted.parameters.size());
        }
        if (call.results.size() != wanted.results.size()) {
            return format("takes {} results from a function that gives {}", call.results.size(), wanted.results.size());
        }
        const Signature found = signature_of(function_, call);
        for (size_t index = 0; index < given; ++index) {
            const Operand& argument = call.arguments[index];
            const uint32_t words = wanted.parameters[index];
            const bool fits = argument.is(Kind::constant) ? words == 1 || words == 2
                              : words == 0                ? argument.is(Kind::variable)
                                                          : found.parameters[index] == words;
            if (!fits) return format("has the wrong size or kind of argument {}", index + 1);
        }
        for (size_t index = 0; index < call.results.size(); ++index) {
            if (!call.results[index].is(Kind::sink) && found.results[index] != wanted.results[index])
                return "has the wrong size or kind of result";
        }
        return {};
    }

    bool is_handle(const Operand& operand) const {
        if (operand.is(Kind::symbol)) return function_.symbols[operand.index]->opaque != Opaque::none;
        if (operand.is(Kind::variable)) return function_.variables[operand.index].opaque != Opaque::none;
        return operand.is(Kind::reg) && bits_of(operand.type) == 64;
    }
    bool is_function(const Operand& operand) const {
        return operand.is(Kind::symbol) && function_.symbols[operand.index]->kind != Symbol::Kind::variable;
    }
    bool is_label(const Operand& operand, Label::Kind kind) const {
        return operand.is(Kind::label) && function_.labels[operand.index].kind == kind;
    }
    static bool is_integer_register(const Operand& operand) {
        return operand.is(Kind::reg) && operand.type != Type::pred && !is_float(operand.type) &&
               bits_of(operand.type) <= 64;
    }

    const Function& function_;
    const Instruction& instruction_;
    const Spelling& spelling_;
};

uint32_t words_of(const Function& function, const Operand& operand) {
    if (operand.is(Kind::variable)) {
        const Declaration& variable = function.variables[operand.index];
        return variable.space == Space::param ? (variable.bytes() + 3) / 4 : 0;
    }
    if (!operand.is(Kind::reg) && !operand.is(Kind::vector)) return operand.is(Kind::constant) ? 1 : 0;
    uint32_t bytes = 0;
    const auto elements = function.elements_of(operand);
    for (const Operand& element : elements) {
        if (!element.is(Kind::reg) || bits_of(element.type) != bits_of(elements[0].type)) return 0;
        bytes += bytes_of(element.type);
    }
    return (bytes + 3) / 4;
}

}  // namespace

CallOperands call_operands(const Function& function, const Instruction& call) {
    std::span<const Operand> rest = function.operands_of(call);
    const auto take = [&](bool list) -> const Operand* {
        if (rest.empty() || rest[0].is(Kind::list) != list) return nullptr;
        const Operand* taken = rest.data();
        rest = rest.subspan(1);
        return taken;
    };
    CallOperands result;
    if (const Operand* results = take(true)) result.results = function.elements_of(*results);
    result.target = take(false);
    if (const Operand* arguments = take(true)) result.arguments = function.elements_of(*arguments);
    result.candidates = take(false);
    return rest.empty() ? result : CallOperands{};
}

Signature signature_of(const Function& function, const CallOperands& call) {
    Signature signature;
    for (const Operand& each : call.results)
        signature.results.push_back(each.is(Kind::constant) ? 0 : words_of(function, each));
    for (const Operand& each : call.arguments) signature.parameters.push_back(words_of(function, each));
    return signature;
}

void check_function(Function& function) {
    for (Instruction& instruction : function.instructions) {
        const InstructionChecker checker(function, instruction);
        const Spelling& spelling = *instruction.spelling;
        const auto form =
            std::ranges::find_if(spelling.forms, [&](uint16_t row) { return checker.check(rules_of(row)).empty(); });
        if (form == spelling.forms.end()) {
            fail(Status::invalid_ptx, "{}: '{}' {}", function.position_of(instruction), spelling.text,
                 checker.check(rules_of(spelling.forms[0])));
        }
        instruction.form = *form;
        const std::string_view refusal = instruction_table()[*form].refusal;
        if (!refusal.empty() && function.refusal.empty()) {
            function.refusal =
                format("{}: '{}' is not supported: {}", function.position_of(instruction), spelling.text, refusal);
        }
    }
}

}  // namespace zluda::ptx
