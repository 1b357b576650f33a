// A parsed and checked function. It points into its text, and into the Parser that made it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ptx/syntax/constant.h"
#include "ptx/syntax/declaration.h"
#include "ptx/syntax/symbol.h"

namespace zluda::ptx {

struct Spelling;

struct Operand {
    enum class Kind : uint8_t {
        reg,       ///< `index` into Function::registers; `value` holds the characters of a video selector such as "b0"
        special,   ///< `index` is a SpecialRegister, `value` its component or number
        constant,  ///< `value` and `type` make a Constant
        variable,  ///< the address of Function::variables[index], plus `value`
        symbol,    ///< the address of Function::symbols[index], plus `value`
        label,     ///< `index` into Function::labels
        sink,      ///< _
        // These have `count` elements, from `index` in Function::operands.
        address,  ///< [base + value], or [texture, sampler, coordinates]
        sum,      ///< register + value
        vector,   ///< {a, b}
        list,     ///< (a, b)
        pair,     ///< a|b
    };

    Kind kind = Kind::sink;
    Type type = Type::b32;  ///< of a register or a constant
    bool negated : 1 = false;
    uint16_t count : 15 = 0;
    uint32_t index = 0;
    int64_t value = 0;

    bool is(Kind wanted) const { return kind == wanted; }
    Constant constant() const { return {type, static_cast<uint64_t>(value)}; }
    std::string_view selector() const { return kind == Kind::reg ? reinterpret_cast<const char*>(&value) : ""; }
};

struct Instruction {
    static constexpr uint32_t unguarded = UINT32_MAX;

    const Spelling* spelling = nullptr;
    uint32_t offset = 0;  ///< in the function's text
    uint32_t line = 0;
    uint32_t first_operand = 0;
    uint32_t guard = unguarded;  ///< a register
    uint16_t operand_count = 0;
    uint16_t form = 0;  ///< the row of the instruction table
    bool guard_negated = false;
};

/// A .loc directive, which holds from its instruction on.
struct SourceLine {
    static constexpr uint32_t no_caller = UINT32_MAX;

    uint32_t instruction = 0;
    uint32_t file = 0, line = 0, column = 0;
    uint32_t caller = no_caller;  ///< where it was inlined: an earlier one of Function::source_lines
};

struct Label {
    enum class Kind : uint8_t { code, branch_targets, call_targets, prototype };

    Kind kind = Kind::code;
    uint32_t instruction = 0;                     ///< the one that follows it
    uint32_t first_target = 0, target_count = 0;  ///< in Function::operands
    uint32_t prototype = 0;                       ///< in Function::prototypes
};

struct Function {
    Source source;
    FunctionHeader header;
    /// A register or variable for each of the header's results and parameters.
    std::vector<Operand> results, parameters;

    std::vector<Type> registers;
    std::vector<Declaration> variables;  ///< in .param, .local and .shared space
    std::vector<const Symbol*> symbols;
    std::vector<Label> labels;
    std::vector<Signature> prototypes;
    std::vector<Instruction> instructions;
    std::vector<Operand> operands;
    std::vector<SourceLine> source_lines;

    /// "file:line:column: reason" for the first thing in it that is valid but cannot be translated, else empty.
    std::string refusal;

    std::span<const Operand> operands_of(const Instruction& instruction) const {
        return {operands.data() + instruction.first_operand, instruction.operand_count};
    }
    std::span<const Operand> elements_of(const Operand& operand) const {
        if (operand.kind < Operand::Kind::address) return {&operand, 1};
        return {operands.data() + operand.index, operand.count};
    }
    std::span<const Operand> targets_of(const Label& label) const {
        return {operands.data() + label.first_target, label.target_count};
    }
    std::string position_of(const Instruction& instruction) const {
        return source.position_of(source.text.substr(instruction.offset));
    }
};

/// The operands of a call, whose parts are all optional but the target.
struct CallOperands {
    std::span<const Operand> results, arguments;
    const Operand* target = nullptr;
    const Operand* candidates = nullptr;  ///< a prototype, a list of targets or a table
};

/// `target` is null if the operands do not have the shape of a call.
CallOperands call_operands(const Function& function, const Instruction& call);
/// The sizes of what the call passes and takes.
Signature signature_of(const Function& function, const CallOperands& call);

}  // namespace zluda::ptx
