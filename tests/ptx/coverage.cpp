// zluda-ptx-coverage                prints docs/ptx-coverage.md, from the instruction table
// zluda-ptx-coverage FILE.ptx...    lists each form's opcodes and modifiers, and the special registers, that no file
// uses
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>

#include "ptx/index/linked_units.h"
#include "ptx/syntax/parser.h"
#include "ptx/syntax/special_registers.h"
#include "ptx/syntax/table.h"

namespace zluda::ptx {
namespace {

constexpr const char* headings[] = {"Integer arithmetic",
                                    "Logic, shifts and bit fields",
                                    "Float arithmetic",
                                    "Comparison and selection",
                                    "Conversion",
                                    "Video",
                                    "Moves and addresses",
                                    "Memory",
                                    "Atomics",
                                    "Bulk and asynchronous transfers",
                                    "Control",
                                    "Barriers and fences",
                                    "Warps",
                                    "Matrices",
                                    "Textures and surfaces",
                                    "Refused"};
static_assert(std::size(headings) == static_cast<size_t>(Family::refused) + 1);

std::string joined(const std::vector<std::string_view>& words, std::string_view separator) {
    std::string text;
    for (const std::string_view word : words) text += format("{}{}", text.empty() ? "" : separator, word);
    return text;
}

std::string describe_modifiers(const FormRules& rules) {
    std::string text;
    for (const ModifierSlot& slot : rules.slots) {
        const std::string choices = "." + joined(slot.choices, " .");
        text += slot.is_optional          ? format(" `[{}]`", choices)
                : slot.choices.size() > 1 ? format(" `({})`", choices)
                                          : format(" `{}`", choices);
    }
    return text;
}

void print_page() {
    std::cout << "# PTX coverage\n\n"
                 "`zluda-ptx-coverage` generates this page from the instruction table, `ptx/syntax/forms.cpp`. A form "
                 "takes one modifier\n"
                 "from each `( )` and at most one from each `[ ]`, in any order but that of its types and spaces. "
                 "[PTX](ptx.md) "
                 "has the limits.\n";
    for (size_t row = 0; row < instruction_table().size(); ++row) {
        const Form& form = instruction_table()[row];
        const bool is_refused = form.family == Family::refused;
        if (row == 0 || instruction_table()[row - 1].family != form.family) {
            std::cout << format("\n## {}\n\n| Instruction | Modifiers |{}\n|---|---|{}\n",
                                headings[static_cast<size_t>(form.family)], is_refused ? " Why |" : "",
                                is_refused ? "---|" : "");
        }
        std::cout << format("| `{}` |{} |{}\n", joined(rules_of(row).opcodes, "` `"), describe_modifiers(rules_of(row)),
                            is_refused ? format(" {} |", form.refusal) : "");
    }
    std::cout << "\n## Special registers\n\n";
    for (const SpecialRegisterDescription& special : special_registers) {
        std::cout << format("`{}{}`\n", special.name, special.form == SpecialRegisterDescription::numbered ? "N" : "");
    }
}

int list_unused_forms(std::span<char*> paths) {
    std::set<std::pair<size_t, std::string_view>> used;
    std::set<uint32_t> used_registers;
    Parser parser;
    for (const char* path : paths) {
        const auto load = [path] { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); };
        const LinkedUnits units({{path, load}}, std::nullopt);
        for (const Item& item : units.items()) {
            if (!item.symbol.defined || item.symbol.kind == Symbol::Kind::variable) continue;
            const auto lookup = [&](std::string_view name) {
                const auto found = units.find(item, name);
                return found ? &units.items()[*found].symbol : nullptr;
            };
            const Function function = parser.parse(units.source_of(item), lookup);
            for (const Operand& operand : function.operands) {
                if (operand.is(Operand::Kind::special)) used_registers.insert(operand.index);
            }
            for (const Instruction& instruction : function.instructions) {
                used.emplace(instruction.form, instruction.spelling->opcode);
                for (const std::string_view modifier : instruction.spelling->modifiers)
                    used.emplace(instruction.form, modifier);
            }
        }
    }
    int status = 0;
    for (size_t row = 0; row < instruction_table().size(); ++row) {
        const Form& form = instruction_table()[row];
        std::vector<std::string_view> missing = rules_of(row).opcodes;
        for (const ModifierSlot& slot : rules_of(row).slots)
            missing.insert(missing.end(), slot.choices.begin(), slot.choices.end());
        std::erase_if(missing, [&](std::string_view word) { return used.contains({row, word}); });
        // PTX 9.1 added this, and the suite keeps to what CUDA 13.0's ptxas takes.
        if (form.modifiers.starts_with("volatile")) std::erase(missing, "local");
        if (form.family == Family::refused || missing.empty()) continue;
        std::cout << format("no case for {} in: {} {}\n", joined(missing, " "), form.opcodes, form.modifiers);
        status = 1;
    }
    for (uint32_t index = 0; index < std::size(special_registers); ++index) {
        if (used_registers.contains(index)) continue;
        std::cout << format("no case for {}\n", special_registers[index].name);
        status = 1;
    }
    return status;
}

}  // namespace
}  // namespace zluda::ptx

int main(int argc, char** argv) {
    try {
        if (argc > 1) return zluda::ptx::list_unused_forms({argv + 1, argv + argc});
        zluda::ptx::print_page();
        return 0;
    } catch (const zluda::Error& error) {
        std::cerr << zluda::printable(error.what()) << '\n';
        return 1;
    }
}
